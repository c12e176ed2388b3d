//go:build !unix

package store

import "io/fs"

func identity(fs.FileInfo) (device, inode uint64) { return 0, 0 }
