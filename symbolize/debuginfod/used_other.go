//go:build !linux

package debuginfod

import (
	"io/fs"
	"os"
	"time"
)

// lastUsed is the modification time, the only one that every system gives.
func lastUsed(info fs.FileInfo) time.Time { return info.ModTime() }

func markUsed(path string) { os.Chtimes(path, time.Now(), time.Now()) }
