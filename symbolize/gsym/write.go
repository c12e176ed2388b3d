package gsym

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"

	"github.com/symkit/symkit/internal/atomicfile"
	"github.com/symkit/symkit/symbolize"
)

// An Option changes how a file is written.
type Option func(*config)

type config struct {
	id       []byte
	progress func(functions int)
}

// BuildID sets the ID to store, of which GSYM keeps the first 20 bytes. The
// default is what the resolver's method BuildID returns, if it has one.
func BuildID(id []byte) Option {
	return func(c *config) { c.id = id }
}

// Progress has report called now and then with the number of functions so far.
// The calls come from several goroutines, but never overlap.
func Progress(report func(functions int)) Option {
	return func(c *config) { c.progress = report }
}

// A Summary describes a file that was written.
type Summary struct {
	Functions int     // counting each contiguous part of one
	Size      int64   // in bytes
	Problems  []error // the first 100 faults in the input, for which addresses, names or lines were left out
}

// Write indexes all that r knows, using all cores, and writes the file to w.
// The bytes depend on nothing but r's answers and the build ID.
//
// Addresses for which r reports damage are left out, and the summary says why.
// Any other error ends the work before anything is written: one that matches
// [errors.ErrUnsupported] if r is no [symbolize.RangeResolver], and one that
// matches [symbolize.ErrBudget] if the index would exceed the budget of r's file.
func Write(ctx context.Context, w io.Writer, r symbolize.Resolver, opts ...Option) (Summary, error) {
	x, err := buildIndex(ctx, r, opts)
	if err != nil {
		return Summary{}, err
	}
	defer x.release()
	return x.writeTo(writerUnder{ctx, w})
}

// WriteFile is like [Write], and replaces the file at path in one step. Whenever
// the process is killed, path holds either the old file or the whole new one.
func WriteFile(ctx context.Context, path string, r symbolize.Resolver, opts ...Option) (Summary, error) {
	x, err := buildIndex(ctx, r, opts)
	if err != nil {
		return Summary{}, err
	}
	defer x.release()
	var summary Summary
	err = atomicfile.Write(path, func(w io.Writer) (err error) {
		summary, err = x.writeTo(writerUnder{ctx, w})
		return err
	})
	if err != nil {
		return Summary{}, err
	}
	return summary, nil
}

var errTooLarge = errors.New("the index exceeds the 4 GiB that a GSYM file can hold")

func (x *index) header() header {
	h := header{id: x.id, startSize: 1, count: uint32(x.functions)}
	if len(x.batches) > 0 {
		h.base = x.batches[0].starts[0]
		starts := x.batches[len(x.batches)-1].starts
		for h.startSize < 8 && (starts[len(starts)-1]-h.base)>>(8*h.startSize) != 0 {
			h.startSize *= 2
		}
	}
	return h
}

func (x *index) writeTo(w io.Writer) (Summary, error) {
	h := x.header()
	stringsAt := h.filesAt() + 4 + uint64(len(x.pool.files))
	recordsAt := alignUp(stringsAt+x.pool.size, 4)
	size := recordsAt
	for _, b := range x.batches {
		size += uint64(len(b.records))
	}
	if size > math.MaxUint32 {
		return Summary{}, errTooLarge
	}
	h.stringsAt, h.stringsSize = uint32(stringsAt), uint32(x.pool.size)

	tables := h.append(make([]byte, 0, h.filesAt()+8))
	for _, b := range x.batches {
		for _, start := range b.starts {
			tables = binary.LittleEndian.AppendUint64(tables, start-h.base)[:len(tables)+int(h.startSize)]
		}
	}
	tables = appendPadding(tables)
	at := uint32(recordsAt)
	for _, b := range x.batches {
		for _, offset := range b.offsets {
			tables = appendU32(tables, at+offset)
		}
		at += uint32(len(b.records))
	}

	out := bufio.NewWriterSize(w, 256<<10) // which keeps the first error for Flush
	out.Write(appendU32(tables, uint32(len(x.pool.files)/fileEntrySize)))
	out.Write(x.pool.files)
	for _, text := range x.pool.strings {
		out.WriteString(text)
		out.WriteByte(0)
	}
	out.Write(make([]byte, recordsAt-stringsAt-x.pool.size))
	for _, b := range x.batches {
		out.Write(b.records)
	}
	if err := out.Flush(); err != nil {
		return Summary{}, err
	}
	return Summary{Functions: x.functions, Size: int64(size), Problems: x.problems.All()}, nil
}

func appendPadding(out []byte) []byte { return append(out, make([]byte, -len(out)&3)...) }

// A writerUnder writes until its context ends.
type writerUnder struct {
	ctx context.Context
	w   io.Writer
}

func (u writerUnder) Write(p []byte) (int, error) {
	if err := u.ctx.Err(); err != nil {
		return 0, err
	}
	return u.w.Write(p)
}
