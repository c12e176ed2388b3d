// Package bounds makes frames for code that has no names, from tables that say
// only where each function starts and ends.
package bounds

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"slices"
	"sync/atomic"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/problems"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
)

// A Part is the code from Start up to End, of the function that starts at Entry.
type Part struct{ Start, End, Entry uint64 }

// A Table lists parts in order of their starts. It is safe for concurrent use.
type Table interface {
	Len() int
	// Start takes no lock and allocates nothing, once it has been asked about i.
	Start(ctx context.Context, i int) (uint64, error)
	Part(ctx context.Context, i int) (Part, error)
	Memory() int64
}

// A List is a [Table] in memory.
type List []Part

// Sorted puts parts in order. Of those with one start, the longest is found.
func Sorted(parts []Part) List {
	slices.SortFunc(parts, func(a, b Part) int { return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.End, b.End)) })
	return parts
}

func (l List) Len() int                                       { return len(l) }
func (l List) Start(_ context.Context, i int) (uint64, error) { return l[i].Start, nil }
func (l List) Part(_ context.Context, i int) (Part, error)    { return l[i], nil }
func (l List) Memory() int64                                  { return int64(meter.Slice(l)) }

// A Resolver names each function "module+0xENTRY". A part ends where the next
// one starts, if not before.
type Resolver struct {
	ctx context.Context
	*state
}

type state struct {
	module    string
	table     Table
	functions []atomic.Pointer[function] // by place in the table
	memory    meter.Meter
	problems  problems.List
}

type function struct {
	Part
	name   string
	damage error
}

const tableName = "function bounds"

// New returns [symbolize.ErrStripped] for an empty table.
func New(module string, table Table, account *budget.Account) (*Resolver, error) {
	if table.Len() == 0 {
		return nil, symbolize.ErrStripped
	}
	if err := account.Fits(8 * int64(table.Len())); err != nil {
		return nil, section.Exceeded(tableName, 0, err)
	}
	s := &state{module: module, table: table, functions: make([]atomic.Pointer[function], table.Len())}
	s.memory.Account = account
	s.memory.Add(meter.Slice(s.functions))
	return &Resolver{ctx: context.Background(), state: s}, nil
}

// Resolve implements [symbolize.Resolver].
func (r *Resolver) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	f, _, err := r.find(addr)
	if err != nil {
		return dst, err
	}
	return append(dst, f.frame()), nil
}

func (f *function) frame() symbolize.Frame {
	return symbolize.Frame{Function: f.name, Entry: f.Entry, Source: symbolize.BoundsSource}
}

// find also returns an address up to which the answer stays the same. The search
// is written out because it can fail, and to make that hold in an unsorted table too.
func (r *Resolver) find(addr uint64) (f *function, end uint64, err error) {
	low, high := 0, len(r.functions)
	end = math.MaxUint64
	for low < high {
		middle := int(uint(low+high) / 2)
		start, err := r.table.Start(r.ctx, middle)
		switch {
		case err != nil:
			return nil, end, err
		case start <= addr:
			low = middle + 1
		default:
			high, end = middle, min(end, start)
		}
	}
	if low == 0 {
		return nil, end, symbolize.ErrNotFound
	}
	f, err = r.function(low - 1)
	switch {
	case err != nil:
		return nil, end, err
	case f.damage != nil:
		return nil, end, f.damage
	case addr >= f.End:
		return nil, end, symbolize.ErrNotFound
	}
	return f, min(end, f.End), nil
}

// function lets two goroutines both read a part, which costs less than a lock for each.
func (r *Resolver) function(i int) (*function, error) {
	slot := &r.functions[i]
	if f := slot.Load(); f != nil {
		return f, nil
	}
	const work = 100 // two small reads
	if err := r.memory.Account.Spend(work); err != nil {
		return nil, section.Exceeded(tableName, 0, err)
	}
	part, err := r.table.Part(r.ctx, i)
	if err != nil && !symbolize.IsPermanent(err) {
		r.memory.Account.Refund(work)
		return nil, err
	}
	f := &function{Part: part, name: fmt.Sprintf("%s+%#x", r.module, part.Entry), damage: err}
	if slot.CompareAndSwap(nil, f) {
		r.memory.Add(meter.Of[function](), len(f.name))
		r.problems.Add(err)
	}
	return slot.Load(), nil
}

// ResolveRanges implements [symbolize.RangeResolver].
func (r *Resolver) ResolveRanges(start, end uint64) iter.Seq[symbolize.Range] {
	return func(yield func(symbolize.Range) bool) {
		var frames []symbolize.Frame
		for addr := start; addr < end; {
			f, next, err := r.find(addr)
			found := symbolize.Range{Start: addr, End: min(next, end), Result: symbolize.Result{Err: err}}
			if err == nil {
				frames = append(frames[:0], f.frame())
				found.Frames = frames
			}
			if err != symbolize.ErrNotFound && !yield(found) {
				return
			}
			addr = next
		}
	}
}

// WithContext implements [symbolize.ContextResolver].
func (r *Resolver) WithContext(ctx context.Context) symbolize.Resolver {
	return &Resolver{ctx: ctx, state: r.state}
}

// Memory implements [symbolize.MemoryReporter].
func (r *Resolver) Memory() int64 { return r.memory.Bytes() + r.table.Memory() }

// Problems implements [symbolize.ProblemReporter].
func (r *Resolver) Problems() []error { return r.problems.All() }
