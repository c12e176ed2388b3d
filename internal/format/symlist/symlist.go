// Package symlist gives sizes to the symbols of formats that record none.
package symlist

import (
	"cmp"
	"slices"
	"strings"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize/symtab"
)

// A List collects the symbols of one table. It stops at the budget, since their
// names could all point into one huge string.
type List struct {
	name            string
	exported, local []symtab.Symbol
	bounds          []uint64
	account         *budget.Account
	size            int64 // of the memory that it takes
	refusal         error
}

// New returns an empty list for the table of that name.
func New(name string, account *budget.Account) *List {
	return &List{name: name, account: account}
}

// What a symbol and a byte of its name take on the way into a table.
const perSymbol, perByte = 256, 3

// Expect fails if there is no room for so many symbols and bytes of names.
func (l *List) Expect(symbols, nameBytes uint64) error {
	return section.Exceeded(l.name, 0, l.account.Fits(int64(perSymbol*symbols+perByte*nameBytes)))
}

// Spend counts a name of that size, and reports whether it was within the budget.
func (l *List) Spend(size int) bool {
	l.size += perSymbol + perByte*int64(size)
	l.refusal = cmp.Or(l.refusal, l.account.Fits(l.size))
	return l.refusal == nil
}

// Name returns the string at offset in table, or "" if there is none.
func (l *List) Name(table string, offset uint32) string {
	if l.refusal != nil || uint64(offset) >= uint64(len(table)) {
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

// Err reports whether the names have exceeded the budget.
func (l *List) Err() error { return section.Exceeded(l.name, 0, l.refusal) }

// Table returns the symbols, each cut at the next bound.
func (l *List) Table(source string) (*symtab.Table, error) {
	if err := l.Err(); err != nil {
		return nil, err
	}
	l.account.Keep(l.size / perByte)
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
