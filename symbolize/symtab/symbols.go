package symtab

import (
	"cmp"
	"context"
	"io"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/radix"
	"github.com/symkit/symkit/internal/rangetab"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
)

// symbols is the loaded form of a table.
type symbols struct {
	records []record // by address, once loaded
	strings []stringTable
	memory  meter.Meter
	// These lead to records. DWARF asks only for the symbols at an entry, which needs neither.
	code, data once.Cell[rangetab.Table]
	crowds     sync.Map // the ranked places of many aliases, by the first
	// complete means that every function has a symbol, so a sizeless one ends
	// where the next begins.
	complete bool
}

type stringTable struct {
	*section.Cache
	versions  *versions // nil unless names may end in "@version"
	unordered bool      // whether another table of the file may list the same symbols in another order
}

type record struct {
	addr    uint64
	size    uint64 // if sizeless, the most that it can be
	name    uint32
	strings uint16
	kind    Kind
	flaws   flaws
}

// flaws count against an alias, the higher bits more.
type flaws uint8

const (
	weak flaws = 1 << iota
	oldVersion
	local
	indirect
	typedAsData // though it lies among code
	untyped
	sizeless
)

func (s *symbols) load(ctx context.Context, loads []func(context.Context, *symbols) error) error {
	for _, load := range loads {
		if err := load(ctx, s); err != nil {
			return err
		}
	}
	addrs := make([]uint64, len(s.records))
	for i := range s.records {
		addrs[i] = s.records[i].addr
	}
	sorted := make([]record, len(addrs))
	for i, place := range radix.Order(addrs) {
		sorted[i] = s.records[place]
	}
	s.records = sorted
	s.memory.Add(meter.Slice(s.records))
	return nil
}

func (s *symbols) addList(list []Symbol) {
	var names strings.Builder
	for _, symbol := range list {
		r := record{addr: symbol.Addr, size: symbol.Size, name: uint32(names.Len()), kind: symbol.Kind}
		if r.size == 0 {
			r.size, r.flaws = 1, sizeless
		}
		if r.kind == IFunc {
			r.flaws |= indirect
		}
		s.records = append(s.records, r)
		names.WriteString(symbol.Name)
		names.WriteByte(0)
	}
	text := io.NewSectionReader(strings.NewReader(names.String()), 0, int64(names.Len()))
	s.strings = []stringTable{{Cache: section.NewCache(section.New("symbol names", text))}}
}

func (s *symbols) copyTo(_ context.Context, to *symbols) error {
	for _, r := range s.records {
		r.strings += uint16(len(to.strings))
		to.records = append(to.records, r)
	}
	for _, table := range s.strings {
		to.memory.Add(int(table.Size), meter.Slice(s.records)) // which the table keeps as given
		to.strings = append(to.strings, stringTable{Cache: section.NewCache(table.Section).Metered(&to.memory)})
	}
	return nil
}

func (s *symbols) at(ctx context.Context, place uint32) (Symbol, error) {
	if place == rangetab.None {
		return Symbol{}, symbolize.ErrBetweenSymbols
	}
	r := &s.records[place]
	name, _, err := s.name(ctx, r)
	if err != nil {
		return Symbol{}, err
	}
	symbol := Symbol{Name: name, Addr: r.addr, Kind: r.kind}
	if r.flaws&sizeless == 0 {
		symbol.Size = r.size
	}
	return symbol, nil
}

// name also returns the flaws of r, of which the version may be in the name.
func (s *symbols) name(ctx context.Context, r *record) (string, flaws, error) {
	table := &s.strings[r.strings]
	name, err := table.StringContext(ctx, uint64(r.name))
	if table.versions == nil {
		return name, r.flaws, err
	}
	name, flaws := table.versions.cut(name, r.flaws)
	return name, flaws, err
}

// A nameReader reads many names, within the budget: symbols could all point
// into one huge string. A damaged name reads as "", and fails only the
// lookups that would return it.
type nameReader struct {
	*symbols
	ctx  context.Context
	left int64 // of the work that it may do
	err  error
}

func (s *symbols) nameReader(ctx context.Context) *nameReader {
	return &nameReader{symbols: s, ctx: ctx, left: s.memory.Account.WorkLimit() / 4}
}

func (n *nameReader) read(r *record) (string, flaws) {
	if n.err != nil {
		return "", r.flaws
	}
	name, flaws, err := n.name(n.ctx, r)
	n.left -= int64(len(name) / 16)
	if symbolize.IsPermanent(err) {
		n.left -= 64 // for the making of its message
	} else if err != nil {
		n.err = err
	}
	if n.left < 0 {
		n.err = section.Exceeded(n.strings[r.strings].Name, uint64(r.name), n.memory.Account.OutOfWork())
	}
	return name, flaws
}

