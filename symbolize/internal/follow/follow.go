// Package follow keeps a code map up to date with a file that a JIT appends to.
package follow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync/atomic"
	"time"

	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/problems"
	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/jit"
)

const (
	defaultInterval = 100 * time.Millisecond
	// A file that has not changed for this long may well be finished.
	stillAfter = time.Second

	// A followed file has credit for reading, which comes back at a steady rate.
	// To start again costs several times what is thrown away, since a process
	// can ask for that by touching the file.
	maxCredit       = 1 << 30
	creditPerSecond = 16 << 20
	restartFactor   = 4
)

// A State says how likely it is that more bytes will come.
type State uint8

const (
	Growing  State = iota // the file changed a moment ago
	Still                 // it did not, but it may again
	Finished              // nothing more will be read
)

// A Decoder turns the bytes of one file into changes of a map.
type Decoder interface {
	// Decode takes the next bytes, cut anywhere, and does not keep the slice.
	// An error means that the file is not of this format at all.
	Decode(chunk []byte) error
	// Pause says that no more bytes are there now. When it returns, the map
	// has every whole record.
	Pause(State) error
	// Skip is Decode for a hole of n zeros, in a time that does not depend on n.
	Skip(n int64) error
	// Memory returns the bytes that it holds beside the map.
	Memory() int64
}

// A Format says how to read one kind of file.
type Format struct {
	Source  string
	Options []jit.Option
	// LineCost is how many more bytes each line counts as against the limits on
	// reading, since short lines take far longer for their size.
	LineCost   int
	NewDecoder func(*jit.Map, *problems.List) Decoder
}

// A File is the code map of one file. It holds no descriptor between reads.
type File struct {
	format     Format
	root, path string
	fixed      bool // it came from a stream

	current atomic.Pointer[reading]
	next    atomic.Pointer[reading] // of a file that replaced it, until that is whole
	failure atomic.Pointer[error]   // of the last refresh, as a lookup gives it

	timer       Timer
	interval    atomic.Int64 // a time.Duration
	interrupted atomic.Bool  // a context ended the last refresh

	refreshing once.Lock
	spent      int64     // of maxCredit
	idleSince  time.Time // from when credit comes back
}

// Path follows path, as seen from root unless that is "". It reads nothing yet.
func Path(format Format, root, path string) *File {
	f := &File{format: format, root: root, path: path}
	f.current.Store(format.begin())
	f.interval.Store(int64(defaultInterval))
	return f
}

// Read reads a finished file. With an error, the File has what came before.
func Read(format Format, src io.Reader) (*File, error) {
	f := &File{fixed: true}
	r := format.begin()
	f.current.Store(r)
	p := pass{reading: r, ctx: context.Background(), credit: maxStream, chunk: make([]byte, chunkSize)}
	err := p.finished(src)
	if err == errNoCredit {
		r.refuse("it is longer than the limit of %d MiB, so the rest is not read", maxStream>>20)
		err = r.refused
	}
	err = p.end(err, Finished)
	r.decoder = nil
	r.held.Store(0)
	return f, err
}

// SetInterval sets the least time between the refreshes that lookups make. If
// it is negative, they make none but the first.
func (f *File) SetInterval(d time.Duration) { f.interval.Store(int64(d)) }

// Refresh reads what is new, until ctx ends.
func (f *File) Refresh(ctx context.Context) error {
	if f.fixed {
		return nil
	}
	if err := f.refreshing.Lock(ctx); err != nil {
		return err
	}
	defer f.refreshing.Unlock()
	return f.refresh(ctx)
}

func (f *File) due() bool {
	return !f.timer.started() || f.timer.Elapsed(time.Duration(f.interval.Load()))
}

// fresh refreshes if that is due. Only the first refresh, and one that goes on
// after an interruption, make others wait. The error is that of ctx.
func (f *File) fresh(ctx context.Context) (*reading, error) {
	if f.fixed || !f.due() {
		return f.current.Load(), nil
	}
	if !f.timer.started() || f.interrupted.Load() {
		if err := f.refreshing.Lock(ctx); err != nil {
			return f.current.Load(), err
		}
	} else if !f.refreshing.TryLock() {
		return f.current.Load(), nil
	}
	defer f.refreshing.Unlock()
	// Lookups find any other error in failure.
	if f.due() && f.refresh(ctx) != nil && f.interrupted.Load() {
		return f.current.Load(), ctx.Err()
	}
	return f.current.Load(), nil
}

func (f *File) refresh(ctx context.Context) error {
	err := f.readNew(ctx)
	interrupted := err != nil && err == ctx.Err()
	f.interrupted.Store(interrupted)
	switch {
	case interrupted: // so a refresh that was due still is
		return err
	case err == nil:
		f.failure.Store(nil)
	case errors.Is(err, fs.ErrNotExist): // not written yet, or cleared away
		f.failure.Store(new(fmt.Errorf("%w: %w", symbolize.ErrNotFound, err)))
	default:
		f.failure.Store(new(err))
	}
	f.timer.Reset()
	return err
}

func (f *File) readNew(ctx context.Context) error {
	idle := min(max(time.Since(f.idleSince), 0), time.Hour)
	f.spent = max(f.spent-int64(idle.Seconds()*creditPerSecond), 0)
	defer func() { f.idleSince = time.Now() }()

	file, info, err := regular.OpenIn(f.root, f.path)
	if err != nil {
		return err
	}
	defer file.Close()
	r := cmp.Or(f.next.Load(), f.current.Load())
	if same, err := r.place.isIn(file, info); err != nil {
		return err
	} else if !same {
		// Some credit must be left for the new file.
		cost := min(restartFactor*r.read, maxCredit*3/4)
		if f.spent+cost > maxCredit {
			r.problems.Add(errNoCredit)
			return errNoCredit
		}
		f.spent += cost
		r = f.format.begin()
		f.next.Store(r) // lookups use the old map meanwhile
	}
	then := Growing
	if time.Since(info.ModTime()).Abs() >= stillAfter {
		then = Still
	}
	// Stopping at the size seen keeps a fast writer from holding us for ever.
	size := info.Size()
	r.place.file = info
	p := pass{reading: r, ctx: ctx, credit: maxCredit - f.spent, chunk: make([]byte, min(size-r.place.offset+1, chunkSize))}
	err = p.end(p.file(file, 0, size), then)
	f.spent = maxCredit - p.credit
	if err == errNoCredit {
		r.problems.Add(err)
	}
	if err == nil || err != ctx.Err() {
		f.current.Store(r)
		f.next.Store(nil)
	}
	return err
}

// Resolve is that of a [symbolize.Resolver]. Hits refresh as well as misses,
// since a JIT reuses addresses.
func (f *File) Resolve(ctx context.Context, dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	r, err := f.fresh(ctx)
	if err != nil {
		return dst, err
	}
	frames, err := r.code.Resolve(dst, addr)
	if err != nil {
		if failure := f.failure.Load(); failure != nil {
			return dst, *failure
		}
	}
	return frames, err
}

// Map returns the map, refreshed as for a lookup until ctx ends.
func (f *File) Map(ctx context.Context) *jit.Map {
	r, _ := f.fresh(ctx)
	return r.code
}

// Problems returns what was skipped, refreshed as for a lookup until ctx ends.
func (f *File) Problems(ctx context.Context) []error {
	r, _ := f.fresh(ctx)
	return r.problems.All()
}

// Memory is that of the map and of what waits to go into it, without a refresh.
func (f *File) Memory() int64 {
	r := f.current.Load()
	total := r.memory()
	if next := f.next.Load(); next != nil && next != r {
		total += next.memory()
	}
	return total
}
