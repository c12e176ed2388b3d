package objfile_test

import (
	"debug/elf"
	"math"
	"path"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/resolvertest"
)

// Every build of chain.c: debug/dwarf can read the first group.
const (
	plainBuilds = "gcc?.elf gcc-*.elf clang?.elf clang-lto.elf mixed.elf i386.elf aarch64.elf riscv64.elf z*.elf"
	allBuilds   = plainBuilds + " clang-dwarf64.elf powerpc.elf thumbv7a.elf powerpc64.elf split-*.elf dwz-*.elf"
)

func TestInlinedFramesInEveryKindOfDWARF(t *testing.T) {
	eachFixture(t, allBuilds, func(t *testing.T, name string) {
		f := open(t, name)
		frames := expect(t, f, fixture.Mark(t, name, "leaf"), inlinedChain...)
		for i, frame := range frames {
			file, start := fixture.Line(t, frame.Function+"-start")
			if frame.StartLine != start || frame.Inlined != (i < 2) || frame.Source != "dwarf" || path.Clean(frame.File) != "/src/"+file {
				t.Errorf("got %+v, want it declared at /src/%s:%d", frame, file, start)
			}
		}
		if name != "powerpc64.elf" && frames[2].Entry != fixture.Symbol(t, name, "outer").Value&^1 {
			t.Errorf("entry %#x is not that of the symbol", frames[2].Entry)
		}
		expect(t, f, fixture.Mark(t, name, "middle"), "middle@middle", "outer@outer-calls")
		expect(t, f, fixture.Mark(t, name, "outer"), "outer@outer")
		// These lie in three sequences, whose addresses do not rise.
		expect(t, f, fixture.Mark(t, name, "fail"), "fail@fail")
		expect(t, f, fixture.Mark(t, name, "guarded"), "guarded@guarded")
		expect(t, f, fixture.Mark(t, name, "start"), "_start@start")
		if strings.Contains(name, "lto") { // the name is in another unit
			expect(t, f, fixture.Mark(t, name, "helper"), "helper@helper", "_start@start-calls")
		} else {
			expect(t, f, fixture.Mark(t, name, "helper"), "helper@helper")
		}
		if problems := f.Info().Problems; len(problems) > 0 {
			t.Error(problems)
		}
	})
}

func TestEveryByteAgreesWithDebugDWARF(t *testing.T) {
	eachFixture(t, plainBuilds, func(t *testing.T, name string) {
		f := open(t, name)
		oracle, err := openBaseline(fixture.Path(t, name))
		if err != nil {
			t.Fatal(err)
		}
		defer oracle.(*baseline).Close()
		for _, addr := range codeBytes(t, name) {
			got, _ := f.Resolve(nil, addr)
			want, _ := oracle.Resolve(nil, addr)
			for i := range want { // debug/dwarf leaves some paths of version 5 relative
				want[i].File = path.Join("/src", strings.TrimPrefix(want[i].File, "/src"))
			}
			for i := range got {
				got[i].Entry, got[i].Source, got[i].File = 0, "", path.Clean(got[i].File)
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Fatalf("at %#x (-debug/dwarf +ours):\n%s", addr, diff)
			}
		}
	})
}

func TestKeepsTheContract(t *testing.T) {
	eachFixture(t, "gcc5.elf mixed.elf zstd.elf split-gcc5.elf dwz-gnu.elf sizeless.elf", func(t *testing.T, name string) {
		hits, misses := codeBytes(t, name), []uint64{0, 0x10, 1 << 40, math.MaxUint64}
		for _, opts := range [][]objfile.Option{nil, {objfile.NamesOnly()}} {
			f := open(t, name, opts...)
			resolvertest.Check(t, f, hits, misses)
			resolvertest.CheckNoAllocs(t, f, append(misses, hits...))
		}
	})
}

func TestColdPartBelongsToItsFunction(t *testing.T) {
	eachFixture(t, "gcc[345].elf split-gcc?.elf", func(t *testing.T, name string) {
		cold, entry := fixture.Symbol(t, name, "guarded.cold"), fixture.Symbol(t, name, "guarded").Value
		addr := cold.Value + cold.Size - 1
		if frames := expect(t, open(t, name), addr, "guarded@cold"); frames[0].Entry != entry || addr >= entry {
			t.Errorf("entry %#x, want %#x, which is above %#x", frames[0].Entry, entry, addr)
		}
	})
}

func TestNestedFunctionIsFound(t *testing.T) {
	eachFixture(t, "gcc?.elf", func(t *testing.T, name string) {
		expect(t, open(t, name), fixture.Mark(t, name, "nested"), "nested@nested")
	})
}

func TestDiscardedCodeHidesNothing(t *testing.T) {
	eachFixture(t, "discarded-*", func(t *testing.T, name string) {
		f := open(t, name)
		expect(t, f, fixture.Mark(t, name, "main"), "_start@main")
		expect(t, f, fixture.Mark(t, name, "used"), "used@used")
		expectMiss(t, f, 0x20, symbolize.ErrBetweenSymbols)
	})
}

func TestFoldedFunctionKeepsItsOwnLine(t *testing.T) {
	eachFixture(t, "folded-*", func(t *testing.T, name string) {
		f := open(t, name)
		symbol := fixture.Symbol(t, name, "_ZN12_GLOBAL__N_1*")
		if len(functionSymbols(t, fixture.Path(t, name))) > 2 &&
			fixture.Symbol(t, name, "_ZN12_GLOBAL__N_17deposit*").Value != fixture.Symbol(t, name, "_ZN12_GLOBAL__N_18withdraw*").Value {
			t.Fatal("the fixture's functions are not folded")
		}
		for addr := symbol.Value; addr < symbol.Value+symbol.Size; addr++ {
			frames, err := f.Resolve(nil, addr)
			if err != nil {
				t.Fatal(err)
			}
			which := "deposit"
			if strings.Contains(frames[0].Function, "withdraw") {
				which = "withdraw"
			}
			// Its body is three lines around the marked one.
			if _, line := fixture.Line(t, which); frames[0].Line < line-1 || frames[0].Line > line+1 || frames[0].StartLine != line-1 {
				t.Errorf("at %#x: %+v has the line of another function", addr, frames[0])
			}
		}
	})
}

