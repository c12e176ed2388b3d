package objfile

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/symkit/symkit/internal/regular"
)

const dSYMSuffix = ".dSYM"

// wrappers are the folders whose .dSYM lies beside them, and not beside the
// executable within.
var wrappers = []string{".app", ".appex", ".bundle", ".dext", ".framework", ".kext", ".plugin", ".systemextension", ".xpc"}

// dSYMPlaces returns where the DWARF of a Mach-O file may be.
func (f *File) dSYMPlaces() (places []regular.Path) {
	if m, ok := f.main.native.(*machOFile); !ok || m.UUID == nil { // nothing could be matched
		return nil
	}
	dirs := slices.Concat(f.dSYMs, f.debugDirs)
	add := func(bundle regular.Path, name string) {
		if name != "" {
			places = append(places, bundle.InBundle(name))
		}
		places = append(places, bundle.Bundled()...) // the file may have been renamed
	}
	for _, at := range f.main.aliases() {
		name := filepath.Base(at.Name)
		for owner := at; filepath.Dir(owner.Name) != owner.Name; owner.Name = filepath.Dir(owner.Name) {
			if owner != at && !slices.Contains(wrappers, filepath.Ext(owner.Name)) {
				continue
			}
			bundle := filepath.Base(owner.Name) + dSYMSuffix
			add(owner.Beside(bundle), name)
			for _, dir := range dirs {
				if !isBundle(dir) {
					add(f.inRoot(dir, bundle), name)
				}
			}
		}
	}
	for _, dir := range dirs {
		if isBundle(dir) {
			bundle, name := f.inRoot(dir), ""
			if f.main.at.Name != "" {
				name = filepath.Base(f.main.at.Name)
			}
			add(bundle, name)
		}
	}
	return except(f.main, places)
}

func isBundle(path string) bool {
	return strings.EqualFold(filepath.Ext(filepath.Clean(path)), dSYMSuffix)
}
