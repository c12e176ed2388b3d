// Package breakpad reads Breakpad's .sym files, the text that dump_syms writes:
// functions, lines and inlined calls, but not the rules for unwinding.
//
// [OpenReader] reads one file. To use such files in packages objfile, store and
// proc, pass [Format] to objfile.Formats. [Dir] finds them in a symbol store.
//
// # Addresses and names
//
// Addresses count from the module's load address. Names are as the file has
// them, which is demangled. Of functions that the linker folded, the file names
// only one. There are no columns and no start lines, and the old layout of INLINE
// records does not say in which file a FUNC makes its calls.
//
// Of records that overlap, the one that starts lowest is used, and of those the
// first in the file. A PUBLIC record has no size. As in Breakpad, it reaches to
// the next FUNC or PUBLIC, so it also covers any code there that the file leaves
// out. One that lies in a FUNC is not used. The last ends with its 4 KiB page,
// since the file does not say where the module ends.
//
// # Damage and limits
//
// A bad line is skipped and listed by [File.Problems]. Where that alone could
// give a wrong name, more is lost: a bad INLINE record spoils its function, and
// a PUBLIC that may have ended at a bad record covers only its own address.
//
// A last line with no line break is bad, since the file may have been cut there.
// So are a line over 16 MiB and a call nested over 1,024 deep. What follows a
// second MODULE record, or a long run of zero bytes, is not read.
//
// Text may have CRLF, blank lines and a byte order mark. A file in UTF-16 is
// converted and held in memory, and offsets in errors count in the result.
package breakpad

import (
	"cmp"
	"context"
	"io"
	"iter"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/symkit/symkit/symbolize"
)

// Source is the [symbolize.Frame.Source] of this package's frames.
const Source = "breakpad"

// A File is a [symbolize.Resolver] over addresses relative to the module.
//
// The first lookup passes over the file once, to note where each function and
// name is. Those are decoded when first needed, and kept. Where the same is
// needed again, a lookup takes no lock and allocates nothing. All methods are
// safe for concurrent use.
type File struct {
	ctx context.Context
	*shared
}

// shared is what a File has in common with its copies under other contexts.
type shared struct {
	r      io.ReaderAt
	size   int64
	header header

	index   atomic.Pointer[index]
	indexer indexer // guarded by the lock that builds index
	locks   [16]chan struct{}
	memory  atomic.Int64

	problemsMu sync.Mutex
	problems   []symbolize.DamageError
}

// OpenReader opens the file of size bytes in r. It reads only the header, and
// fails with [ErrFormat] if there is none. Lookups go on reading r, from several
// goroutines at once. A read that fails is tried again by the next that needs it.
func OpenReader(r io.ReaderAt, size int64) (*File, error) {
	h, err := readHeader(r, size)
	if err != nil {
		return nil, err
	}
	s := &shared{r: r, size: size, header: h}
	for i := range s.locks {
		s.locks[i] = make(chan struct{}, 1)
	}
	return &File{ctx: context.Background(), shared: s}, nil
}

// Module returns what the file says about the build that it describes.
func (f *File) Module() Module { return f.header.module }

// WithContext implements [symbolize.ContextResolver].
func (f *File) WithContext(ctx context.Context) symbolize.Resolver {
	return &File{ctx: ctx, shared: f.shared}
}

// Resolve implements [symbolize.Resolver].
func (f *File) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	frames, _, err := f.lookup(dst, addr)
	if err != nil {
		return dst, err
	}
	return frames, nil
}

// ResolveRanges implements [symbolize.RangeResolver].
func (f *File) ResolveRanges(start, end uint64) iter.Seq[symbolize.Range] {
	return func(yield func(symbolize.Range) bool) {
		var buffer []symbolize.Frame
		for addr := start; addr < end; {
			frames, until, err := f.lookup(buffer[:0], addr)
			r := symbolize.Range{Start: addr, End: min(until, end), Result: symbolize.Result{Err: err}}
			switch err {
			case nil:
				r.Frames, buffer = frames, frames
			case f.ctx.Err():
				r.End = end
			}
			if err != symbolize.ErrBetweenSymbols && !yield(r) {
				return
			}
			addr = r.End
		}
	}
}

// lookup also returns the address up to which the frames or the error hold.
func (f *File) lookup(dst []symbolize.Frame, addr uint64) (frames []symbolize.Frame, until uint64, err error) {
	x, err := once(f, &f.index, 0, f.buildIndex)
	if err != nil {
		return nil, math.MaxUint64, err
	}
	symbols := &x.functions
	i, until := symbols.find(addr)
	if i == none {
		nextFunction := until
		symbols = &x.publics
		i, until = symbols.find(addr)
		until = min(until, nextFunction)
	}
	if i == none {
		return nil, until, symbolize.ErrBetweenSymbols
	}
	fn, err := symbols.get(f, i, (*File).decodeFunction)
	if err != nil {
		return nil, until, err
	}
	if fn.damage != nil {
		return nil, until, fn.damage
	}
	frames, same, err := f.appendFrames(dst, fn, addr)
	if err != nil {
		return nil, until, err
	}
	return frames, min(until, same), nil
}

// once returns the value in cell, which it builds unless an earlier call has.
// The key picks a lock, so that different cells seldom wait for each other.
func once[T any](f *File, cell *atomic.Pointer[T], key int, build func() (*T, error)) (*T, error) {
	if value := cell.Load(); value != nil {
		return value, nil
	}
	lock := f.locks[key%len(f.locks)]
	select {
	case lock <- struct{}{}:
		defer func() { <-lock }()
	case <-f.ctx.Done():
		return nil, f.ctx.Err()
	}
	if value := cell.Load(); value != nil {
		return value, nil
	}
	value, err := build()
	if err != nil {
		return nil, err
	}
	cell.Store(value)
	return value, nil
}

// Memory implements [symbolize.MemoryReporter].
func (f *File) Memory() int64 {
	const channelSize = 112
	return sizeOf[shared](1) + int64(len(f.locks))*channelSize + f.header.memory() + f.memory.Load()
}

// Problems implements [symbolize.ProblemReporter]. It returns the first 100 bad
// lines that lookups have met, in the file's order, each as a
// [*symbolize.DamageError] with the offset of the line.
func (f *File) Problems() []error {
	f.problemsMu.Lock()
	defer f.problemsMu.Unlock()
	var all []error
	for _, problem := range f.problems {
		all = append(all, &problem)
	}
	return all
}

// maxProblems is needed because bad input can have one on every line.
const maxProblems = 100

// report notes a bad line. A line can be met twice, and is listed once.
func (f *File) report(offset int64, cause string) {
	f.problemsMu.Lock()
	defer f.problemsMu.Unlock()
	if len(f.problems) == maxProblems {
		return
	}
	i, known := slices.BinarySearchFunc(f.problems, uint64(offset), func(p symbolize.DamageError, offset uint64) int {
		return cmp.Compare(p.Offset, offset)
	})
	if !known {
		f.problems = slices.Insert(f.problems, i, *damage(offset, cause))
		f.memory.Add(sizeOf[symbolize.DamageError](1) + int64(len(cause)))
	}
}

func damage(offset int64, cause string) *symbolize.DamageError {
	return &symbolize.DamageError{Section: "Breakpad file", Offset: uint64(offset), Cause: cause}
}
