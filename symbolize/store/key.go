package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"strings"

	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/objfile"
)

// A Key says which modules are the same. Keys are comparable. The zero Key
// means "unknown", and a module that has it is shared with no other.
type Key struct {
	buildID       string // or the ID of that kind
	kind          idKind
	indexed       bool // an Index and a Module of one build are two modules
	device, inode uint64
	path          string // in their place, where the system has none
	size, changed int64
}

// BuildIDKey returns the key for a build ID, in raw bytes, or the zero Key
// if id is empty. The store refuses a file with another ID or with none.
func BuildIDKey(id []byte) Key { return Key{buildID: string(id)} }

// An idKind says which field of an identity a key was made from. The names of
// cache entries depend on these values.
type idKind byte

const (
	byBuildID    idKind = 0
	byOwnKey     idKind = 'k'
	byGoBuildID  idKind = 'g'
	byBreakpadID idKind = 'd'
	byCodeID     idKind = 'c'
	byFileHash   idKind = 'h'
)

// IdentityKey returns the key for a build. It goes by the first that id has of
// Key, BuildID, GoBuildID, BreakpadID, CodeID and FileHash, and else is the zero
// Key. The store refuses a file that does not match that ID.
func IdentityKey(id debugfind.Identity) Key {
	for _, k := range []Key{
		{kind: byOwnKey, buildID: id.Key},
		{kind: byBuildID, buildID: string(id.BuildID)},
		{kind: byGoBuildID, buildID: id.GoBuildID},
		{kind: byBreakpadID, buildID: strings.ToUpper(id.BreakpadID)},
		{kind: byCodeID, buildID: strings.ToUpper(id.CodeID)},
		{kind: byFileHash, buildID: string(id.FileHash)},
	} {
		if k.buildID != "" {
			return k
		}
	}
	return Key{}
}

// identity undoes [IdentityKey].
func (k Key) identity() (id debugfind.Identity) {
	switch k.kind {
	case byOwnKey:
		id.Key = k.buildID
	case byBuildID:
		id.BuildID = []byte(k.buildID)
	case byGoBuildID:
		id.GoBuildID = k.buildID
	case byBreakpadID:
		id.BreakpadID = k.buildID
	case byCodeID:
		id.CodeID = k.buildID
	case byFileHash:
		id.FileHash = []byte(k.buildID)
	}
	return id
}

// cacheID returns the bytes that name the build's entries in the cache.
func (k Key) cacheID() string {
	if k.kind == byBuildID {
		return k.buildID
	}
	sum := sha256.Sum256(append([]byte{byte(k.kind)}, k.buildID...))
	return string(sum[:])
}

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

// open calls a caller's opener, and returns a file that fits k or an error. That
// keeps a file that was replaced from answering for all who share k.
func (k Key) open(ctx context.Context, open opener) (*objfile.File, error) {
	f, err := open(ctx)
	if err == nil && f == nil {
		return nil, errNoFile
	}
	slice := f
	if err == nil && k.buildID != "" {
		if slice, err = f.Select(k.identity()); err != nil {
			err = fmt.Errorf("the file for %v: %w", k.identity(), err)
		}
	}
	if err != nil && f != nil {
		f.Close()
	}
	if err != nil {
		return nil, err
	}
	return slice, nil
}

// pathKey is like [FileKey] for a file whose absolute path is known.
func pathKey(path string, info fs.FileInfo) Key {
	return cmp.Or(FileKey(info), Key{path: path, size: info.Size(), changed: info.ModTime().UnixNano()})
}
