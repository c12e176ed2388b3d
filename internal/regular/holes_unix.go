//go:build linux || darwin || freebsd

package regular

import (
	"errors"
	"io"
	"os"
	"runtime"
	"syscall"
)

// mayHaveHoles is also true on a file system that compresses.
func mayHaveHoles(f *os.File) bool {
	info, err := f.Stat()
	if err != nil {
		return false
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int64(stat.Blocks)*512 < info.Size()
}

// NextData returns the first run of f from offset up to size that is no hole.
// If there is none, both results are size.
func NextData(f *os.File, offset, size int64) (start, end int64) {
	seekData, seekHole := 3, 4
	if runtime.GOOS == "darwin" {
		seekData, seekHole = seekHole, seekData
	}
	if position, err := f.Seek(0, io.SeekCurrent); err == nil {
		defer f.Seek(position, io.SeekStart) // the file may be the caller's
	}
	start, err := f.Seek(offset, seekData)
	if errors.Is(err, syscall.ENXIO) || start >= size {
		return size, size
	}
	if err == nil {
		end, err = f.Seek(start, seekHole)
	}
	if err != nil || end <= start { // the file system does not tell
		return offset, size
	}
	return start, min(end, size)
}
