package pclntab

import (
	"context"
	"errors"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/problems"
	"github.com/symkit/symkit/internal/rangetab"
	"github.com/symkit/symkit/symbolize"
)

// Source is the [symbolize.Frame.Source] of this package's frames.
const Source = "pclntab"

// ErrNoInlining is matched by those of [Table.Problems] that cost some or all
// functions their inlined frames.
var ErrNoInlining = errors.New("inlined Go frames are left out")

// A Table is a [symbolize.Resolver] over the link-time addresses of the Go
// code in one executable or library.
//
// It decodes each function on first need, and is safe for concurrent use.
type Table struct {
	ctx context.Context
	*table
}

// holder lets a batch find the table's account.
type holder = budget.Holder

type table struct {
	holder
	index      once.Cell[index]
	names      once.Cell[nameIndex]
	header     *header
	module     *module // nil if it was not found
	moduleAddr uint64
	problems   problems.List
}

func newTable(h *header, m *module) *Table {
	return &Table{ctx: context.Background(), table: &table{holder: budget.Hold(h.memory.kept.Account), header: h, module: m}}
}

// WithContext implements [symbolize.ContextResolver].
func (t *Table) WithContext(ctx context.Context) symbolize.Resolver {
	return &Table{ctx: ctx, table: t.table}
}

// Resolve implements [symbolize.Resolver]. Code that is not Go's, and the
// padding between functions, gives [symbolize.ErrNotFound].
func (t *Table) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	x := t.index.Peek()
	if x == nil {
		var err error
		if x, err = t.index.GetContext(t.ctx, t.buildIndex); err != nil {
			return dst, err
		}
	}
	place := x.ranges.Find(addr)
	if place == rangetab.None {
		return dst, symbolize.ErrNotFound
	}
	f := x.functions[place].Load()
	if f == nil {
		var err error
		if f, err = t.function(x, place); err != nil {
			return dst, err
		}
	}
	if addr-f.entry >= uint64(f.size) {
		return dst, f.failure
	}
	return f.appendFrames(dst, uint32(addr-f.entry)), nil
}

// Memory implements [symbolize.MemoryReporter].
func (t *Table) Memory() int64 { return t.header.memory.kept.Bytes() }

// function returns the function at a place in the index. Two goroutines may
// both decode it, which costs less than a lock for each would.
func (t *Table) function(x *index, place uint32) (*function, error) {
	slot := &x.functions[place]
	if f := slot.Load(); f != nil {
		return f, nil
	}
	if err := t.ctx.Err(); err != nil {
		return nil, err
	}
	d := newDecoder(t.header)
	defer d.release()
	f, problem, err := d.decode(x, place)
	switch {
	case symbolize.IsPermanent(err):
		f, problem = &function{failure: err}, err
	case err != nil:
		return nil, err
	}
	if slot.CompareAndSwap(nil, f) {
		t.problems.Add(problem)
	}
	return slot.Load(), nil
}

// Problems returns what is wrong with the table as a whole, and then with the
// functions that lookups have needed so far, up to 100 errors in all. Each
// matches [ErrNoInlining], is permanent (see [symbolize.IsPermanent]), or both, unless
// the table cannot be read at the moment.
func (t *Table) Problems() []error {
	if _, err := t.index.GetContext(t.ctx, t.buildIndex); err != nil {
		return []error{err}
	}
	return t.problems.All()
}
