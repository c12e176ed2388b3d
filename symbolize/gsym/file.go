package gsym

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"sync/atomic"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
)

// Source is the [symbolize.Frame.Source] of this package's frames.
const Source = "gsym"

var (
	// ErrFormat means that a file does not start as GSYM files do.
	ErrFormat = errors.New("not a GSYM file")
	// ErrVersion means that a file is of a version other than 1.
	ErrVersion = errors.New("unknown GSYM version")
)

// A File is a [symbolize.Resolver] over the addresses that were indexed, which
// for an executable or library are link-time addresses.
//
// It reads what a lookup needs and keeps it. Where the same is needed again, a
// lookup takes no lock and allocates nothing. All its methods are safe for
// concurrent use.
type File struct {
	ctx context.Context
	*file
}

// file is what the copies of a File share.
type file struct {
	holder
	header
	remote    *section.Remote   // nil for memory or a file on disk
	landmarks section.Landmarks // the first start of each page, or nil

	data    *section.Section
	strings *section.Cache
	pages   once.Cell[[]once.Cell[page]]
	files   once.Cell[fileTable]

	memory meter.Meter
	closed atomic.Bool
	owned  io.Closer
}

// holder lets a batch find the file's account.
type holder = budget.Holder

// Open opens the file at path. It reads only the header. Its errors are of
// type [*fs.PathError].
func Open(path string) (*File, error) {
	r, info, err := regular.Open(path)
	if err != nil {
		return nil, err
	}
	f, err := OpenReader(r, info.Size())
	if err != nil {
		r.Close()
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	f.owned = r
	return f, nil
}

// OpenBytes opens a file that is in memory, and must not change while in use.
func OpenBytes(data []byte) (*File, error) {
	return OpenReader(bytes.NewReader(data), int64(len(data)))
}

// OpenReader opens the file of size bytes in r, which lookups go on reading,
// from several goroutines at once. They read a few kilobytes at a time, so r may
// turn each read into a request to object storage, and a batch then takes a few
// round trips. A read that fails is tried again by the next lookup that needs it.
func OpenReader(r io.ReaderAt, size int64) (*File, error) {
	r = section.Open(r, size)
	f := &File{context.Background(), &file{holder: budget.Hold(budget.Of(r))}}
	landmarks := section.LandmarksOf(r)
	if !section.IsLocal(r) {
		f.remote = section.NewRemote(r, size)
		r = f.remote
	}
	f.data = section.New("GSYM file", io.NewSectionReader(r, 0, size))
	f.memory.Account = budget.Of(r)
	if err := f.header.read(f.data); err != nil {
		return nil, err
	}
	if len(landmarks) == f.pageCount() {
		f.landmarks = landmarks
	}
	strings := io.NewSectionReader(r, int64(f.stringsAt), int64(f.stringsSize))
	f.strings = section.NewCache(section.New("GSYM string table", strings)).Metered(&f.memory)
	return f, nil
}

// BuildID returns the ID of the build that was indexed, cut to the 20 bytes that
// GSYM has room for, or nil.
func (f *File) BuildID() []byte { return bytes.Clone(f.id) }

// Resolve implements [symbolize.Resolver].
func (f *File) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	frames := dst
	fn, _, err := f.locate(addr)
	if err == nil {
		frames, _, err = f.appendFrames(dst, fn, addr)
	}
	if f.closed.Load() {
		err = fs.ErrClosed
	}
	if err != nil {
		return dst, err
	}
	return frames, nil
}

// ResolveRanges implements [symbolize.RangeResolver].
func (f *File) ResolveRanges(start, end uint64) iter.Seq[symbolize.Range] {
	return func(yield func(symbolize.Range) bool) {
		var frames []symbolize.Frame
		for addr := start; addr < end; {
			r := symbolize.Range{Start: addr}
			fn, last, err := f.locate(addr)
			if err == nil {
				var same uint64
				frames, same, err = f.appendFrames(frames[:0], fn, addr)
				last = min(last, same)
			}
			if f.closed.Load() {
				last, err = end-1, fs.ErrClosed
			} else if err != nil && err == f.ctx.Err() {
				last = end - 1
			}
			addr = min(last, end-1) + 1
			if r.End, r.Err = addr, err; err == nil {
				r.Frames = frames
			}
			if err != symbolize.ErrBetweenSymbols && !yield(r) {
				return
			}
		}
	}
}

// Memory implements [symbolize.MemoryReporter]. It leaves out the bytes given
// to [OpenBytes].
func (f *File) Memory() int64 { return int64(meter.Of[file]()) + f.memory.Bytes() }

// bytes reads a part of the file into new memory.
func (f *File) bytes(offset, size uint64) ([]byte, error) {
	w := section.Window{Context: f.ctx}
	return w.Read(f.data, offset, size, size)
}

// checkRoom fails once the budget is gone. Records can share their bytes, so a
// small file could otherwise take any amount of memory.
func (f *File) checkRoom(offset uint64) error {
	return section.Exceeded(f.data.Name, offset, f.data.Account.Spend(0))
}

// Close closes the file that [Open] opened. It may run beside lookups, and later
// ones fail with [fs.ErrClosed]. Frames that were returned stay valid.
func (f *File) Close() error {
	if f.closed.Swap(true) || f.owned == nil {
		return nil
	}
	return f.owned.Close()
}
