package kernel

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"io/fs"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
)

// A snapshot is one reading of the symbol list.
type snapshot struct {
	*table
	config   *config
	images   []*image // by owner; nil for generated code
	problems []error
}

// An image is the kernel or a module, whose debug file is found on first need.
type image struct {
	identity
	found atomic.Pointer[debugFile]

	mu          once.Lock
	firstSearch time.Time
	// A file whose check a context ended stays open, with what it has decoded.
	unchecked     *objfile.File
	uncheckedPath string
}

// An identity changes when a module is loaded elsewhere or from another build.
type identity struct {
	name, buildID string
	symbols       uint64 // a hash of the names and addresses
}

var (
	noDebugFile = new(debugFile)
	hashSeed    = maphash.MakeSeed()
)

func (c *config) newSnapshot(l *listing) (*snapshot, error) {
	modules, problems, err := c.moduleSpans()
	if err != nil {
		return nil, err
	}
	s := &snapshot{
		table:    newTable(l, modules, c.bpfSize),
		config:   c,
		images:   make([]*image, len(l.owners)),
		problems: append(l.problems, problems...),
	}
	for i, name := range l.owners {
		if name == "" || isModule(name) {
			s.images[i] = &image{identity: identity{name: name, buildID: string(c.buildIDOf(name))}}
		}
	}
	for _, r := range l.records {
		if m := s.images[r.owner]; m != nil {
			m.symbols += maphash.Bytes(hashSeed, l.name(r)) * (r.addr<<1 | 1)
		}
	}
	return s, nil
}

// inherit takes over the images that have not changed, and returns the rest.
func (s *snapshot) inherit(old *snapshot) (gone []*image) {
	owners := map[identity]int{}
	for i, m := range s.images {
		if m != nil {
			owners[m.identity] = i
		}
	}
	for _, m := range old.images {
		if m == nil {
			continue
		}
		if i, same := owners[m.identity]; same {
			s.images[i] = m
		} else {
			gone = append(gone, m)
		}
	}
	return gone
}

// debug returns the outcome of the search for an owner's debug file. The error
// is that of ctx, and leaves the search to the next call.
func (s *snapshot) debug(ctx context.Context, owner uint32) (*debugFile, error) {
	m := s.images[owner]
	if m == nil || s.config.namesOnly {
		return noDebugFile, nil
	}
	if d := m.found.Load(); d != nil {
		return d, nil
	}
	if err := m.mu.Lock(ctx); err != nil {
		return noDebugFile, err
	}
	defer m.mu.Unlock()
	if m.found.Load() == nil {
		d, err := s.search(ctx, owner)
		if err != nil {
			return noDebugFile, err
		}
		m.dropUnchecked()
		if m.firstSearch.IsZero() {
			m.firstSearch = time.Now()
		}
		d.retryAt = time.Now().Add(min(max(time.Since(m.firstSearch)/2, minSearchPause), maxSearchPause))
		m.found.Store(d)
		return d, nil
	}
	return cmp.Or(m.found.Load(), noDebugFile), nil
}

const minSearchPause, maxSearchPause = 30 * time.Second, time.Hour

// renewSearch has the next lookup search again for a file that is missing, if that is due.
func (m *image) renewSearch() {
	if m == nil {
		return
	}
	if d := m.found.Load(); d != nil && d.file == nil && time.Now().After(d.retryAt) {
		m.found.CompareAndSwap(d, nil)
	}
}

func (m *image) dropUnchecked() {
	if m.unchecked != nil {
		m.unchecked.Close()
		m.unchecked = nil
	}
}

// complete adds what symbol i knows to a debug file's answer, frames[from:].
func (s *snapshot) complete(frames []symbolize.Frame, from, i int, r *run) []symbolize.Frame {
	entry := r.start + uint64(s.offsets[i])
	// Without a line the list is as good, and names aliases as the kernel does.
	if len(frames) == from || len(frames) == from+1 && frames[from].File == "" {
		return append(frames[:from], symbolize.Frame{Function: s.name(i), Entry: entry, Source: Source})
	}
	if outer := &frames[len(frames)-1]; outer.Function == "" {
		outer.Function, outer.Entry = s.name(i), entry
	}
	return frames
}

func (m *image) memory() int64 {
	if m == nil {
		return 0
	}
	n := int64(unsafe.Sizeof(*m)) + int64(len(m.name)+len(m.buildID))
	if d := m.found.Load(); d != nil && d.file != nil {
		n += d.file.Memory()
	}
	return n
}

// closeAll also keeps lookups that are under way from opening anything more.
func closeAll(images []*image) (err error) {
	for _, m := range images {
		if m == nil {
			continue
		}
		m.mu.Lock(context.Background())
		m.dropUnchecked()
		if d := m.found.Swap(noDebugFile); d != nil && d.file != nil {
			err = errors.Join(err, d.file.Close())
		}
		m.mu.Unlock()
	}
	return err
}

func (c *config) moduleSpans() (map[string]span, []error, error) {
	root, path := "", c.moduleList
	if path == "" {
		if !c.running {
			return nil, nil, nil
		}
		root, path = c.root, "/proc/modules"
	}
	f, _, err := regular.OpenIn(root, path)
	if c.moduleList == "" && errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil // a kernel built without modules
	}
	var spans map[string]span
	var problems []error
	if err == nil {
		defer f.Close()
		if spans, problems, err = readModules(f); err != nil {
			err = &fs.PathError{Op: "read", Path: path, Err: err}
		}
	}
	if err != nil && c.moduleList == "" {
		return nil, []error{err}, nil
	}
	return spans, problems, err
}
