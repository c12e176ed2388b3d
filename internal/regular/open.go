// Package regular opens regular files and nothing else, since opening a FIFO
// blocks and opening a device can have effects.
package regular

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// Open opens path for reading. Its errors are of type [*fs.PathError].
func Open(path string) (*os.File, fs.FileInfo, error) {
	return open(os.Stat, os.OpenFile, path)
}

func open(stat func(string) (fs.FileInfo, error), openFile func(string, int, fs.FileMode) (*os.File, error), path string) (*os.File, fs.FileInfo, error) {
	if info, err := stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, nil, notRegular(path, info)
	}
	// Something else may have taken its place by now.
	f, err := openFile(path, os.O_RDONLY|nonBlocking, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := Stat(f)
	if err != nil {
		f.Close()
		return nil, nil, err
	}
	return f, info, nil
}

// Stat describes f, or fails if it is no regular file.
func Stat(f *os.File) (fs.FileInfo, error) {
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		return nil, notRegular(f.Name(), info)
	}
	return info, err
}

func notRegular(path string, info fs.FileInfo) error {
	what := "a special file"
	switch mode := info.Mode(); {
	case mode.IsDir():
		what = "a directory"
	case mode&fs.ModeNamedPipe != 0:
		what = "a pipe (FIFO)"
	case mode&fs.ModeSocket != 0:
		what = "a socket"
	case mode&fs.ModeDevice != 0:
		what = "a device"
	}
	return &fs.PathError{Op: "open", Path: path, Err: errors.New("is " + what + ", not a regular file")}
}

// IsTransient reports whether a failure says nothing of the file, as a lack of
// descriptors or the end of a context does.
func IsTransient(err error) bool {
	errno, ok := errors.AsType[syscall.Errno](err)
	return ok && errno.Temporary() || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}
