// Package symlist gives sizes to the symbols of formats that record none.
package symlist

import (
	"slices"
	"strings"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/symtab"
)

// A List collects the symbols of one table. Their names have a budget, since
// they could all point into one huge string.
type List struct {
	name            string
	exported, local []symtab.Symbol
	bounds          []uint64
	left            int64
}

// New returns an empty list for the table of that name in a file of that size.
func New(name string, fileSize int64) *List {
	return &List{name: name, left: 1<<20 + 16*min(fileSize, 1<<27)}
}

// Spend counts bytes of names, and reports whether they were within the budget.
func (l *List) Spend(size int) bool {
	l.left -= int64(size)
	return l.left >= 0
}

// Name returns the string at offset in table, or "" if there is none.
func (l *List) Name(table string, offset uint32) string {
	if l.left < 0 || uint64(offset) >= uint64(len(table)) {
		return ""
	}
	name, _, ended := strings.Cut(table[offset:], "\x00")
	if !l.Spend(len(name)) || !ended {
		return ""
	}
	return name
}

// Add adds a symbol, whose size is the most that it can be, if it has a name.
func (l *List) Add(symbol symtab.Symbol, local bool) {
	switch {
	case symbol.Name == "":
	case local:
		l.local = append(l.local, symbol)
	default:
		l.exported = append(l.exported, symbol)
	}
}

// Bound ends at addr every symbol that starts before it.
func (l *List) Bound(addr uint64) { l.bounds = append(l.bounds, addr) }

// Table returns the symbols, each cut at the next bound.
func (l *List) Table(source string) (*symtab.Table, error) {
	if l.left < 0 {
		return nil, &symbolize.DamageError{Section: l.name, Cause: "its names exceed the limit of 16 times the size of the file"}
	}
	slices.Sort(l.bounds)
	for _, symbols := range [...][]symtab.Symbol{l.exported, l.local} {
		for i := range symbols {
			s := &symbols[i]
			if next, _ := slices.BinarySearch(l.bounds, s.Addr+1); next < len(l.bounds) {
				s.Size = min(s.Size, l.bounds[next]-s.Addr)
			}
		}
	}
	return symtab.Merge(source, symtab.New(source, l.exported), symtab.NewLocal(source, l.local)), nil
}
