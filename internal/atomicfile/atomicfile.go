// Package atomicfile replaces a file in one step, so that readers, and whoever
// comes after a crash, find all of the old contents or all of the new.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Write leaves at path either all that write wrote or what was there before.
// A file that exists keeps its permissions. If path is a symbolic link, the
// link stays and its target is written.
func Write(path string, write func(io.Writer) error) error {
	return writeBy(Replace, path, func(f *os.File) error { return write(f) })
}

// WriteLarge is like [Write] for a file that is too large to leave behind. On
// Linux it has no name until it is whole, so a killed writer leaves no part of it.
func WriteLarge(path string, fill func(*os.File) error) error {
	return writeBy(replaceUnnamed, path, fill)
}

func replaceUnnamed(path string, perm fs.FileMode, fill func(*os.File) error) error {
	dir, _ := filepath.Split(path)
	f := createUnnamed(dir, perm)
	if f == nil {
		return Replace(path, perm, fill)
	}
	defer f.Close()
	if err := fill(f); err != nil {
		return err
	}
	if err := f.Sync(); err != nil {
		return cause(err)
	}
	if err := link(f, path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	temp := tempName(path) // since a link cannot replace a file
	if err := link(f, temp); err != nil {
		return err
	}
	err := rename(temp, path)
	if err != nil {
		os.Remove(temp)
	}
	return cause(err)
}

func writeBy(replace func(string, fs.FileMode, func(*os.File) error) error, path string, write func(*os.File) error) error {
	target, old, err := follow(path)
	switch {
	case err != nil:
	case old == nil:
		err = replace(target, 0o666, write)
	default:
		err = replace(target, old.Mode().Perm(), func(f *os.File) error {
			f.Chmod(old.Mode().Perm()) // undoes the umask, where there are modes
			return write(f)
		})
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return nil
}

// follow returns the name that path's links lead to, and the file there if any.
func follow(path string) (string, fs.FileInfo, error) {
	// Stat comes first because the links in /proc to pipes lead to no name.
	info, err := os.Stat(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", nil, cause(err)
	}
	if info != nil && !info.Mode().IsRegular() {
		return "", nil, errors.New("it is not a regular file")
	}
	for range 255 {
		next, err := os.Readlink(path)
		if err != nil {
			return path, info, nil
		}
		if !filepath.IsAbs(next) {
			// Join would cancel ".." against a folder that may be a link itself.
			dir, _ := filepath.Split(path)
			next = dir + next
		}
		path = next
	}
	return "", nil, errors.New("too many links")
}

// Replace is Write for caches: it replaces the name itself, be it a link, and
// lends fill the new file, open for reading too.
func Replace(path string, perm fs.FileMode, fill func(*os.File) error) error {
	f, err := os.OpenFile(tempName(path), os.O_RDWR|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return cause(err)
	}
	renamed := false
	defer func() {
		if !renamed {
			f.Close()
			os.Remove(f.Name())
		}
	}()
	if err := fill(f); err != nil {
		return err
	}
	if err := errors.Join(f.Sync(), f.Close()); err != nil {
		return err
	}
	err = rename(f.Name(), path)
	renamed = err == nil
	return cause(err)
}

const (
	tempSuffix = ".tmp"
	maxStem    = 200 // leaves room for the rest in a name of 255 bytes
)

func tempName(path string) string {
	dir, name := filepath.Split(path)
	return dir + strings.ToValidUTF8(name[:min(len(name), maxStem)], "") + "." + rand.Text() + tempSuffix
}

// Leftover returns the name that the temporary file of this name was to get. A
// writer that is killed leaves such a file beside its target.
func Leftover(name string) (target string, ok bool) {
	name, ok = strings.CutSuffix(name, tempSuffix)
	dot := strings.LastIndexByte(name, '.')
	if !ok || dot < 0 {
		return "", false
	}
	return name[:dot], true
}

// cause drops the temporary name, which means nothing to the caller.
func cause(err error) error {
	if inner := errors.Unwrap(err); inner != nil {
		return inner
	}
	return err
}
