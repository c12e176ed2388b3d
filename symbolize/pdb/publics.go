package pdb

import (
	"cmp"
	"slices"
	"sort"
	"strings"

	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/rangetab"
	"github.com/symkit/symkit/symbolize"
)

// A public is a symbol that the linker saw. It has no size.
type public struct {
	addr uint64
	name string
}

// publics are those in code, one for each address, in rising order.
type publics []public

// publicAt takes a span that is cut to the contribution and to the gap between
// procedures, and accepts only a public within it.
func (f *File) publicAt(x *index, addr uint64, span *rangetab.Span) (name string, start uint64, err error) {
	table, err := f.publics.GetContext(f.ctx, func(all *publics) error { return f.readPublics(x, all) })
	if err != nil {
		return "", 0, err
	}
	all := *table
	next := sort.Search(len(all), func(i int) bool { return all[i].addr > addr })
	if next < len(all) {
		span.Last = min(span.Last, all[next].addr-1)
	}
	const stringLiteral = "??_C@"
	if next == 0 || all[next-1].addr < span.First || strings.HasPrefix(all[next-1].name, stringLiteral) {
		return "", 0, symbolize.ErrBetweenSymbols
	}
	return all[next-1].name, all[next-1].addr, nil
}

func (f *File) readPublics(x *index, result *publics) error {
	s := f.stream("PDB symbols", uint32(f.dbi.symbolStream))
	data, err := f.read(s, 0, s.Size)
	if err != nil {
		return err
	}
	var all publics
	for c := (cursor.Cursor{Data: data}); c.Left() > 0; {
		at := uint64(c.Pos)
		kind, r := nextRecord(&c)
		if kind == symPublic {
			r.Skip(4) // the flags, which do not mark every function
			if addr, isCode := x.addr(r.U32(), r.U16()); isCode {
				all = append(all, public{addr, string(r.CString())})
			}
		}
		if r.Short() { // and a neighbour would stand in for each that is lost
			return s.Damage(at, "a symbol is cut short")
		}
	}
	slices.SortFunc(all, func(a, b public) int {
		if a.addr != b.addr {
			return cmp.Compare(a.addr, b.addr)
		}
		return strings.Compare(a.name, b.name)
	})
	*result = slices.CompactFunc(all, func(a, b public) bool { return a.addr == b.addr })
	size := meter.Slice(all)
	for _, p := range *result {
		size += len(p.name)
	}
	f.memory.Add(size)
	return nil
}
