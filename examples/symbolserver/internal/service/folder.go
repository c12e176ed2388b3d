package service

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/symkit/symkit/symbolize/store"
)

// A folder is a bucket on a disk. Unlike a store's cache, it drops nothing.
type folder string

// Folder makes dir if need be, and returns it as a bucket.
func Folder(dir string) (store.Bucket, error) { return folder(dir), os.MkdirAll(dir, 0o777) }

func (dir folder) path(name string) string { return filepath.Join(string(dir), name) }

func (dir folder) Get(_ context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	f, err := os.Open(dir.path(name))
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(f, offset, length), f}, nil
}

// Put gives an object its name only once it is whole.
func (dir folder) Put(_ context.Context, name string, r io.ReadSeeker, size int64) error {
	f, err := os.Create(dir.path(rand.Text() + ".tmp"))
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = io.CopyN(f, r, size)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	err = os.Rename(f.Name(), dir.path(name))
	if err != nil || runtime.GOOS == "windows" { // which cannot sync a folder
		return err
	}
	d, err := os.Open(string(dir))
	if err != nil {
		return err
	}
	defer d.Close()
	return d.Sync() // or a power cut could lose the name
}

func (dir folder) Exists(_ context.Context, name string) (bool, error) {
	_, err := os.Stat(dir.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}
