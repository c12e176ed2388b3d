// Package plt names the stubs through which an ELF file calls other modules.
//
// Stubs have no symbols. Each jumps through a slot of the global offset table,
// and the relocation that fills the slot names the function.
package plt

import (
	"cmp"

	"github.com/symkit/symkit/internal/format/elffile"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/symtab"
)

// A stub jumps through slot. Where that is 0, it is the lazy half of a stub
// elsewhere, and has the index of its relocation in .rela.plt.
type stub struct {
	addr, size uint64
	slot       uint64
	index      uint64
}

type machine struct {
	find      func(code []byte, addr uint64) []stub
	irelative uint32
}

var machines = map[uint16]machine{
	elffile.AMD64: {find: findAMD64, irelative: 37},
	elffile.ARM64: {find: findARM64, irelative: 1032},
}

// Sections returns the sections of f that hold stubs which [Symbols] can name.
func Sections(f *elffile.File) (sections []*elffile.Section) {
	if _, known := machines[f.Machine]; !known || f.Type == elffile.Relocatable {
		return nil
	}
	for _, name := range []string{".plt", ".plt.sec", ".plt.got", ".plt.bnd", ".iplt"} {
		if s := f.Section(name); s != nil && s.IsCode() {
			sections = append(sections, s)
		}
	}
	return sections
}

// Symbols returns a symbol "name@plt" for each stub. For calls to an ifunc of
// the file itself, it asks ifuncName about the address of the resolver.
func Symbols(f *elffile.File, ifuncName func(addr uint64) string) (symbols []symtab.Symbol, err error) {
	account := f.Account()
	var work int64
	defer func() {
		if err != nil && !symbolize.IsPermanent(err) {
			account.Refund(work)
		}
	}()
	m := machines[f.Machine]
	var stubs []stub
	for _, s := range Sections(f) {
		code, err := f.Bytes(s)
		if err != nil {
			return nil, err
		}
		// Each 8 bytes may be a stub, which needs a relocation and a name.
		if err := cmp.Or(account.Fits(32*int64(len(code))), account.Afford(16*int64(len(code)))); err != nil {
			return nil, section.Exceeded(s.Name, 0, err)
		}
		work += 16 * int64(len(code))
		found, end := m.find(code, s.Addr), s.Addr+s.Size
		for i := len(found) - 1; i >= 0; i-- {
			found[i].size, end = min(end-found[i].addr, found[i].size), found[i].addr
		}
		stubs = append(stubs, found...)
	}
	targets, err := findTargets(f, stubs)
	if err != nil {
		return nil, err
	}
	imports, err := f.Symbols(elffile.SectionDynamicSymbols)
	if err != nil {
		return nil, err
	}
	var size int64 // of the names, which could all be one huge string
	for _, s := range stubs {
		var name string
		switch r := targets[s.slot]; {
		case r.Type == m.irelative && r.InPlace:
			resolver, err := f.MemoryBytes("global offset table", s.slot, uint64(f.WordSize))
			if err != nil {
				return nil, err
			}
			c := f.Cursor(resolver)
			name = ifuncName(f.Word(&c))
		case r.Type == m.irelative:
			name = ifuncName(uint64(r.Addend))
		case r.Symbol != 0 && int64(r.Symbol) < int64(imports.Len()):
			if name, err = imports.Names.String(uint64(imports.At(int(r.Symbol)).Name)); err != nil {
				return nil, err
			}
		}
		size += int64(len(name))
		if err := account.Fits(4 * size); err != nil {
			return nil, section.Exceeded(imports.Names.Name, 0, err)
		}
		if name != "" {
			symbols = append(symbols, symtab.Symbol{Name: name + "@plt", Addr: s.addr, Size: s.size})
		}
	}
	return symbols, nil
}

// findTargets gives every stub its slot, and returns the relocations by slot.
// It goes by sections, since a static program has no dynamic segment.
func findTargets(f *elffile.File, stubs []stub) (map[uint64]elffile.Relocation, error) {
	targets := make(map[uint64]elffile.Relocation, len(stubs))
	for _, s := range stubs {
		targets[s.slot] = elffile.Relocation{}
	}
	var lazySlots []uint64
	for _, name := range []string{".rela.plt", ".rel.plt", ".rela.iplt", ".rela.dyn", ".rel.dyn"} {
		s := f.Section(name)
		if s == nil || !s.IsRelocations() {
			continue
		}
		relocations, err := f.Relocations(s)
		if err != nil {
			return nil, err
		}
		for r := range relocations {
			if _, wanted := targets[r.Offset]; wanted && r.Offset != 0 {
				targets[r.Offset] = r
			}
			if name == ".rela.plt" || name == ".rel.plt" {
				lazySlots = append(lazySlots, r.Offset)
			}
		}
	}
	for i := range stubs {
		if s := &stubs[i]; s.slot == 0 && s.index < uint64(len(lazySlots)) {
			s.slot = lazySlots[s.index]
		}
	}
	return targets, nil
}