// An openRange is the most that a sizeless function can cover.
type openRange struct {
	start, end uint64
	rank       uint32
}

// table returns the ranges of code or of data.
func (s *symbols) table(ctx context.Context, ofData bool) (*rangetab.Table, error) {
	cell := &s.code
	if ofData {
		cell = &s.data
	}
	if table := cell.Peek(); table != nil {
		return table, nil
	}
	return cell.GetContext(ctx, func(table *rangetab.Table) error {
		var ranges rangetab.Builder
		ranges.Grow(len(s.records))
		aliases := aliasRanker{names: s.nameReader(ctx)}
		byRank := make([]uint32, 0, len(s.records))
		var sizedEnd, functionEnd uint64 // of all so far, and of those not typed as data
		labels := labelFinder{names: aliases.names}
		var open []openRange // of sizeless functions, until the next symbol ends them
		endOpen := func(next uint64) {
			for _, o := range open {
				ranges.Add(o.start, min(o.end, next), o.rank)
			}
			open = open[:0]
		}
		for first := 0; first < len(s.records); first += len(aliases.places) {
			aliases.rank(first)
			addr := s.records[first].addr
			var started bool
			for i, place := range aliases.places {
				r := &s.records[place]
				if !ofData && labels.isLabel(r) {
					continue
				}
				if !started {
					started = true
					endOpen(addr)
					labels.startAt(first, len(aliases.places))
				}
				// Of equal ranges the smaller value wins, so that is the rank for now.
				reach, rank := addr+min(r.size, math.MaxUint64-addr), uint32(first+i)
				switch {
				case ofData != (r.kind == Data):
					continue
				case r.flaws&typedAsData != 0 && addr < functionEnd: // a function's own table
					continue
				case r.flaws&sizeless == 0:
					sizedEnd = max(sizedEnd, reach)
					if r.flaws&typedAsData == 0 {
						functionEnd = max(functionEnd, reach)
					}
				case ofData && i == 0:
					reach = addr + 1
				case ofData || addr < sizedEnd:
					continue
				case s.complete:
					open = append(open, openRange{start: addr, end: reach, rank: rank})
					continue
				default:
					reach = min(reach, addr+1)
				}
				ranges.Add(addr, reach, rank)
			}
			byRank = append(byRank, aliases.places...)
		}
		endOpen(math.MaxUint64)
		segments := slices.Clone(ranges.Flatten(rangetab.Innermost))
		for i := range segments {
			if segments[i].Value != rangetab.None {
				segments[i].Value = byRank[segments[i].Value]
			}
		}
		if aliases.names.err == nil {
			*table = rangetab.NewTable(segments)
			s.memory.Add(table.Memory())
		}
		return aliases.names.err
	})
}

// An aliasRanker orders the symbols of one address by the rules in the package's doc.
type aliasRanker struct {
	names  *nameReader
	places []uint32  // of the latest aliases, the preferred one first
	single [1]uint32 // which spares most addresses an allocation
	ranked []rankedAlias
}

type rankedAlias struct {
	rank  uint64
	place uint32
	name  string // if it is to break a tie
}

// rank sets places to the records from first on that have its address.
func (a *aliasRanker) rank(first int) {
	const crowd = 16 // which many functions may ask for, so they are ranked once
	s, end := a.names.symbols, first+1
	for end < len(s.records) && end-first < crowd && s.records[end].addr == s.records[first].addr {
		end++
	}
	if end == first+1 {
		a.single[0] = uint32(first)
		a.places = a.single[:]
		return
	}
	if end-first == crowd {
		if known, ok := s.crowds.Load(first); ok {
			a.places = known.([]uint32)
			return
		}
	}
	a.ranked = a.ranked[:0]
	for i := first; i < len(s.records) && s.records[i].addr == s.records[first].addr; i++ {
		name, flaws := a.names.read(&s.records[i])
		underscores := min(len(name)-len(strings.TrimLeft(name, "_")), math.MaxUint8)
		rank := uint64(flaws&^weak)<<48 | uint64(underscores)<<40 | uint64(flaws&weak)<<32 | uint64(uint32(len(name)-1))
		if !s.strings[s.records[i].strings].unordered || flaws&local != 0 {
			name = ""
		}
		a.ranked = append(a.ranked, rankedAlias{rank: rank, place: uint32(i), name: name[:min(len(name), 1<<10)]})
	}
	slices.SortStableFunc(a.ranked, func(x, y rankedAlias) int {
		return cmp.Or(cmp.Compare(x.rank, y.rank), strings.Compare(x.name, y.name))
	})
	a.places = make([]uint32, len(a.ranked))
	for i, alias := range a.ranked {
		a.places[i] = alias.place
	}
	if len(a.places) >= crowd && a.names.err == nil {
		s.crowds.Store(first, a.places)
		s.memory.Add(meter.Slice(a.places))
	}
}
