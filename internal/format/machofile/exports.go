package machofile

import (
	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/format/symlist"
	"github.com/symkit/symkit/internal/rangetab"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/symtab"
)

const exportsName = "export trie"

// Exports reads what the loader sees of the file's symbols, or returns
// [symbolize.ErrStripped].
func (f *File) Exports(source string) (*symtab.Table, error) {
	list := symlist.New(exportsName, budget.Of(f.whole))
	bounded, err := f.boundByStarts(list)
	if err != nil {
		return nil, err
	}
	trie, err := f.load(exportsName, f.exports)
	if err != nil {
		return nil, err
	}
	if len(trie) == 0 {
		return nil, symbolize.ErrStripped
	}
	var ranges rangetab.Builder
	for i, s := range f.Sections {
		if s.IsCode() {
			ranges.Add(s.Addr, s.Addr+s.Size, uint32(i))
		}
	}
	code, base := ranges.Table(), f.Base()
	err = f.walkTrie(trie, list, func(name string, offset uint64) {
		var in *Section
		addr := base + offset
		if place := code.Find(addr); place != rangetab.None {
			in, addr = &f.Sections[place], f.withoutThumbBit(addr)
		}
		list.Add(symbolIn(in, name, addr, bounded), false)
		list.Bound(addr)
	})
	if err != nil {
		return nil, err
	}
	return list.Table(source)
}

// walkTrie stops early if the names exceed the budget of list.
func (f *File) walkTrie(trie []byte, list *symlist.List, found func(name string, offset uint64)) error {
	type node struct {
		offset uint64
		name   string
	}
	// In a tree each byte is read once, so this ends a cycle.
	left := len(trie)
	for todo := []node{{}}; len(todo) > 0; {
		n, c := todo[len(todo)-1], f.cursor(trie)
		todo = todo[:len(todo)-1]
		c.Skip(n.offset)
		export := f.cursor(c.Bytes(c.ULEB()))
		const kindMask, reexport = 0x3, 0x8 // the other kinds are thread-local or absolute
		if flags, offset := export.ULEB(), export.ULEB(); !export.Short() && flags&(kindMask|reexport) == 0 {
			found(n.name, offset)
		}
		for range c.U8() {
			name := n.name + string(c.CString())
			if !list.Spend(len(name)) {
				return nil
			}
			todo = append(todo, node{name: name, offset: c.ULEB()})
		}
		if c.Short() {
			return damage(exportsName, int(min(n.offset, uint64(len(trie)))), "a node runs past the end")
		}
		if left -= c.Pos - int(n.offset); left < 0 {
			return damage(exportsName, int(n.offset), "its nodes overlap or form a cycle")
		}
	}
	return nil
}
