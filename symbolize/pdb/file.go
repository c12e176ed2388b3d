package pdb

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"iter"
	"math"
	"sync"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/problems"
	"github.com/symkit/symkit/internal/rangetab"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
)

// Source is the [symbolize.Frame.Source] of this package's frames.
const Source = "pdb"

// ErrFormat means that a file does not start as a PDB does.
var ErrFormat = errors.New("not a PDB file")

// A File is a [symbolize.Resolver] over addresses relative to the start of the
// image. Use [symbolize.Shift] for others.
//
// It keeps what a lookup has decoded. Where the same is needed again, a lookup
// takes no lock and allocates nothing. All its methods are safe for concurrent use.
type File struct {
	ctx context.Context
	*tables
}

// tables are what a File shares with its copies under other contexts.
type tables struct {
	holder
	streams  []stream
	id       [20]byte
	dbi      dbiHeader
	strings  *section.Cache // the stream /names
	index    once.Cell[index]
	publics  once.Cell[publics]
	types    typeStream
	ids      typeStream
	inlinees sync.Map // names by ID

	memory   meter.Meter
	problems problems.List
}

// holder lets a batch find the file's account.
type holder = budget.Holder

const infoStream, tpiStream, dbiStream, ipiStream = 1, 2, 3, 4

// OpenReader reads the headers of the size bytes in r, which lookups go on
// reading, from several goroutines at once. To open a path, use package objfile.
func OpenReader(r io.ReaderAt, size int64) (*File, error) {
	r = section.Open(r, size)
	f := &File{ctx: context.Background(), tables: &tables{holder: budget.Hold(budget.Of(r))}}
	f.memory.Account = budget.Of(r)
	if err := f.openContainer(r, size); err != nil {
		return nil, err
	}
	if err := f.readInfo(); err != nil {
		return nil, err
	}
	if err := f.readDBIHeader(); err != nil {
		return nil, err
	}
	f.types.Section, f.ids.Section = f.stream("PDB types", tpiStream), f.stream("PDB IDs", ipiStream)
	return f, nil
}

// readInfo reads the identity, and finds the strings among the named streams.
func (f *File) readInfo() error {
	s := f.stream("PDB information", infoStream)
	data, err := f.read(s, 0, s.Size)
	if err != nil {
		return err
	}
	c := cursor.Cursor{Data: data}
	c.Skip(8)
	binary.BigEndian.PutUint32(f.id[16:], c.U32())
	binary.BigEndian.PutUint32(f.id[0:], c.U32())
	binary.BigEndian.PutUint16(f.id[4:], c.U16())
	binary.BigEndian.PutUint16(f.id[6:], c.U16())
	copy(f.id[8:16], c.Bytes(8))
	names, count := c.Bytes(uint64(c.U32())), c.U32()
	c.Skip(4)
	c.Skip(4 * uint64(c.U32())) // the slots in use
	c.Skip(4 * uint64(c.U32())) // the deleted ones
	number := uint32(noStream)
	for ; count > 0 && !c.Short(); count-- {
		name := cursor.Cursor{Data: names}
		name.Skip(uint64(c.U32()))
		if stream := c.U32(); string(name.Bytes(7)) == "/names\x00" {
			number = stream
		}
	}
	if c.Short() {
		return s.Damage(0, "it is cut short")
	}
	c.Skip(4) // the end of the table
	for c.Left() >= 4 {
		if feature := c.Bytes(4); string(feature) == "MINI" {
			f.problems.Add(s.Unsupported(uint64(c.Pos-4), "reading the object files of a /DEBUG:FASTLINK PDB"))
			break
		}
	}
	f.strings = section.NewCache(f.stream("PDB strings", number)).Metered(&f.memory)
	return nil
}

// stringAt returns a string of the stream /names.
func (f *File) stringAt(offset uint32) (string, error) {
	const headerSize = 12
	return f.strings.StringContext(f.ctx, headerSize+uint64(offset))
}

// BuildID returns the GUID and then the age in four bytes, in the order of
// printing. The image of the same build has the same.
func (f *File) BuildID() []byte {
	id := f.id
	return id[:]
}

// Arch returns "i386", "x86_64", "arm", "arm64" or "".
func (f *File) Arch() string {
	return map[uint16]string{0x14c: "i386", 0x1c4: "arm", 0x8664: "x86_64", 0xaa64: "arm64"}[f.dbi.machine]
}

