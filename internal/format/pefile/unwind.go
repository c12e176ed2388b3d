package pefile

import (
	"cmp"
	"slices"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/format/symlist"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize/symtab"
)

const (
	unwindName = "exception table"
	maxChain   = 32
)

// A part is a run of the code of the function that starts at entry.
type part struct{ entry, start, end uint32 }

// functions are the parts that .pdata describes, by entry and then by start.
// It may leave out functions that neither call nor use the stack.
type functions []part

func (f *File) readFunctions() (functions, error) {
	d, entrySize, read := f.directories[exceptionDirectory], uint32(12), readAMD64
	if f.Machine == arm64 || f.Machine == thumb {
		entrySize, read = 8, f.readARM
	} else if f.Machine != amd64 {
		return nil, nil
	}
	if !f.has(d) {
		return nil, nil
	}
	count := d.size / entrySize
	const perEntry = 48 // as read, as a part and as a bound
	if err := budget.Of(f).Fits(perEntry * int64(count)); err != nil {
		return nil, section.Exceeded(unwindName, 0, err)
	}
	data, err := f.loadAt(unwindName, d.rva, uint64(count*entrySize))
	if err != nil {
		return nil, err
	}
	parts, image := make(functions, 0, count), f.scattered("unwind information")
	for c := (cursor.Cursor{Data: data}); c.Left() > 0; {
		p, err := read(&c, image)
		if err != nil {
			return nil, err
		}
		if p.start < p.end {
			parts = append(parts, p)
		}
	}
	slices.SortFunc(parts, func(a, b part) int { return cmp.Or(cmp.Compare(a.entry, b.entry), cmp.Compare(a.start, b.start)) })
	joined := parts[:0]
	for _, p := range parts {
		if last := len(joined) - 1; last >= 0 && joined[last].entry == p.entry && joined[last].end == p.start && p.start != p.entry {
			joined[last].end = p.end
		} else {
			joined = append(joined, p)
		}
	}
	return joined, nil
}

// readAMD64 follows the chain that leads from a later part to the first.
func readAMD64(c *cursor.Cursor, image scattered) (p part, err error) {
	p.start, p.end = c.U32(), c.U32()
	p.entry = p.start
	info := c.U32()
	for range maxChain + 1 {
		parent := info &^ 1 // with that bit, the entry has no information of its own
		if info&1 == 0 {
			if info == 0 {
				return p, nil
			}
			const chained = 4 << 3
			header, err := image.word(info)
			if err != nil || header&chained == 0 {
				return p, err
			}
			codes := header >> 16 & 0xff
			parent = info + 4 + 2*(codes+codes&1)
		}
		if p.entry, err = image.word(parent); err == nil {
			info, err = image.word(parent + 8)
		}
		if err != nil {
			return p, err
		}
	}
	return p, damage(unwindName, uint64(c.Pos-12), "a chain of entries exceeds the limit of %d", maxChain)
}

func (f *File) readARM(c *cursor.Cursor, image scattered) (part, error) {
	start, info, unit := c.U32(), c.U32(), uint32(4)
	if f.Machine == thumb {
		start, unit = start&^1, 2
	}
	length := info >> 2 & 0x7ff
	if packed := info&3 != 0; !packed && info != 0 {
		header, err := image.word(info)
		if err != nil {
			return part{}, err
		}
		length = header & 0x3ffff
	}
	return part{entry: start, start: start, end: start + unit*length}, nil
}

// addBounded adds a symbol whose neighbours are unknown, so that only its
// unwind entries tell how far it reaches.
func (f *File) addBounded(list *symlist.List, parts functions, name string, rva uint32, in *Section, local bool) {
	symbol := symtab.Symbol{Name: name, Addr: f.ImageBase + uint64(rva), Kind: kindIn(in)}
	first, _ := slices.BinarySearchFunc(parts, rva, func(p part, rva uint32) int { return cmp.Compare(p.entry, rva) })
	for _, p := range parts[first:] {
		if p.entry != rva || symbol.Kind != symtab.Func || !list.Spend(len(name)) {
			break
		}
		if size := uint64(p.end - p.start); p.start == rva {
			symbol.Size = size
		} else { // local, so that a search by name finds the entry
			list.Add(symtab.Symbol{Name: name, Addr: f.ImageBase + uint64(p.start), Size: size}, true)
		}
	}
	list.Add(symbol, local)
}

func kindIn(s *Section) symtab.Kind {
	if s.IsCode() {
		return symtab.Func
	}
	return symtab.Data
}
