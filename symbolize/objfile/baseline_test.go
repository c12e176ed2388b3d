package objfile_test

import (
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"slices"
	"sort"
	"sync"
	"testing"

	"github.com/symkit/symkit/symbolize"
)

func functionSymbols(t testing.TB, path string) []elf.Symbol {
	t.Helper()
	f, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	symbols, _ := f.Symbols()
	symbols = slices.DeleteFunc(symbols, func(s elf.Symbol) bool {
		kind := elf.ST_TYPE(s.Info)
		return kind != elf.STT_FUNC && kind != elf.STT_GNU_IFUNC || s.Size == 0 || s.Section == elf.SHN_UNDEF
	})
	if len(symbols) == 0 {
		t.Fatalf("%s has no function symbols", path)
	}
	return symbols
}

// A baseline is the symbolizer that one would write on debug/dwarf, with a
// cache for each unit. It is both an oracle and the peer in benchmarks.
type baseline struct {
	*elf.File
	data  *dwarf.Data
	units []baselineRange[func() *baselineUnit]
}

type baselineRange[T any] struct {
	start, end uint64
	value      T
}

func sortRanges[T any](ranges []baselineRange[T]) {
	slices.SortStableFunc(ranges, func(a, b baselineRange[T]) int { return cmp.Compare(a.start, b.start) })
}

func findRange[T any](ranges []baselineRange[T], addr uint64) (value T, ok bool) {
	i := sort.Search(len(ranges), func(i int) bool { return ranges[i].start > addr }) - 1
	if i < 0 || addr >= ranges[i].end {
		return value, false
	}
	return ranges[i].value, true
}

type baselineUnit struct {
	lines     []baselineRange[symbolize.Frame]
	functions []baselineRange[*baselineScope]
}

type baselineScope struct {
	name      string
	startLine int
	calledAt  symbolize.Frame
	ranges    [][2]uint64
	inlined   []*baselineScope
}

func openBaseline(path string) (symbolize.Resolver, error) {
	f, err := elf.Open(path)
	if err != nil {
		return nil, err
	}
	b := &baseline{File: f}
	if b.data, err = f.DWARF(); err != nil {
		return nil, err
	}
	for r := b.data.Reader(); ; r.SkipChildren() {
		root, err := r.Next()
		if root == nil {
			sortRanges(b.units)
			return b, err
		}
		load := sync.OnceValue(func() *baselineUnit { return b.loadUnit(root) })
		ranges, _ := b.data.Ranges(root)
		for _, r := range ranges {
			b.units = append(b.units, baselineRange[func() *baselineUnit]{r[0], r[1], load})
		}
	}
}

func (b *baseline) loadUnit(root *dwarf.Entry) *baselineUnit {
	u := new(baselineUnit)
	lines, _ := b.data.LineReader(root)
	if lines == nil {
		return u
	}
	for row, last := (dwarf.LineEntry{}), (dwarf.LineEntry{EndSequence: true}); lines.Next(&row) == nil; last = row {
		if !last.EndSequence && last.Address < row.Address && last.File != nil {
			at := symbolize.Frame{File: last.File.Name, Line: last.Line, Column: last.Column}
			u.lines = append(u.lines, baselineRange[symbolize.Frame]{last.Address, row.Address, at})
		}
	}
	files, r, origins := lines.Files(), b.data.Reader(), b.data.Reader()
	r.Seek(root.Offset)
	for open := []*baselineScope{nil}; ; {
		e, _ := r.Next()
		if e == nil {
			break
		}
		scope := open[len(open)-1]
		if e.Tag == dwarf.TagSubprogram || e.Tag == dwarf.TagInlinedSubroutine {
			outer := scope
			if scope = b.loadScope(e, origins, files); e.Tag == dwarf.TagSubprogram {
				for _, r := range scope.ranges {
					u.functions = append(u.functions, baselineRange[*baselineScope]{r[0], r[1], scope})
				}
			} else if outer != nil {
				outer.inlined = append(outer.inlined, scope)
			}
		}
		if e.Children {
			open = append(open, scope)
		} else if e.Tag == 0 {
			open = open[:len(open)-1]
		}
		if len(open) == 1 {
			break
		}
	}
	sortRanges(u.lines)
	sortRanges(u.functions)
	return u
}

func (b *baseline) loadScope(e *dwarf.Entry, origins *dwarf.Reader, files []*dwarf.LineFile) *baselineScope {
	number := func(a dwarf.Attr) int { n, _ := e.Val(a).(int64); return int(n) }
	s := &baselineScope{calledAt: symbolize.Frame{Line: number(dwarf.AttrCallLine), Column: number(dwarf.AttrCallColumn)}}
	if s.ranges, _ = b.data.Ranges(e); len(s.ranges) == 0 {
		return s
	}
	if i := number(dwarf.AttrCallFile); i < len(files) && files[i] != nil {
		s.calledAt.File = files[i].Name
	}
	var name, linkage string
	for e != nil {
		short, _ := e.Val(dwarf.AttrName).(string)
		long, _ := e.Val(dwarf.AttrLinkageName).(string)
		name, linkage, s.startLine = cmp.Or(name, short), cmp.Or(linkage, long), cmp.Or(s.startLine, number(dwarf.AttrDeclLine))
		next, ok := cmp.Or(e.Val(dwarf.AttrAbstractOrigin), e.Val(dwarf.AttrSpecification)).(dwarf.Offset)
		if !ok {
			break
		}
		origins.Seek(next)
		e, _ = origins.Next()
	}
	s.name = cmp.Or(linkage, name)
	return s
}

func (b *baseline) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	load, ok := findRange(b.units, addr)
	if !ok {
		return dst, symbolize.ErrNotFound
	}
	scope, ok := findRange(load().functions, addr)
	if !ok {
		return dst, symbolize.ErrNotFound
	}
	at, _ := findRange(load().lines, addr)
	return scope.appendFrames(dst, addr, at, false), nil
}

func (s *baselineScope) appendFrames(dst []symbolize.Frame, addr uint64, at symbolize.Frame, inlined bool) []symbolize.Frame {
	for _, inner := range s.inlined {
		if slices.ContainsFunc(inner.ranges, func(r [2]uint64) bool { return r[0] <= addr && addr < r[1] }) {
			dst, at = inner.appendFrames(dst, addr, at, true), inner.calledAt
			break
		}
	}
	at.Function, at.StartLine, at.Inlined = s.name, s.startLine, inlined
	return append(dst, at)
}
