// Package follow keeps a code map up to date with a file that a JIT appends to.
package follow

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/symkit/symkit/internal/problems"
	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/jit"
)

const (
	defaultInterval = 100 * time.Millisecond
	// A file that has not changed for this long may well be finished.
	stillAfter = time.Second
	chunkSize  = 256 << 10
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
}

// A Format says how to read one kind of file.
type Format struct {
	Source     string
	Options    []jit.Option
	NewDecoder func(*jit.Map, *problems.List) Decoder
}

// A reading is what one file has given, from its first byte on.
type reading struct {
	code     *jit.Map
	problems problems.List
	decoder  Decoder
	refused  error // from the decoder
	place    bookmark
}

func (f *Format) begin() *reading {
	r := &reading{code: jit.New(f.Source, f.Options...)}
	r.decoder = f.NewDecoder(r.code, &r.problems)
	return r
}

// consume reads src, which has about size bytes, to its end.
func (r *reading) consume(src io.Reader, size int64, then State) error {
	chunk := make([]byte, min(size+1, chunkSize))
	var err error
	for err == nil && r.refused == nil {
		var n int
		n, err = src.Read(chunk)
		r.place.advance(chunk[:n])
		r.refused = r.decoder.Decode(chunk[:n])
	}
	switch {
	case r.refused != nil:
		return r.refused
	case err != io.EOF:
		r.decoder.Pause(Growing) // the failed read is the cause to tell
		return err
	}
	return r.decoder.Pause(then)
}

// A File is the code map of one file. It holds no descriptor between reads.
type File struct {
	format     Format
	root, path string
	fixed      bool // it came from a stream

	current atomic.Pointer[reading]
	failure atomic.Pointer[error] // of the last refresh, as a lookup gives it

	// These are nanoseconds. checked counts from epoch, and is 0 before the first refresh.
	interval, checked atomic.Int64
	refreshing        sync.Mutex
}

var epoch = time.Now()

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
	err := r.consume(src, chunkSize, Finished)
	r.decoder = nil
	return f, err
}

// SetInterval sets the least time between the refreshes that lookups make. If
// it is negative, they make none but the first.
func (f *File) SetInterval(d time.Duration) {
	if d < 0 {
		d = math.MaxInt64
	}
	f.interval.Store(int64(d))
}

// Refresh reads what is new.
func (f *File) Refresh() error {
	if f.fixed {
		return nil
	}
	f.refreshing.Lock()
	defer f.refreshing.Unlock()
	return f.refresh()
}

func (f *File) due() bool {
	checked := f.checked.Load()
	return checked == 0 || int64(time.Since(epoch))-checked >= f.interval.Load()
}

// fresh refreshes if that is due. Only the first refresh makes others wait.
func (f *File) fresh() *reading {
	if f.fixed || !f.due() {
		return f.current.Load()
	}
	if f.checked.Load() == 0 {
		f.refreshing.Lock()
	} else if !f.refreshing.TryLock() {
		return f.current.Load()
	}
	defer f.refreshing.Unlock()
	if f.due() {
		f.refresh() // lookups find its error in failure
	}
	return f.current.Load()
}

func (f *File) refresh() error {
	err := f.readNew()
	switch {
	case err == nil:
		f.failure.Store(nil)
	case errors.Is(err, fs.ErrNotExist): // not written yet, or cleared away
		f.failure.Store(new(fmt.Errorf("%w: %w", symbolize.ErrNotFound, err)))
	default:
		f.failure.Store(new(err))
	}
	f.checked.Store(max(int64(time.Since(epoch)), 1))
	return err
}

func (f *File) readNew() error {
	file, info, err := regular.OpenIn(f.root, f.path)
	if err != nil {
		return err
	}
	defer file.Close()
	r := f.current.Load()
	if same, err := r.place.isIn(file, info); err != nil {
		return err
	} else if !same {
		r = f.format.begin() // lookups use the old map until this one is whole
	}
	then := Growing
	if time.Since(info.ModTime()).Abs() >= stillAfter {
		then = Still
	}
	// Stopping at the size seen keeps a fast writer from holding us for ever.
	size := info.Size() - r.place.offset
	r.place.file = info
	err = r.consume(io.NewSectionReader(file, r.place.offset, size), size, then)
	f.current.Store(r)
	return err
}

// Resolve implements [symbolize.Resolver]. Hits refresh as well as misses,
// since a JIT reuses addresses.
func (f *File) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	frames, err := f.fresh().code.Resolve(dst, addr)
	if err != nil {
		if failure := f.failure.Load(); failure != nil {
			return dst, *failure
		}
	}
	return frames, err
}

// Map returns the map, refreshed as for a lookup.
func (f *File) Map() *jit.Map { return f.fresh().code }

// Problems returns the records that were skipped, refreshed as for a lookup.
func (f *File) Problems() []error { return f.fresh().problems.All() }

// Memory is that of the map, without a refresh.
func (f *File) Memory() int64 { return f.current.Load().code.Memory() }
