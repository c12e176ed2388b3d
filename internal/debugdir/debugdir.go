// Package debugdir knows how distributions lay out folders of debug files.
package debugdir

import (
	"encoding/hex"
	"path/filepath"
)

// Default is the folder that is searched unless the caller names others.
const Default = "/usr/lib/debug"

// Suffix ends the name of a debug file. Without it, a path of [ByBuildID] is
// where some distributions link to the binary itself.
const Suffix = ".debug"

// ByBuildID returns where each of dirs would hold the debug file of a build.
func ByBuildID(dirs []string, id []byte) (paths []string) {
	if len(id) < 2 {
		return nil
	}
	name := hex.EncodeToString(id)
	for _, dir := range dirs {
		paths = append(paths, filepath.Join(dir, ".build-id", name[:2], name[2:]+Suffix))
	}
	return paths
}
