package objfile_test

import (
	"bytes"
	"debug/elf"
	"debug/pe"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/resolvertest"
)

func innermostName(t *testing.T, r symbolize.Resolver, addr uint64) string {
	t.Helper()
	frames, err := r.Resolve(nil, addr)
	if err != nil {
		t.Fatalf("at %#x: %v", addr, err)
	}
	return frames[0].Function
}

// peSymbol returns the address that debug/pe reads for a symbol of a 32-bit file.
func peSymbol(t *testing.T, file, name string) uint64 {
	t.Helper()
	f, err := pe.Open(fixture.Path(t, file))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	for _, s := range f.Symbols {
		if s.Name == name {
			return uint64(f.OptionalHeader.(*pe.OptionalHeader32).ImageBase + f.Sections[s.SectionNumber-1].VirtualAddress + s.Value)
		}
	}
	t.Fatalf("%s has no symbol %s", file, name)
	return 0
}

func TestDebugFileRenamesNoExport(t *testing.T) {
	at := func(mark string) uint64 { return fixture.Mark(t, "naming/exports.so", mark) }
	for _, name := range []string{"exports.so", "exports.debug", "exports-stripped.so", "exports-symbols.so"} {
		t.Run(name, func(t *testing.T) {
			f := open(t, "naming/"+name)
			expect(t, f, at("reserve"), "reserve@reserve")
			expect(t, f, at("order"), "to_bus@order")
			expect(t, f, at("inner"), "inner@inner")
			for _, option := range []objfile.Option{objfile.NoSearch(), objfile.NamesOnly()} {
				f := open(t, "naming/"+name, option)
				if a, b := innermostName(t, f, at("reserve")), innermostName(t, f, at("order")); a != "reserve" || b != "to_bus" {
					t.Errorf("without DWARF, got %s and %s", a, b)
				}
			}
		})
	}
}

func TestSymbolsCompleteShortNames(t *testing.T) {
	const name = "naming/short.so"
	for i, want := range []string{"$s3App4CartCACycfc", "__shop_MOD_total", "checkout"} {
		frames, err := open(t, name).Resolve(nil, fixture.Symbol(t, name, want).Value)
		if err != nil || frames[0].Function != want || frames[0].Line != i+1 {
			t.Errorf("got %+v and %v, want %s on line %d", frames, err, want, i+1)
		}
	}
}

func TestQualifiedNames(t *testing.T) {
	const name = "naming/scopes.elf"
	plain, qualified := open(t, name), open(t, name, objfile.QualifiedNames())
	for mark, want := range map[string]string{
		"parser": "(anonymous namespace)::Parser::run",
		"token":  "(anonymous namespace)::Parser::Token::run",
		"shop":   "shop::run",
		"local":  "_start::Local::run",
	} {
		addr := fixture.Mark(t, name, mark)
		if short, got := innermostName(t, plain, addr), innermostName(t, qualified, addr); short != "run" || got != want {
			t.Errorf("got %q and %q, want run and %q", short, got, want)
		}
	}
	resolvertest.CheckNoAllocs(t, qualified, codeBytes(t, name))
}

func TestCallingConventionsAreNoPartOfAName(t *testing.T) {
	for file, symbols := range map[string]string{"": "", "-symbols": "", "-exports": "", "-private": "-private"} {
		f := open(t, "naming/conventions"+file+".dll")
		for symbol, want := range map[string]string{
			"__ZN4Cart5totalEi@8": "_ZN4Cart5totalEi", "@_ZN4Cart3taxEi@8": "_ZN4Cart3taxEi", "_begin@4": "begin", "@quick@4": "quick",
		} {
			if got := innermostName(t, f, peSymbol(t, "naming/conventions"+symbols+".dll", symbol)); got != want {
				t.Errorf("conventions%s.dll: got %q, want %q", file, got, want)
			}
		}
	}
}

func TestDiscardedCodeAtZero(t *testing.T) {
	const vectors, gas = "naming/firmware-vectors.elf", "naming/firmware-gas.elf"
	f := open(t, vectors)
	for addr := range uint64(16) {
		if frames, _ := f.Resolve(nil, addr); len(frames) > 0 && (frames[0].Function != "vectors" || frames[0].Line != 0) {
			t.Errorf("at %#x in the vector table, got %+v", addr, frames)
		}
	}
	expect(t, f, fixture.Symbol(t, vectors, "reset").Value, "reset")
	if fixture.Mark(t, gas, "blink") != 0 {
		t.Fatal("no function is at 0")
	}
	for _, name := range []string{vectors, gas} {
		expect(t, open(t, name), fixture.Mark(t, name, "blink"), "blink@blink")
		expect(t, open(t, name), fixture.Mark(t, name, "idle")+100, "idle@idle")
	}
}

