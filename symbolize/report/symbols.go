package report

import (
	"errors"
	"math"
	"slices"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/symtab"
)

var errNeedsFile = lackf("%w: a frame that is given by a symbol needs the file itself, and not its index", errors.ErrUnsupported)

// A candidate is a function with the name that a frame gives.
type candidate struct {
	objfile.Symbol
	room uint64 // up to the next symbol, which is what the kernel prints as a size
}

const lastInSection = math.MaxUint64

// mayTake reports whether the function could have that size with its padding.
func (c *candidate) mayTake(size uint64) bool {
	const maxPadding = 63
	if c.room < c.Size { // the next symbol is a label within it, which a kernel need not list
		return size-c.Size <= maxPadding
	}
	return c.Size <= size && size <= c.room
}

// findSymbols gives the link-time address to frames of kind [FromSymbol].
func findSymbols(file *objfile.File, lookups []*lookup) error {
	if len(lookups) == 0 {
		return nil
	}
	if file.Format() == "GSYM" {
		return errNeedsFile
	}
	byName := map[string][]*candidate{}
	for _, l := range lookups {
		byName[l.Symbol] = nil
	}
	var open []*candidate // those at the latest address
	for symbol, err := range file.Symbols() {
		if err != nil {
			return err // what is unread may hold a namesake
		}
		if len(open) > 0 && symbol.Addr > open[0].Addr {
			for _, c := range open {
				if c.Section == symbol.Section {
					c.room = symbol.Addr - c.Addr
				}
			}
			open = nil
		}
		namesakes, wanted := byName[symbol.Name]
		if wanted && symbol.Kind != symtab.Data && (namesakes == nil || namesakes[len(namesakes)-1].Addr != symbol.Addr) {
			c := &candidate{symbol, lastInSection}
			byName[symbol.Name], open = append(namesakes, c), append(open, c)
		}
	}
	for _, l := range lookups {
		l.addr, l.Err = choose(byName[l.Symbol], &l.Frame)
	}
	return nil
}

// choose returns the address of a frame, if exactly one of the functions fits.
func choose(all []*candidate, f *Frame) (uint64, error) {
	if len(all) == 0 {
		return 0, lackf("it has no function %.200s", f.Symbol)
	}
	fitting := all
	if f.SymbolSize != 0 {
		fitting = filter(all, func(c *candidate) bool { return c.room == f.SymbolSize })
		if len(fitting) == 0 {
			fitting = filter(all, func(c *candidate) bool { return c.mayTake(f.SymbolSize) })
		}
	}
	if len(fitting) > 1 && f.PC != 0 {
		fitting = filter(fitting, func(c *candidate) bool { return (c.Addr+f.Addr^f.PC)&0xffe == 0 })
	}
	switch len(fitting) {
	case 0:
		return 0, lackf("%w: its %.200s has another size or place", debugfind.ErrMismatch, f.Symbol)
	case 1:
		return fitting[0].Addr + f.Addr, nil
	}
	return 0, lackf("%d of its functions could be %.200s", len(fitting), f.Symbol)
}

func (s *session) findVariables(file *objfile.File, lookups []*lookup) {
	for _, l := range lookups {
		symbol, err := file.ByAddr(l.addr)
		if l.Err = err; err == nil {
			l.Frames = []symbolize.Frame{{Function: s.demangled(symbol.Name), Entry: symbol.Addr}}
		}
	}
}

func filter(all []*candidate, keep func(*candidate) bool) []*candidate {
	return slices.DeleteFunc(slices.Clone(all), func(c *candidate) bool { return !keep(c) })
}
