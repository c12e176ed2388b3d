package machofile

import (
	"strings"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/format/symlist"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/symtab"
)

// HasStubs reports whether the section is a row of jumps to imported functions.
func (s *Section) HasStubs() bool {
	const symbolStubs = 0x8
	return s.flags&0xff == symbolStubs && s.stubSize > 0 && s.Size > 0
}

// Stubs names each stub after its target, as "puts@plt", or returns
// [symbolize.ErrStripped].
func (f *File) Stubs(source string) (*symtab.Table, error) {
	const table = "indirect symbols"
	targets, err := f.load(table, f.indirect)
	if err != nil {
		return nil, err
	}
	if len(targets) == 0 { // as in a dSYM
		return nil, symbolize.ErrStripped
	}
	list := symlist.New(table, budget.Of(f.whole))
	symbols, err := f.loadSymbols(list)
	if err != nil {
		return nil, err
	}
	for _, s := range f.Sections {
		if !s.HasStubs() {
			continue
		}
		c, size := f.cursor(targets), uint64(s.stubSize)
		c.Skip(4 * uint64(s.firstTarget))
		for i := uint64(0); i < s.Size/size && list.Spend(0); i++ {
			target := uint64(c.U32())
			if c.Short() {
				return nil, damage(table, len(targets), "they end before the stubs of %s do", s.Name)
			}
			if target >= symbols.count() { // a flag says that its symbol was stripped
				continue
			}
			if name := list.Name(symbols.names, symbols.at(target).name); name != "" {
				list.Add(symtab.Symbol{Name: strings.TrimPrefix(name, "_") + "@plt", Addr: s.Addr + i*size, Size: size, Kind: symtab.Func}, false)
			}
		}
	}
	return list.Table(source)
}
