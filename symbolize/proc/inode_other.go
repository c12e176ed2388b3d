//go:build !linux

package proc

import (
	"io/fs"
	"os"
)

// isFile is false, since the numbers are those of a Linux machine.
func isFile(*os.File, fs.FileInfo, uint64, uint64) bool { return false }
