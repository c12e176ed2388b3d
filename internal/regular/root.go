package regular

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
)

// OpenIn is like [Open] as a process would see it whose root directory is
// root, unless that is "". Neither ".." nor a symbolic link leads outside.
func OpenIn(root, name string) (f *os.File, info fs.FileInfo, err error) {
	if root == "" {
		return Open(name)
	}
	defer func() {
		if failure, ok := errors.AsType[*fs.PathError](err); ok {
			failure.Op, failure.Path = "open", filepath.Join(root, name)
		}
	}()
	dir, err := openRoot(root)
	if err != nil {
		return nil, nil, err
	}
	defer dir.Close()
	resolved, err := resolveIn(dir, filepath.ToSlash(name))
	if err != nil {
		return nil, nil, err
	}
	return open(dir.Stat, dir.OpenFile, "."+resolved)
}

// openRoot gives the system's error for a file, where [os.OpenRoot] has only a text.
func openRoot(root string) (*os.Root, error) {
	if info, err := os.Stat(root); err == nil && !info.IsDir() {
		return nil, &fs.PathError{Op: "open", Path: root, Err: syscall.ENOTDIR}
	}
	return os.OpenRoot(root)
}

// Resolve returns name without symbolic links, as seen from root unless that is "".
func Resolve(root, name string) (string, error) {
	if root == "" {
		return filepath.EvalSymlinks(name)
	}
	dir, err := openRoot(root)
	if err != nil {
		return "", err
	}
	defer dir.Close()
	resolved, err := resolveIn(dir, filepath.ToSlash(name))
	return filepath.FromSlash(resolved), err
}

// HostPath returns our own path to name as seen from root, unless that is "".
func HostPath(root, name string) (string, error) {
	if root == "" {
		return name, nil
	}
	resolved, err := Resolve(root, name)
	return filepath.Join(root, resolved), err
}

// resolveIn follows links by hand, since [os.Root] refuses absolute ones,
// which in a container are common and mean its own root.
func resolveIn(dir *os.Root, name string) (string, error) {
	const maxLinks = 40 // as Linux
	done, links := "/", 0
	for name != "" {
		var part string
		part, name, _ = strings.Cut(name, "/")
		next := path.Join(done, part)
		info, err := dir.Lstat("." + next)
		if err != nil {
			return "", err
		}
		if info.Mode()&fs.ModeSymlink == 0 {
			done = next
			continue
		}
		target, err := dir.Readlink("." + next)
		if err != nil {
			return "", err
		}
		if links++; links > maxLinks {
			return "", &fs.PathError{Err: errors.New("too many levels of symbolic links")}
		}
		if name = filepath.ToSlash(target) + "/" + name; path.IsAbs(name) {
			done = "/"
		}
	}
	return done, nil
}
