package proc

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/symkit/symkit/internal/format/elffile"
	"github.com/symkit/symkit/internal/format/zipfile"
	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/store"
)

// A fileID is what mappings of the same file have in common.
type fileID struct {
	path, buildID string
	device, inode uint64
	base          uint64 // of the image at link time, if a location tells it
	hasBase       bool
}

func idOf(m *Mapping) fileID {
	return fileID{path: m.Path, buildID: m.BuildID, device: m.Device, inode: m.Inode}
}

// A file is a mapped file, which is looked for on first need.
type file struct {
	fileID
	config      *config
	live        *process  // nil if it was recorded
	seen        time.Time // when we learnt that it is mapped, if that was recent
	isFromEvent bool
	member      regular.Path // where it is, if it was found in an archive
	opened      atomic.Bool  // by a pin

	identifying sync.Mutex
	found       atomic.Pointer[identity]
}

// An identity is the outcome of looking for a file.
type identity struct {
	buildID  []byte
	hexID    string
	layout   *objfile.Layout  // nil unless its headers were read
	at       regular.Path     // where it was found, if on disk
	info     fs.FileInfo      // of at
	image    []byte           // its contents, if it is the vDSO
	isMember bool             // info is that of its archive
	members  []zipfile.Member // that can be mapped, if it is an archive

	module   *store.Module
	relative symbolize.Resolver // the module, over relative addresses
	err      error
	until    time.Time // when err is worth another try; zero for never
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
	case err == errNotELF && id != nil:
		id.err = err
	case err == errNotELF || errors.Is(err, ErrExited):
		id = &identity{err: err}
	case err != nil:
		id = &identity{err: err, until: time.Now().Add(retryAfter)}
	default:
		id.hexID = hex.EncodeToString(id.buildID)
		key := store.BuildIDKey(id.buildID)
		if len(id.buildID) == 0 && !id.isMember {
			key = store.FileKey(id.info)
		}
		if f.hasBase && id.layout == nil { // an empty segment tells a base of 0 from none
			id.layout = &objfile.Layout{Base: f.base, Segments: []objfile.Segment{{Addr: f.base}}}
		}
		open := func(ctx context.Context) (*objfile.File, error) { return f.open(ctx, id) }
		id.module = f.config.store.ModuleOf(store.Build{Key: key, Open: open, Layout: id.layout})
		id.relative = id.module.Relative()
	}
	f.found.Store(id)
	return id
}

func (f *file) search() (*identity, error) {
	switch {
	case f.member.Name != "":
		return f.examine(f.member)
	case f.live != nil && !f.isFromEvent:
		return f.live.identify(f)
	case f.live != nil && (f.buildID == "" || f.path == vdsoName): // often the event is read after the exit
		return f.live.search(f)
	case f.buildID != "":
		id, err := hex.DecodeString(f.buildID)
		if err != nil {
			return nil, fmt.Errorf("build ID %.80q is not bytes in hexadecimal", f.buildID)
		}
		return &identity{buildID: id}, nil
	case f.path == "" || f.path == vdsoName:
		return nil, fmt.Errorf("%w: its build ID was not recorded", ErrNoFile)
	}
	id, err := f.examine(regular.Path{Root: f.config.root, Name: f.path})
	if err != nil && err != errNotELF {
		return nil, explain(err)
	}
	return id, err
}

var errOtherFile = errors.New("another file has taken its place")

// examine reads the build ID and the layout at s, if that is the file that was
// mapped. An archive has an identity beside errNotELF.
func (f *file) examine(s regular.Path) (*identity, error) {
	r, err := zipfile.Open(s)
	if err != nil {
		return nil, err
	}
	defer r.Reader.Close()
	if f.inode != 0 && !isFile(r.Disk, r.Info, f.device, f.inode) {
		return nil, errOtherFile
	}
	found, err := readHeaders(r.Reader, r.Size)
	if err == errNotELF && !r.IsMember() {
		found, err = readArchive(r)
	}
	if found == nil {
		return nil, err
	}
	// An inode is used again as soon as its file is unmapped and deleted.
	if written := r.Info.ModTime(); !f.seen.IsZero() && written.After(f.seen) && written.Before(time.Now()) && !f.isMapped() {
		return nil, errOtherFile
	}
	found.at, found.info, found.isMember = s, r.Info, r.IsMember()
	return found, err
}

// isMapped reports whether the latest reading of the maps has f.
func (f *file) isMapped() bool {
	return f.live != nil && f.live.space.view.Load().files[f.fileID] == f
}

func readArchive(r *zipfile.File) (*identity, error) {
	magic := make([]byte, len(zipfile.Magic))
	if _, err := r.Reader.ReadAt(magic, 0); err != nil || string(magic) != zipfile.Magic {
		return nil, errNotELF
	}
	members, err := zipfile.Mappable(r.Reader, r.Size)
	if err != nil {
		return nil, err
	}
	return &identity{members: members}, errNotELF
}

// readHeaders identifies an ELF file. One without a build ID is known by its inode.
func readHeaders(r io.ReaderAt, size int64) (*identity, error) {
	magic := make([]byte, len(elffile.Magic))
	if _, err := r.ReadAt(magic, 0); err != nil && err != io.EOF {
		return nil, err
	}
	if string(magic) != elffile.Magic {
		return nil, errNotELF
	}
	obj, err := objfile.OpenReader(r, size, objfile.NoSearch())
	if err != nil {
		return nil, err
	}
	return &identity{buildID: obj.BuildID(), layout: obj.Layout()}, nil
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

// convert returns the address to look up for a position, and whether it is relative.
func (id *identity) convert(at position) (addr uint64, isRelative bool, err error) {
	switch {
	case id.err != nil:
		return 0, false, id.err
	case at.addr != 0:
		return at.addr, false, nil
	case at.relative != 0 && at.offset == 0:
		return at.relative, true, nil
	}
	addr, err = id.module.AddrOfOffset(at.offset)
	if err == objfile.ErrNoLayout && at.relative != 0 {
		return at.relative, true, nil
	}
	return addr, false, err
}

// resolve also returns the address that it looked up, which Entry is in terms of.
func (f *file) resolve(dst []symbolize.Frame, at position) (frames []symbolize.Frame, asked uint64, err error) {
	id := f.identify()
	asked, isRelative, err := id.convert(at)
	switch {
	case err != nil:
		return dst, 0, err
	case isRelative:
		frames, err = id.relative.Resolve(dst, asked)
	default:
		frames, err = id.module.Resolve(dst, asked)
	}
	return frames, asked, err
}
