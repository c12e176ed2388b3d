package proc

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"sync/atomic"

	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/symbolize"
)

// A Space is a [symbolize.Resolver] over the addresses of one process. It
// opens each file at the first address in it, and is safe for concurrent use.
type Space struct {
	config *config
	live   *process           // nil for recorded mappings
	jit    symbolize.Resolver // the caller's, or else that of live, or nil
	view   atomic.Pointer[view]
	past   timeline

	// misses holds recent errors, so that one which repeats allocates nothing.
	misses [1 << missSetBits][4]atomic.Pointer[AddrError]
}

const missSetBits = 6

var closedView = &view{failure: fs.ErrClosed}

// Open returns the address space of the running process pid, which needs
// Linux. The error matches [ErrExited] if there is no such process, and
// [fs.ErrPermission] if we may not read it.
//
// Lookups keep up with the process: see [Interval]. After its exit, files that
// are open go on answering, and other addresses get [ErrExited].
func Open(pid int, opts ...Option) (*Space, error) { return openSpace(pid, newConfig(opts)) }

func openSpace(pid int, c *config) (*Space, error) {
	s := &Space{config: c}
	s.view.Store(&view{})
	var err error
	if s.live, err = newProcess(s, pid); err == nil {
		s.jit = s.jitUnder(context.Background())
		err = s.Refresh()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// New returns the address space of recorded mappings. Where they overlap, the
// later one counts. Files are looked for as by an [Offline]. It may start
// with none, and get them from [Space.Mmap].
func New(mappings []Mapping, opts ...Option) *Space { return newSpace(mappings, newConfig(opts)) }

func newSpace(mappings []Mapping, c *config) *Space {
	s := &Space{config: c}
	s.jit = s.config.jit
	v := newView(mappings, func(id fileID) *file { return &file{fileID: id, config: s.config} })
	for _, r := range v.regions {
		if r.file != nil && r.Deleted && r.BuildID == "" { // even its inode may be another file's by now
			r.file.found.Store(&identity{err: errDeleted})
		}
	}
	s.view.Store(v)
	return s
}

// Resolve implements [symbolize.Resolver]. Its errors are of type [*AddrError].
func (s *Space) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	return s.Now().Resolve(dst, addr)
}

func shiftEntries(frames []symbolize.Frame, bias uint64) {
	for i := range frames {
		if frames[i].Entry != 0 {
			frames[i].Entry += bias
		}
	}
}

// jitUnder returns the resolver for JIT code, if any, which reads until ctx ends.
func (s *Space) jitUnder(ctx context.Context) symbolize.Resolver {
	if s.config.jit != nil || s.live == nil {
		return symbolize.WithContext(ctx, s.config.jit)
	}
	return symbolize.ResolverFunc(func(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
		return s.live.resolveJIT(ctx, dst, addr)
	})
}

// fallBack asks the JIT about an address in no file, or one for which the
// file gave cause: a JIT may keep its code in a file that is not ELF.
func (s *Space) fallBack(jit symbolize.Resolver, dst []symbolize.Frame, v *view, r *region, addr uint64, cause error) ([]symbolize.Frame, error) {
	// A live process has its JIT code in memory that it has mapped.
	if jit != nil && v != closedView && (r != nil || s.config.jit != nil) {
		frames, err := jit.Resolve(dst, addr)
		if err == nil {
			return frames, nil
		}
		if cause == nil && !errors.Is(err, symbolize.ErrNotFound) {
			cause = err
		}
	}
	return dst, s.failure(v, r, addr, cause)
}

// failure explains an address. With no cause, that is its not being in a file.
func (s *Space) failure(v *view, r *region, addr uint64, cause error) error {
	var loc Location
	switch {
	case r == nil:
		cause = cmp.Or(v.failure, cause, errNotMapped)
	case r.file == nil:
		cause = cmp.Or(v.failure, cause, ErrAnonymous)
	default:
		loc = r.file.location(r.offsetOf(addr))
	}
	return s.errorAt(addr, loc, cause)
}

func (s *Space) errorAt(addr uint64, loc Location, cause error) error {
	set := &s.misses[addr*0x9e3779b97f4a7c15>>(64-missSetBits)]
	slot := &set[addr%uint64(len(set))]
	for i := range set {
		switch e := set[i].Load(); {
		case e != nil && e.Addr == addr && e.Location == loc && sameError(e.Err, cause):
			return e
		case e == nil || e.Addr == addr:
			slot = &set[i]
		}
	}
	e := &AddrError{Addr: addr, Location: loc, Err: cause}
	slot.Store(e)
	return e
}

// sameError avoids ==, which panics on some types of error.
func sameError(a, b error) bool { return errors.Is(a, b) && errors.Is(b, a) }

// Normalize returns the build and the addresses in it that addr stands for. It reads no more
// than a file's headers and notes, once. Only a live process vouches for the file
// that gives [Location.Addr]. Its errors are of type [*AddrError];
// for JIT code, which only the process can name, that matches [ErrAnonymous].
func (s *Space) Normalize(addr uint64) (Location, error) {
	return s.Now().Normalize(addr)
}

// Mappings returns the mappings in rising order, to be saved and given to
// [New]. It reads the build ID of each file that has executable ones.
func (s *Space) Mappings() []Mapping { return s.Now().Mappings() }

// Refresh reads a live process's mappings and JIT code now, whatever the
// [Interval]. If that fails, what was known is kept.
func (s *Space) Refresh() error {
	if s.live != nil {
		s.live.refreshing.Lock()
		defer s.live.refreshing.Unlock()
		s.live.refresh(context.Background())
	}
	return s.view.Load().failure
}

// Problems implements [symbolize.ProblemReporter], for the sources of JIT
// code of a live process, as far as lookups have read them.
func (s *Space) Problems() []error {
	if s.live == nil {
		return nil
	}
	return append(s.live.objects.problems(), s.live.jit.problems()...)
}

// Memory implements [symbolize.MemoryReporter], for the mappings, their history, the JIT code
// and the open files. It leaves out a [Store] or a [JIT] that the caller gave.
func (s *Space) Memory() int64 {
	v := s.view.Load()
	total := int64(meter.Slice(v.starts) + meter.Slice(v.regions) + len(v.files)*(meter.MapEntry+meter.Of[file]()))
	total += s.past.memory()
	if s.live != nil {
		total += s.live.objects.memory() + s.live.jit.memory()
	}
	if s.config.ownsStore {
		total += s.config.store.Stats().Memory
	}
	return total
}

// present goes by the latest event, or else by a reading that is within the interval.
func (s *Space) present(ctx context.Context) Snapshot {
	v := s.fresh(ctx)
	if h := s.past.history.Load(); h != nil && !h.isPolled {
		v = h.latest().view
	}
	return Snapshot{space: s, view: v}
}

func (s *Space) fresh(ctx context.Context) *view {
	if p := s.live; p != nil && p.due() && p.refreshing.TryLock() {
		if p.due() {
			p.refresh(ctx)
		}
		p.refreshing.Unlock()
	}
	return s.view.Load()
}

// Close closes the files, unless they are in the caller's [Store]. It may run
// beside lookups, and later ones fail with [fs.ErrClosed].
func (s *Space) Close() error {
	if s.view.Swap(closedView) == closedView {
		return nil
	}
	return s.config.close()
}
