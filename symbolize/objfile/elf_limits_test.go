package objfile_test

import (
	"debug/elf"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
)

const stubsAt, resolverAt = 0x1000, 0x8000

// withStubs returns a file whose stubs all jump through one slot, which that
// relocation fills. The symbols count from 1, and are all called name.
func withStubs(stubs int, name string, symbols []elf.Sym64, relocation elf.Rela64) []byte {
	const slot, sectionNames, jumpSize = 0x9000, "\x00.plt\x00.rela.plt\x00", 6
	var code []byte
	for i := range stubs {
		code = append(code, packed([]byte{0xff, 0x25}, int32(slot-stubsAt-16*i-jumpSize), []byte(strings.Repeat("\x90", 16-jumpSize)))...)
	}
	for i := range symbols {
		symbols[i].Name = uint32(len(sectionNames))
	}
	relocation.Off = slot
	body := []byte(sectionNames + name + "\x00")
	holding := func(s elf.Section64, data []byte) elf.Section64 {
		s.Off, s.Size, body = uint64(64+len(body)), uint64(len(data)), append(body, data...)
		return s
	}
	const isCode = uint64(elf.SHF_ALLOC | elf.SHF_EXECINSTR)
	sections := []elf.Section64{
		{Type: uint32(elf.SHT_PROGBITS), Flags: isCode, Addr: resolverAt, Size: 1},
		holding(elf.Section64{Type: uint32(elf.SHT_DYNSYM), Entsize: 24, Link: 1}, packed(elf.Sym64{}, symbols)),
		holding(elf.Section64{Name: 1, Type: uint32(elf.SHT_PROGBITS), Flags: isCode, Addr: stubsAt}, code),
		holding(elf.Section64{Name: 6, Type: uint32(elf.SHT_RELA), Entsize: 24, Link: 3}, packed(relocation)),
	}
	return madeELF(append(body, 0), sections...)
}

func TestLimitOfStubNames(t *testing.T) {
	build := func(name string) []byte {
		return withStubs(32, name, []elf.Sym64{{Info: 0x12}}, elf.Rela64{Info: elf.R_INFO(1, uint32(elf.R_X86_64_JMP_SLOT))})
	}
	name := strings.Repeat("n", 100_000)
	expect(t, openBytes(t, build(name)), stubsAt+16*31, name+"@plt")
	if _, err := openBytes(t, build(name), objfile.Budget(3_000_000)).Resolve(nil, stubsAt); !errors.Is(err, symbolize.ErrBudget) {
		t.Errorf("with less room than 32 names: got %.200v", err)
	}
}

// A stub is named by the ifunc among the symbols of its resolver.
func TestLimitOfAliases(t *testing.T) {
	for before, found := range map[int]bool{1023: true, 1024: false} {
		symbols := slices.Repeat([]elf.Sym64{{Info: elf.ST_INFO(elf.STB_GLOBAL, elf.STT_FUNC), Shndx: 2, Value: resolverAt, Size: 1}}, before+1)
		symbols[before].Info = elf.ST_INFO(elf.STB_LOCAL, elf.STT_GNU_IFUNC)
		f := openBytes(t, withStubs(1, "f", symbols, elf.Rela64{Info: uint64(elf.R_X86_64_IRELATIVE), Addend: resolverAt}))
		if frames, err := f.Resolve(nil, stubsAt); (err == nil) != found || found && frames[0].Function != "f@plt" {
			t.Errorf("after %d aliases: got %+v and %v", before, frames, err)
		}
	}
}

func TestLimitOfRestoredSegments(t *testing.T) {
	const base, page = 0x400000, 0x1000
	segments := make([]elf.Prog64, 65)
	for i := range segments {
		segments[i] = elf.Prog64{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_X), Vaddr: uint64(base + page*i), Memsz: 16, Align: page}
	}
	data := madeELF(packed(segments), elf.Section64{Type: uint32(elf.SHT_NOBITS), Flags: uint64(elf.SHF_ALLOC | elf.SHF_EXECINSTR), Addr: base, Size: 16})
	copy(data[32:], packed(uint64(64)))                        // e_phoff
	copy(data[54:], packed(uint16(56), uint16(len(segments)))) // e_phentsize and e_phnum
	f := openBytes(t, data)
	if addr, err := f.AddrOfOffset(63*page + 1); addr != base+63*page+1 {
		t.Errorf("in the 64th segment: got %#x and %v", addr, err)
	}
	if addr, err := f.AddrOfOffset(64*page + 1); err != symbolize.ErrUnmapped {
		t.Errorf("in the 65th segment: got %#x and %v", addr, err)
	}
}
