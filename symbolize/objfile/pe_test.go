package objfile_test

import (
	"bytes"
	"debug/pe"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/symtab"
)

func rawPE(t *testing.T, data []byte) *pe.File {
	raw, err := pe.NewFile(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	return raw
}

func TestPEAgreesWithLLVM(t *testing.T) {
	for name, recording := range map[string]string{
		"gcc-x86_64.dll": "gcc-x86_64.dll", "gcc-i686.dll": "gcc-i686.dll", "clang-x86_64.dll": "clang-x86_64.dll", "clang-aarch64.dll": "clang-aarch64.dll",
		"compressed.dll": "gcc-x86_64.dll", "linked.dll": "gcc-x86_64.dll", "gcc-x86_64.debug": "gcc-x86_64.dll",
	} {
		t.Run(name, func(t *testing.T) {
			answers := recorded(t, "pe/"+recording)
			expectAnswers(t, open(t, "pe/"+name), answers)
			expectNames(t, open(t, "pe/"+name, objfile.NamesOnly()), answers, "symtab", 0, functionsOf(answers)...)
		})
	}
}

func TestExportsReachOnlyAsFarAsUnwindEntries(t *testing.T) {
	for _, arch := range []string{"x86_64", "aarch64"} {
		f, answers := open(t, "pe/exports-"+arch+".dll"), recorded(t, "pe/clang-"+arch+".dll")
		// Without an entry, only the first byte is sure.
		first := slices.IndexFunc(answers, func(a llvmAnswer) bool { return a.outermost() == "frameless" })
		expect(t, f, answers[first].addr, "frameless")
		expectNames(t, f, slices.Delete(answers, first, first+1), "exports", symbolize.ErrStripped, "before", "a_name_longer_than_eight_bytes")
	}
	f, answers := open(t, "pe/exports-i686.dll"), recorded(t, "pe/gcc-i686.dll")
	first := slices.IndexFunc(answers, func(a llvmAnswer) bool { return a.outermost() == "before" })
	expect(t, f, answers[first].addr, "before")
	expectMiss(t, f, answers[first+1].addr, symbolize.ErrStripped)
}

func TestChainedUnwindEntries(t *testing.T) {
	f := open(t, "pe/chained.dll")
	text, _ := f.SectionAddr(".text")
	for i, owner := range "ssssssooossx" { // the bytes of chained.s
		if addr := text + uint64(i); owner == 's' {
			expect(t, f, addr, "split")
		} else if frames, err := f.Resolve(nil, addr); !errors.Is(err, symbolize.ErrNotFound) {
			t.Errorf("byte %d: got %+v and %v", i, frames, err)
		}
	}
	if symbol, err := f.ByName("split"); symbol.Addr != text || symbol.Size != 6 {
		t.Errorf("got %+v and %v", symbol, err)
	}
}

func TestCodeView(t *testing.T) {
	f := open(t, "pe/msvc.dll")
	info := f.Info()
	if info.Format != "PE" || info.CodeView == nil || info.CodeView.Path != `C:\build\portable.pdb` {
		t.Fatalf("got %+v", info)
	}
	id, want := f.BuildID(), string(fixture.Read(t, "pe/msvc.identity")) // as llvm-pdbutil read it from the PDB
	got := fmt.Sprintf("  Age: %d\n  GUID: {%X-%X-%X-%X-%X}\n", binary.BigEndian.Uint32(id[16:]), id[:4], id[4:6], id[6:8], id[8:10], id[10:16])
	if got != want || !bytes.Equal(info.CodeView.GUID[:], id[:16]) || info.CodeView.Age != 1 {
		t.Errorf("got %s and %+v, want %s", got, info.CodeView, want)
	}
	symbol, _ := f.ByName("before")
	expect(t, f, symbol.Addr+symbol.Size-1, "before")
	expectMiss(t, f, symbol.Addr+symbol.Size, symbolize.ErrNeedsPDB)
	expectMiss(t, f, symbol.Addr-f.ImageBase(), symbolize.ErrUnmapped)
	if symbol, err := f.ByName("forwarded"); !errors.Is(err, symbolize.ErrNotFound) {
		t.Errorf("a forwarder gave %+v and %v", symbol, err)
	}
}

func TestWrongDebugFileForPE(t *testing.T) {
	dir := t.TempDir()
	put(t, dir, "gcc-x86_64.debug", fixture.Read(t, "pe/gcc-i686.dll"))
	f := openPath(t, put(t, dir, "a.dll", fixture.Read(t, "pe/linked.dll")))
	text, _ := f.SectionAddr(".text")
	expectMiss(t, f, text, symbolize.ErrNoDebugFile)
	if searches := f.Info().Searches; !slices.ContainsFunc(searches, func(s objfile.Search) bool { return errors.Is(s.Err, objfile.ErrMismatch) }) {
		t.Errorf("the searches are %v", searches)
	}
}

func TestPELayout(t *testing.T) {
	const base = 0x10000000 // as the recipe asks
	for _, name := range []string{"pe/gcc-x86_64.dll", "pe/gcc-i686.dll"} {
		f, raw := open(t, name), rawPE(t, fixture.Read(t, name))
		for _, s := range []*pe.Section{raw.Section(".text"), raw.Section(".data")} {
			addr, _ := f.SectionAddr(s.Name)
			offset, _ := f.OffsetOfAddr(addr)
			back, _ := f.AddrOfOffset(offset)
			if f.ImageBase() != base || addr != base+uint64(s.VirtualAddress) || offset != uint64(s.Offset) || back != addr {
				t.Errorf("%s of %s: at %#x, offset %#x, and back at %#x", s.Name, name, addr, offset, back)
			}
		}
		s := raw.Symbols[slices.IndexFunc(raw.Symbols, func(s *pe.Symbol) bool { return strings.TrimPrefix(s.Name, "_") == "zeroed" })]
		want := symtab.Symbol{Name: "zeroed", Addr: base + uint64(raw.Section(".bss").VirtualAddress+s.Value), Size: 16, Kind: symtab.Data}
		if got, err := f.ByAddr(want.Addr + 15); got != want {
			t.Errorf("%s: got %+v and %v, want %+v", name, got, err, want)
		}
		expectMiss(t, f, base+uint64(raw.Section(".debug_info").VirtualAddress), symbolize.ErrUnmapped)
	}
}

func TestCallingConventionsOfI386(t *testing.T) {
	for decorated, want := range map[string]string{"_befo@8": "befo", "@bef@12": "bef", "?be@@Y8": "?be@@Y8", "_befo28": "befo28"} {
		data := bytes.Replace(fixture.Read(t, "pe/gcc-i686.dll"), []byte("_before\x00"), []byte(decorated+"\x00"), 1)
		if _, err := openBytes(t, data).ByName(want); err != nil {
			t.Errorf("%s is not %s: %v", decorated, want, err)
		}
	}
}

// GNU as gives the local functions of assembly the class of a label.
func TestCOFFLabels(t *testing.T) {
	whole := open(t, "pe/gcc-x86_64.dll")
	symbol, _ := whole.ByName("before")
	data := fixture.Read(t, "pe/gcc-x86_64.dll")
	table := data[rawPE(t, data).PointerToSymbolTable:]
	entry := table[bytes.Index(table, []byte("before\x00\x00")):]
	copy(entry[14:], "\x00\x00\x06") // no type, and that class
	expect(t, openBytes(t, data, objfile.NamesOnly()), symbol.Addr+4, "before")
	copy(entry, "$LN3\x00")
	if got, _ := openBytes(t, data).ByName("$LN3"); got.Name != "" {
		t.Errorf("a compiler's label is a symbol: %+v", got)
	}
}

func TestCutPEKeepsItsExports(t *testing.T) {
	data := fixture.Read(t, "pe/gcc-x86_64.dll")
	data = data[:rawPE(t, data).Section(".debug_info").Offset]
	symbol, _ := open(t, "pe/gcc-x86_64.dll").ByName("before")
	expect(t, openBytes(t, data), symbol.Addr+4, "before")
	expectDamage(t, data, "cut short")
}

func TestPELimitsAndDamage(t *testing.T) {
	le := binary.LittleEndian
	whole := fixture.Read(t, "pe/gcc-x86_64.dll")
	raw, header := rawPE(t, whole), le.Uint32(whole[60:])
	directories, exports := header+24+112, raw.Section(".edata").Offset
	for cause, c := range map[string]struct{ offset, value uint32 }{
		"sections exceed the limit":                           {header + 6, 4097},
		"string table at offset 0x0: the file is cut short":   {header + 16, 1<<25 + 1},
		"unknown magic number":                                {header + 24, 0x107},
		"export table at offset 0x0: it takes more memory":    {exports + 24, 1<<20 + 1},
		"a name is for export":                                {exports + 20, 1},
		"no section holds":                                    {exports + 28, 1 << 30},
		"exception table at offset 0x0: it takes more memory": {directories + 3*8 + 4, 12 * (1<<24 + 1)},
		"257 entries exceed the limit":                        {directories + 6*8 + 4, 28 * 257},
		"chain of entries":                                    {raw.Section(".pdata").Offset + 8, raw.Section(".pdata").VirtualAddress | 1},
	} {
		t.Run(cause, func(t *testing.T) {
			data := bytes.Clone(whole)
			le.PutUint32(data[c.offset:], c.value)
			expectDamage(t, data, cause)
		})
	}
	dir := t.TempDir()
	expectOpenError(t, put(t, dir, "a", whole[:100]), "cut short")
	expectOpenError(t, put(t, dir, "b", whole[:300]), "cut short")
	expectOpenError(t, put(t, dir, "c", []byte("Microsoft C/C++ MSF 7.00\r\n\x1aDS\x00\x00\x00")), "damaged PDB header")
}
