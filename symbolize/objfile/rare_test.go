package objfile_test

import (
	"bytes"
	"debug/macho"
	"debug/pe"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
)

// This file has what only a rare option, machine or size brings.

func TestEntryOfBlockSections(t *testing.T) {
	const name = "rare/block-sections.so"
	f, want := open(t, name), fixture.Symbol(t, name, "branching").Value
	for _, addr := range codeBytes(t, name) {
		if frames, err := f.Resolve(nil, addr); err != nil || frames[0].Entry != want {
			t.Fatalf("at %#x: got %+v and %v, want the entry %#x", addr, frames, err, want)
		}
	}
}

func TestAddressesWithOffsets(t *testing.T) {
	const name = "rare/address-offsets.so"
	code := codeBytes(t, name)
	expectAnswers(t, open(t, name), slices.DeleteFunc(recorded(t, name), func(a llvmAnswer) bool { return !slices.Contains(code, a.addr) }))
}

func TestWideHashTable(t *testing.T) {
	want := fixture.Symbol(t, "rare/s390x.so", "branching")
	expect(t, open(t, "rare/s390x-bare.so"), want.Value+want.Size-1, "branching")
}

// coffAddr returns the address of the first symbol whose name starts so.
func coffAddr(t *testing.T, f *objfile.File, raw *pe.File, prefix string) uint64 {
	s := raw.Symbols[slices.IndexFunc(raw.Symbols, func(s *pe.Symbol) bool { return strings.HasPrefix(s.Name, prefix) })]
	if s.SectionNumber < 1 {
		t.Fatalf("%s is not defined", s.Name)
	}
	return f.ImageBase() + uint64(raw.Sections[s.SectionNumber-1].VirtualAddress+s.Value)
}

func TestWeakCOFFSymbols(t *testing.T) {
	for _, name := range []string{"pe/weak-gcc.dll", "pe/weak-thumb.dll"} {
		f := open(t, name)
		expect(t, f, coffAddr(t, f, rawPE(t, fixture.Read(t, name)), ".weak.soft."), "soft")
	}
}

func TestThumbExports(t *testing.T) {
	data := fixture.Read(t, "pe/weak-thumb.dll")
	raw := rawPE(t, data)
	clear(data[binary.LittleEndian.Uint32(data[60:])+12:][:8]) // the place of the symbols
	f := openBytes(t, data)
	entry := coffAddr(t, f, raw, "caller")
	text, _ := f.SectionAddr(".text")
	end := text + uint64(raw.Section(".text").VirtualSize) // it comes last
	for addr := entry; addr < end; addr++ {
		if frames := expect(t, f, addr, "caller"); frames[0].Entry != entry {
			t.Fatalf("got %+v, want the entry %#x", frames, entry)
		}
	}
	expectMiss(t, f, entry-1, symbolize.ErrStripped)
}

// LLVM writes these once the string table exceeds 9,999,999 bytes.
func TestSectionNamesInBase64(t *testing.T) {
	const digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
	data := fixture.Read(t, "pe/gcc-x86_64.dll")
	raw := rawPE(t, data)
	headers := data[binary.LittleEndian.Uint32(data[60:])+24+uint32(raw.SizeOfOptionalHeader):]
	for header := range slices.Chunk(headers[:40*len(raw.Sections)], 40) {
		var offset int
		if _, err := fmt.Sscanf(string(header[:8]), "/%d", &offset); err == nil {
			copy(header, append([]byte("//AAAA"), digits[offset/64], digits[offset%64]))
		}
	}
	expectAnswers(t, openBytes(t, data), recorded(t, "pe/gcc-x86_64.dll"))
}

// A library that was stripped before linking has no symbols even in the debug
// file, and only the program says where its functions start.
func TestDebugFileNamesNoNeighbour(t *testing.T) {
	withoutDWARF := func(data []byte) []byte { return bytes.ReplaceAll(data, []byte("debug_info"), []byte("debug_none")) }
	check := func(t *testing.T, f *objfile.File, answers []llvmAnswer, lost string) {
		if !slices.ContainsFunc(f.Info().Searches, func(s objfile.Search) bool { return s.Err == nil }) {
			t.Fatal("the debug file is not in use")
		}
		for _, a := range answers {
			frames, _ := f.Resolve(nil, a.addr)
			if a.outermost() == lost && len(frames) > 0 && frames[0].Function != lost {
				t.Fatalf("at %#x in %s: got %+v", a.addr, lost, frames)
			}
		}
	}
	t.Run("Mach-O", func(t *testing.T) {
		answers := recorded(t, "macho/x86_64")
		for i, s := range rawMachO(t, "macho/x86_64.dwarf").Symtab.Syms {
			dir, debug := t.TempDir(), fixture.Read(t, "macho/x86_64.dwarf")
			table := debug[binary.LittleEndian.Uint32(command(t, debug, lcSymtab)[8:]):]
			table[i*binary.Size(macho.Nlist64{})+4] = 0 // undefined
			put(t, dir, "a.dSYM/Contents/Resources/DWARF/a", withoutDWARF(debug))
			check(t, openPath(t, put(t, dir, "a", fixture.Read(t, "macho/no-symbols"))), answers, s.Name[1:])
		}
	})
	t.Run("PE", func(t *testing.T) {
		dir, debug := t.TempDir(), fixture.Read(t, "pe/gcc-x86_64.debug")
		const lost = "frameless"
		raw := rawPE(t, debug)
		name := 4 + bytes.Index(raw.StringTable, []byte(lost+"\x00"))
		table := debug[raw.PointerToSymbolTable:]
		clear(table[bytes.Index(table, binary.LittleEndian.AppendUint32(make([]byte, 4), uint32(name)))+12:][:2]) // its section
		put(t, dir, "gcc-x86_64.debug", withoutDWARF(debug))
		check(t, openPath(t, put(t, dir, "a.dll", fixture.Read(t, "pe/linked.dll"))), recorded(t, "pe/gcc-x86_64.dll"), lost)
	})
}