func TestSymbolsSupplyMissingLinkageNames(t *testing.T) {
	eachFixture(t, "names-*", func(t *testing.T, name string) {
		f := open(t, name)
		expect(t, f, fixture.Mark(t, name, "audit"), fixture.Symbol(t, name, "_ZN4shopL5audit*").Name+"@audit")
		expect(t, f, fixture.Mark(t, name, "till"), fixture.Symbol(t, name, "_ZN4shop4Till*").Name+"@till")
		frames, err := f.Resolve(nil, fixture.Mark(t, name, "base"))
		if err != nil || len(frames) != 2 || !strings.Contains(frames[0].Function, "Base") || !strings.HasPrefix(frames[1].Function, "_ZN4shop4CartC") {
			t.Errorf("got %+v and %v, want Base inlined into the symbol of Cart", frames, err)
		}
	})
}

func TestLineZeroIsAnAnswer(t *testing.T) {
	const name = "merged.elf"
	start, text := fixture.Symbol(t, name, "_start"), fixture.ELF(t, name).Section(".text")
	code, _ := text.Data()
	const callOpcode = 0xe8
	call := start.Value + uint64(strings.IndexByte(string(code[start.Value-text.Addr:]), callOpcode))
	frames, err := open(t, name).Resolve(nil, call)
	if err != nil || frames[0].Function != "_start" || path.Base(frames[0].File) != "merged.c" || frames[0].Line != 0 || frames[0].Source != "dwarf" {
		t.Errorf("got %+v and %v, want line 0 of merged.c", frames, err)
	}
}

func TestAssemblyHasNameAndLine(t *testing.T) {
	const name = "sizeless.elf"
	expect(t, open(t, name), fixture.Symbol(t, name, "sizeless").Value+1, "sizeless@sizeless")
}

func TestRelocatableObjectsOfEveryMachine(t *testing.T) {
	eachFixture(t, "[^m]*.rel mips*.rel", func(t *testing.T, name string) {
		f, sections := open(t, name), fixture.ELF(t, name).Sections
		at := func(mark string) uint64 {
			symbol := fixture.Symbol(t, name, "at_"+mark+"_*")
			base, ok := f.SectionAddr(sections[symbol.Section].Name)
			if !ok {
				t.Fatalf("section %d is not loaded", symbol.Section)
			}
			return base + symbol.Value
		}
		expect(t, f, at("leaf"), inlinedChain...)
		expect(t, f, at("fail"), "fail@fail")
		expect(t, f, at("start"), "_start@start")
	})
}

func TestKernelModuleSections(t *testing.T) {
	const name = "module.rel"
	work, setup := fixture.Mark(t, name, "work"), fixture.Mark(t, name, "setup")
	expect(t, open(t, name), work, "used@work")

	const text, initText, bss = 0xffffffffc0800000, 0xffffffffc0100000, 0xffffffffc0900000
	addrs := map[string]uint64{".text": text, ".init.text": initText, ".bss": bss}
	f := open(t, name, objfile.SectionAddrs(addrs))
	expect(t, f, text+work, "used@work")
	expect(t, f, text+fixture.Mark(t, name, "helper"), "helper@helper")
	expect(t, f, initText+setup, "setup@setup")
	expectMiss(t, f, bss, symbolize.ErrBetweenSymbols)
	if symbol, err := f.ByAddr(bss + 100); err != nil || symbol.Name != "buffer" {
		t.Errorf("got %+v and %v, want buffer", symbol, err)
	}

	delete(addrs, ".init.text") // as after the kernel has freed it
	f = open(t, name, objfile.SectionAddrs(addrs))
	expect(t, f, text+work, "used@work")
	expectMiss(t, f, initText+setup, symbolize.ErrUnmapped)
	expectMiss(t, f, setup, symbolize.ErrUnmapped)
}

func TestFileOffsets(t *testing.T) {
	// lld puts all segments in the first page, and a large .bss precedes the
	// code of bss-first.
	for name, original := range map[string]string{
		"clang5.elf": "clang5.elf", "gcc5.elf": "gcc5.elf", "bss-first.elf": "bss-first.elf",
		"clang5.debug": "clang5.elf", "gcc5.debug": "gcc5.elf", "bss-first.debug": "bss-first.elf",
	} {
		f := open(t, name)
		for _, s := range fixture.ELF(t, original).Sections {
			if s.Flags&elf.SHF_ALLOC == 0 || s.Type == elf.SHT_NOBITS || s.Size == 0 {
				continue
			}
			if addr, err := f.AddrOfOffset(s.Offset + s.Size - 1); err != nil || addr != s.Addr+s.Size-1 {
				t.Errorf("%s: the end of %s is at %#x (%v), want %#x", name, s.Name, addr, err, s.Addr+s.Size-1)
			}
			if offset, err := f.OffsetOfAddr(s.Addr); err != nil || offset != s.Offset {
				t.Errorf("%s: %s is at offset %#x (%v), want %#x", name, s.Name, offset, err, s.Offset)
			}
		}
		if _, err := f.AddrOfOffset(1 << 30); err != symbolize.ErrUnmapped {
			t.Errorf("%s: got %v past the end", name, err)
		}
	}
}
