package debuginfod

import (
	"io/fs"
	"os"
	"syscall"
	"time"
)

// lastUsed is the access time, as in elfutils, whose files have the
// modification time that the server gave.
func lastUsed(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Atim.Unix())
}

func markUsed(path string) { os.Chtimes(path, time.Now(), time.Time{}) }
