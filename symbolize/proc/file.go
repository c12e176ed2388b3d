package proc

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/symkit/symkit/elfnote"
	"github.com/symkit/symkit/internal/elffile"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/store"
)

// A fileID is what mappings of the same file have in common.
type fileID struct {
	path, buildID string
	device, inode uint64
}

func idOf(m *Mapping) fileID {
	return fileID{path: m.Path, buildID: m.BuildID, device: m.Device, inode: m.Inode}
}

// A file is a mapped file, which is looked for on first need.
type file struct {
	fileID
	config *config
	live   *process // nil if it was recorded

	identifying sync.Mutex
	found       atomic.Pointer[identity]
}

// An identity is the outcome of looking for a file.
type identity struct {
	buildID []byte
	hexID   string
	at      source      // where it was found, if on disk
	info    fs.FileInfo // of at
	image   []byte      // its contents, if it is the vDSO

	module *store.Module
	err    error
	until  time.Time // when err is worth another try; zero for never
}

const retryAfter = time.Second

var errNotELF error = miss("the mapped file is not ELF")

func (id *identity) holds() bool {
	return id != nil && (id.until.IsZero() || time.Until(id.until) > 0)
}

func (f *file) identify() *identity {
	if id := f.found.Load(); id.holds() {
		return id
	}
	f.identifying.Lock()
	defer f.identifying.Unlock()
	if id := f.found.Load(); id.holds() {
		return id
	}
	id, err := f.search()
	switch {
	case err == errNotELF || errors.Is(err, ErrExited):
		id = &identity{err: err}
	case err != nil:
		id = &identity{err: err, until: time.Now().Add(retryAfter)}
	default:
		id.hexID = hex.EncodeToString(id.buildID)
		open := func() (*objfile.File, error) { return f.open(id) }
		if len(id.buildID) > 0 {
			id.module = f.config.store.Module(store.BuildIDKey(id.buildID), open)
		} else {
			id.module = f.config.store.Module(store.FileKey(id.info), open)
		}
	}
	f.found.Store(id)
	return id
}

func (f *file) search() (*identity, error) {
	switch {
	case f.live != nil:
		return f.live.identify(f.fileID)
	case f.buildID != "":
		id, err := hex.DecodeString(f.buildID)
		if err != nil {
			return nil, fmt.Errorf("build ID %.80q is not bytes in hexadecimal", f.buildID)
		}
		return &identity{buildID: id}, nil
	case f.path == "" || f.path == vdsoName:
		return nil, fmt.Errorf("%w: its build ID was not recorded", ErrNoFile)
	}
	id, err := f.examine(source{root: f.config.root, path: f.path})
	if err != nil && err != errNotELF {
		return nil, explain(err)
	}
	return id, err
}

var errOtherFile = errors.New("another file has taken its place")

// examine reads the build ID at s, if that is the file that was mapped.
func (id fileID) examine(s source) (*identity, error) {
	r, info, err := s.open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	if id.inode != 0 && !isFile(r, info, id.device, id.inode) {
		return nil, errOtherFile
	}
	elf, err := elffile.Open(r, info.Size())
	if errors.Is(err, elffile.ErrNotELF) {
		return nil, errNotELF
	} else if err != nil {
		return nil, err
	}
	buildID, _ := elfnote.BuildID(elf, info.Size()) // without one, the file is known by info
	return &identity{buildID: buildID, at: s, info: info}, nil
}

// explain makes a miss of a file's absence, and leaves other failures alone.
func explain(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errOtherFile) || errors.Is(err, objfile.ErrMismatch) || errors.Is(err, objfile.ErrFormat) {
		return fmt.Errorf("%w: %w", ErrNoFile, err)
	}
	return err
}

// location reads nothing: it has the build ID only if that is known.
func (f *file) location(offset uint64) Location {
	loc := Location{Path: f.path, Offset: offset}
	if id := f.found.Load(); id != nil && id.err == nil {
		loc.BuildID = id.hexID
	} else {
		loc.BuildID = strings.ToLower(f.buildID)
	}
	if loc.BuildID == "" {
		loc.Device, loc.Inode = f.device, f.inode
	}
	return loc
}

func (id *identity) addrOfOffset(offset uint64) (uint64, error) {
	if id.err != nil {
		return 0, id.err
	}
	return id.module.AddrOfOffset(offset)
}

// resolve also returns the link-time address of offset.
func (f *file) resolve(dst []symbolize.Frame, offset uint64) (frames []symbolize.Frame, linked uint64, err error) {
	id := f.identify()
	if linked, err = id.addrOfOffset(offset); err != nil {
		return dst, 0, err
	}
	frames, err = id.module.Resolve(dst, linked)
	return frames, linked, err
}
