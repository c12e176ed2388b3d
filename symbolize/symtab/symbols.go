package symtab

import (
	"cmp"
	"context"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/radix"
	"github.com/symkit/symkit/internal/rangetab"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
)

// symbols is the loaded form of a table.
type symbols struct {
	records []record // by address once indexed, and the preferred alias first
	strings []stringTable
	memory  meter.Meter
	code    rangetab.Table            // to records
	data    once.Cell[rangetab.Table] // likewise, and seldom needed
	// complete means that every function has a symbol, so a sizeless one ends
	// where the next begins.
	complete bool
}

type stringTable struct {
	*section.Cache
	versioned bool // whether names may end in "@version"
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
	untyped
	sizeless
)

func (s *symbols) load(ctx context.Context, loads []func(context.Context, *symbols) error) error {
	for _, load := range loads {
		if err := load(ctx, s); err != nil {
			return err
		}
	}
	if err := s.index(ctx); err != nil {
		return err
	}
	s.memory.Add(meter.Slice(s.records), s.code.Memory())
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
	const maxVersion = 256 // a name can be huge, and each lookup comes here
	tail := max(len(name)-maxVersion, 0)
	if at := tail + strings.IndexByte(name[tail:], '@'); at > tail && table.versioned {
		version, isDefault := strings.CutPrefix(name[at+1:], "@")
		switch {
		case strings.ContainsAny(version, "/@"): // a module path of Go's, say
		case isDefault:
			return name[:at], r.flaws, nil
		default:
			return name[:at], r.flaws | oldVersion, nil
		}
	}
	return name, r.flaws, err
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

func (s *symbols) index(ctx context.Context) error {
	addrs := make([]uint64, len(s.records))
	functions := 0
	for i := range s.records {
		if addrs[i] = s.records[i].addr; s.records[i].kind != Data {
			functions++
		}
	}
	sorted := make([]record, len(addrs))
	for i, place := range radix.Order(addrs) {
		sorted[i] = s.records[place]
	}
	s.records = sorted

	var code rangetab.Builder
	code.Grow(functions)
	aliases := aliasSorter{names: s.nameReader(ctx)}
	var sizedEnd uint64 // of all the code so far
	for first, end := 0, 0; first < len(sorted); first = end {
		addr, next := sorted[first].addr, uint64(math.MaxUint64)
		for end < len(sorted) && sorted[end].addr == addr {
			end++
		}
		if end < len(sorted) {
			next = sorted[end].addr
		}
		aliases.sort(sorted[first:end])
		for i := first; i < end; i++ {
			r := &sorted[i]
			reach := addr + min(r.size, math.MaxUint64-addr)
			switch {
			case r.kind == Data:
			case r.flaws&sizeless == 0:
				code.Add(addr, reach, uint32(i))
				sizedEnd = max(sizedEnd, reach)
			case addr < sizedEnd:
			case s.complete:
				code.Add(addr, min(reach, next), uint32(i))
			default:
				code.Add(addr, min(reach, addr+1), uint32(i))
			}
		}
	}
	s.code = code.Table()
	return aliases.names.err
}

func (s *symbols) dataTable() *rangetab.Table {
	table, _ := s.data.Get(func(table *rangetab.Table) error {
		var data rangetab.Builder
		for i, r := range s.records {
			switch {
			case r.kind != Data:
			case r.flaws&sizeless == 0:
				data.Add(r.addr, r.addr+min(r.size, math.MaxUint64-r.addr), uint32(i))
			case i == 0 || s.records[i-1].addr != r.addr:
				data.Add(r.addr, r.addr+1, uint32(i))
			}
		}
		*table = data.Table()
		s.memory.Add(table.Memory())
		return nil
	})
	return table
}

type aliasSorter struct {
	names  *nameReader
	ranked []rankedAlias
}

type rankedAlias struct {
	rank uint64
	record
}

// sort orders the symbols of one address by the rules in the package's doc.
func (a *aliasSorter) sort(aliases []record) {
	if len(aliases) < 2 {
		return
	}
	a.ranked = a.ranked[:0]
	for i := range aliases {
		name, flaws := a.names.read(&aliases[i])
		underscores := min(len(name)-len(strings.TrimLeft(name, "_")), math.MaxUint8)
		rank := uint64(flaws&^weak)<<48 | uint64(underscores)<<40 | uint64(flaws&weak)<<32 | uint64(uint32(len(name)-1))
		a.ranked = append(a.ranked, rankedAlias{rank: rank, record: aliases[i]})
	}
	slices.SortStableFunc(a.ranked, func(x, y rankedAlias) int { return cmp.Compare(x.rank, y.rank) })
	for i := range aliases {
		aliases[i] = a.ranked[i].record
	}
}