// Stripped reports whether the file is marked as having lost its lines and private symbols.
func (f *File) Stripped() bool { return f.dbi.flags&2 != 0 }

// WithContext implements [symbolize.ContextResolver].
func (f *File) WithContext(ctx context.Context) symbolize.Resolver {
	return &File{ctx: ctx, tables: f.tables}
}

// Resolve implements [symbolize.Resolver].
func (f *File) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	span := rangetab.Everything
	frames, err := f.lookup(dst, addr, &span)
	if err != nil {
		return dst, err
	}
	return frames, nil
}

// ResolveRanges implements [symbolize.RangeResolver].
func (f *File) ResolveRanges(start, end uint64) iter.Seq[symbolize.Range] {
	return func(yield func(symbolize.Range) bool) {
		var scratch []symbolize.Frame
		for addr := start; addr < end; {
			span := rangetab.Everything
			frames, err := f.lookup(scratch[:0], addr, &span)
			r := symbolize.Range{Start: addr, End: min(span.Last, end-1) + 1, Result: symbolize.Result{Err: err}}
			if err == nil {
				r.Frames, scratch = frames, frames
			} else if err == f.ctx.Err() { // the rest would fail alike
				r.End = end
			}
			if err != symbolize.ErrBetweenSymbols && !yield(r) {
				return
			}
			addr = r.End
		}
	}
}

// lookup also lowers span.Last to the last address that has the same answer.
func (f *File) lookup(dst []symbolize.Frame, addr uint64, span *rangetab.Span) ([]symbolize.Frame, error) {
	x, err := f.index.GetContext(f.ctx, f.readIndex)
	if err != nil {
		return nil, err
	}
	linked, ok := x.toLinked.translate(addr, span)
	if !ok {
		return nil, symbolize.ErrBetweenSymbols
	}
	same := rangetab.Span{Last: math.MaxUint32}
	frames, err := f.lookupLinked(dst, x, linked, &same)
	if linked <= math.MaxUint32 {
		span.Last = min(span.Last, addr+same.Last-linked)
	}
	return frames, err
}

// lookupLinked takes an address as the linker gave it, before any reordering.
func (f *File) lookupLinked(dst []symbolize.Frame, x *index, addr uint64, span *rangetab.Span) ([]symbolize.Frame, error) {
	i := x.contributions.Narrow(addr, span)
	if i == rangetab.None {
		return nil, symbolize.ErrBetweenSymbols
	}
	m, err := f.module(x, int(x.owners[i]))
	if err != nil {
		return nil, err
	}
	outer := symbolize.Frame{Source: Source}
	if i := m.code.Narrow(addr, span); i != rangetab.None {
		p := &m.procedures[i]
		fn, err := p.decoded.GetContext(f.ctx, func(fn *function) error { return f.readFunction(x, m, p, fn) })
		if err != nil {
			return nil, err
		}
		outer.Function, outer.Entry = fn.name, p.entry
		dst = fn.appendInlined(dst, addr, x.finalAddr(p.entry), span)
	} else if outer.Function, outer.Entry, err = f.publicAt(x, addr, span); err != nil {
		return nil, err
	}
	outer.Entry = x.finalAddr(outer.Entry)
	if i := m.lined.Narrow(addr, span); i != rangetab.None {
		t := &m.lineTables[i]
		rows, err := t.decoded.GetContext(f.ctx, func(r *rows) error { return f.tolerate(f.readLines(m, t, r)) })
		if err != nil {
			return nil, err
		}
		rows.place(&outer, addr, span)
	}
	return append(dst, outer), nil
}

// tolerate notes a fault of the input that costs only a part of an answer. It
// returns an error that another try might not meet.
func (f *File) tolerate(err error) error {
	if err != nil && symbolize.IsPermanent(err) && !errors.Is(err, symbolize.ErrBudget) {
		f.problems.Add(err)
		return nil
	}
	return err
}

// Memory implements [symbolize.MemoryReporter].
func (f *File) Memory() int64 { return int64(meter.Of[tables]()) + f.memory.Bytes() }

// Problems implements [symbolize.ProblemReporter].
func (f *File) Problems() []error { return f.problems.All() }