func TestDiscardedCodeAtItsOffset(t *testing.T) {
	start := fixture.Symbol(t, "naming/offsets.elf", "_start")
	if start.Value > 1600 {
		t.Fatal("no discarded function lies over the live one")
	}
	for _, name := range []string{"naming/offsets.elf", "naming/offsets-no-symbols.elf"} {
		f := open(t, name)
		for addr := start.Value; addr < start.Value+4000; addr += 7 {
			expect(t, f, addr, "_start@long")
		}
	}
}

func TestModeBitIsNoPartOfAnAddress(t *testing.T) {
	check := func(file, function, mark string, entry uint64) {
		t.Helper()
		f, entry := open(t, file), entry&^1
		for _, addr := range []uint64{entry, entry | 1} {
			if got := expect(t, f, addr, function+"@"+mark)[0].Entry; got != entry {
				t.Errorf("%s starts at %#x, want %#x", function, got, entry)
			}
			expect(t, open(t, file, objfile.NamesOnly()), addr, function)
		}
		resolvertest.Check(t, open(t, file), []uint64{entry, entry | 1}, []uint64{1 << 30})
	}
	for _, function := range []string{"reset", "halt"} {
		check("naming/firmware-gas.elf", function, function, fixture.Symbol(t, "naming/firmware-gas.elf", function).Value)
	}
	for function, mark := range map[string]string{"narrow": "narrow", "wide": "wide", "narrow_again": "again"} {
		check("naming/mips16.elf", function, mark, fixture.Symbol(t, "naming/mips16.elf", function).Value)
		check("naming/thumb.dll", function, mark, peSymbol(t, "naming/thumb.dll", function))
	}
}

func TestTagIsNoPartOfAnAddress(t *testing.T) {
	for _, arch := range []string{"aarch64", "riscv64", "x86_64"} {
		name := fmt.Sprintf("naming/tagged-%s.so", arch)
		f, tagged := open(t, name), fixture.Symbol(t, name, "prices").Value
		plain := tagged << 8 >> 8
		if plain == tagged && fixture.ELF(t, name).Machine == elf.EM_AARCH64 {
			t.Fatal("the symbol has no tag")
		}
		const otherTag = 0x2a << 56
		for _, addr := range []uint64{plain, tagged, plain + 15 | otherTag} {
			if got, err := f.ByAddr(addr); err != nil || !strings.HasPrefix(got.Name, "prices") || got.Addr != plain {
				t.Errorf("%s at %#x: got %+v and %v, want prices at %#x", arch, addr, got, err, plain)
			}
		}
		code := fixture.Symbol(t, name, "wide").Value | otherTag
		expect(t, f, code, "wide")
		if results, err := symbolize.Batch(t.Context(), f, []uint64{code}); err != nil || results[0].Err != nil {
			t.Errorf("%s in a batch: got %+v and %v", arch, results, err)
		}
	}
}

// movedHelper opens a 64-bit fixture whose function helper, with its section, is at addr.
// If reach is set, the first segment has grown to hold it.
func movedHelper(t *testing.T, name string, addr uint64, reach bool) *objfile.File {
	data, raw, helper := bytes.Clone(fixture.Read(t, name)), fixture.ELF(t, name), fixture.Symbol(t, name, "helper")
	order := raw.ByteOrder
	symbols, _ := raw.Symbols()
	symbol := data[raw.Section(".symtab").Offset+24*uint64(1+slices.Index(symbols, helper)):]
	section := data[order.Uint64(data[40:])+64*uint64(helper.Section):]
	order.PutUint64(symbol[8:], addr)
	order.PutUint64(section[16:], addr)
	if reach {
		load := slices.IndexFunc(raw.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_LOAD })
		segment := data[order.Uint64(data[32:])+56*uint64(load):]
		order.PutUint64(segment[40:], addr+helper.Size-raw.Progs[load].Vaddr)
	}
	return openPath(t, put(t, t.TempDir(), name, data), objfile.NamesOnly())
}

func TestListingAndLookupsAgreeOnTags(t *testing.T) {
	for _, c := range []struct {
		addr         uint64
		reach, named bool
	}{
		{addr: 0x2a<<56 | 0x500000},
		{addr: 1<<55 | 0x500000},
		{addr: 1<<55 | 0x500000, reach: true, named: true},
		{addr: 0xffffffff81000000, named: true},
	} {
		for _, name := range []string{"gcc5.elf", "aarch64.elf"} {
			f, listed := movedHelper(t, name, c.addr, c.reach), false
			for r := range f.ResolveRanges(0, math.MaxUint64) {
				listed = listed || r.Err == nil && r.Start == c.addr && r.Frames[0].Function == "helper"
			}
			frames, err := f.Resolve(nil, c.addr)
			if found := err == nil && frames[0].Function == "helper"; listed != c.named || found != c.named {
				t.Errorf("%s, %+v: listed is %v, and a lookup gives %v and %v", name, c, listed, frames, err)
			}
		}
	}
}
