package store

import (
	"cmp"
	"fmt"
	"io/fs"

	"github.com/symkit/symkit/symbolize/objfile"
)

// A Key says which modules are the same. Keys are comparable. The zero Key
// means "unknown", and a module that has it is shared with no other.
type Key struct {
	buildID       string
	indexed       bool // an Index and a Module of one build are two modules
	device, inode uint64
	path          string // in their place, where the system has none
	size, changed int64
}

// BuildIDKey returns the key for a build ID, in raw bytes, or the zero Key
// if id is empty. The store refuses a file with another ID or with none.
func BuildIDKey(id []byte) Key { return Key{buildID: string(id)} }

// FileKey returns the key for a file without a build ID: its device, inode,
// size and time of modification. Where info has no inode, as on Windows, that
// is the zero Key. The store cannot check a file against it: the opener must.
func FileKey(info fs.FileInfo) Key {
	device, inode := identity(info)
	if inode == 0 {
		return Key{}
	}
	return Key{device: device, inode: inode, size: info.Size(), changed: info.ModTime().UnixNano()}
}

// check keeps a file that was replaced from answering for all who share k.
func (k Key) check(f *objfile.File) error {
	switch id := f.BuildID(); {
	case k.buildID == "" || k.buildID == string(id):
		return nil
	case len(id) == 0:
		return fmt.Errorf("the file for build ID %x has no build ID: %w", k.buildID, objfile.ErrMismatch)
	default:
		return fmt.Errorf("the file for build ID %x has build ID %x: %w", k.buildID, id, objfile.ErrMismatch)
	}
}

// open calls a caller's opener, and returns a file that fits k or an error.
func (k Key) open(opener func() (*objfile.File, error)) (*objfile.File, error) {
	f, err := opener()
	switch {
	case err == nil && f == nil:
		return nil, errNoFile
	case err == nil:
		err = k.check(f)
	}
	if err != nil && f != nil {
		f.Close()
		return nil, err
	}
	return f, err
}

// pathKey is like [FileKey] for a file whose absolute path is known.
func pathKey(path string, info fs.FileInfo) Key {
	return cmp.Or(FileKey(info), Key{path: path, size: info.Size(), changed: info.ModTime().UnixNano()})
}
