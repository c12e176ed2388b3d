package objfile_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"slices"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
)

func TestStrippedFileGivesNoWrongName(t *testing.T) {
	at := func(symbol string) uint64 { return fixture.Symbol(t, "sizeless.elf", symbol).Value }
	for name, reason := range map[string]symbolize.Miss{
		"sizeless-stripped.elf": symbolize.ErrStripped, "sizeless-bare.elf": symbolize.ErrStripped,
		"sizeless-exports.elf": symbolize.ErrBetweenSymbols,
	} {
		f := open(t, name)
		expect(t, f, at("sizeless"), "sizeless")
		expect(t, f, at("exported")+1, "exported")
		expect(t, f, at("caller")+1, "caller")
		expectMiss(t, f, at("hidden"), reason)     // after a sizeless export
		expectMiss(t, f, at("hidden_too"), reason) // after a sized one
		expectMiss(t, f, 1<<30, symbolize.ErrUnmapped)
	}
}

func TestMiniDebugInfo(t *testing.T) {
	const name = "sizeless-mini.elf"
	at := func(symbol string) uint64 { return fixture.Symbol(t, "sizeless.elf", symbol).Value }
	f := open(t, name)
	for _, function := range []string{"hidden", "hidden_too", "exported", "sizeless"} {
		expect(t, f, at(function)+1, function)
	}
	if source := f.Info().Sources[0].Name; source != "minidebuginfo" {
		t.Errorf("the first source is %s", source)
	}

	data := fixture.Read(t, name)
	data[fixture.ELF(t, name).Section(".gnu_debugdata").Offset+60] ^= 0x10
	f = openPath(t, put(t, t.TempDir(), name, data))
	expect(t, f, at("exported"), "exported")
	_, err := f.Resolve(nil, at("hidden"))
	if damage, ok := errors.AsType[*symbolize.DamageError](err); !ok || damage.Section != ".gnu_debugdata" || len(f.Info().Problems) != 1 {
		t.Errorf("got %v and problems %v, want damage in .gnu_debugdata", err, f.Info().Problems)
	}
}

// callTarget decodes the call instruction at addr.
func callTarget(t *testing.T, f *elf.File, addr uint64) uint64 {
	text := f.Section(".text")
	code, err := text.Data()
	if err != nil {
		t.Fatal(err)
	}
	if code = code[addr-text.Addr:]; f.Machine == elf.EM_AARCH64 {
		return addr + uint64(int32(binary.LittleEndian.Uint32(code)<<6)>>4)
	}
	return addr + 5 + uint64(int32(binary.LittleEndian.Uint32(code[1:])))
}

func TestPLTStubs(t *testing.T) {
	eachFixture(t, "stubs-*", func(t *testing.T, name string) {
		f, raw := open(t, name), fixture.ELF(t, name)
		for _, callee := range []string{"first", "second", "taken", "chosen"} {
			stub := callTarget(t, raw, fixture.Mark(t, name, callee))
			expect(t, f, stub, callee+"@plt")
			if frames := expect(t, f, stub+7, callee+"@plt"); frames[0].Entry != stub || frames[0].Source != "plt" {
				t.Errorf("got %+v, want the entry %#x", frames[0], stub)
			}
		}
		expectMiss(t, f, raw.Section(".plt").Addr+8, symbolize.ErrBetweenSymbols) // the header
	})
}

func TestIfuncStubIsNamedAfterAFailedRead(t *testing.T) {
	const name = "stubs-lld.elf"
	stub := callTarget(t, fixture.ELF(t, name), fixture.Mark(t, name, "chosen"))
	onlyStubs := objfile.EditChain(func(links []objfile.Link) []objfile.Link { return links[len(links)-1:] })
	afterEachFailure(t, fixture.Read(t, name), func(f *objfile.File) { f.Resolve(nil, stub) }, func(f *objfile.File) { expect(t, f, stub, "chosen@plt") }, onlyStubs)
}

func TestLazyHalfOfAStub(t *testing.T) {
	eachFixture(t, "stubs-*-ibt.elf", func(t *testing.T, name string) {
		// The n-th entry after the header belongs to the n-th of .plt.sec.
		raw := fixture.ELF(t, name)
		offset := callTarget(t, raw, fixture.Mark(t, name, "second")) - raw.Section(".plt.sec").Addr
		expect(t, open(t, name), raw.Section(".plt").Addr+16+offset, "second@plt")
	})
}

func TestNamesOnlyReadsNoDWARF(t *testing.T) {
	const name = "gcc5.elf"
	info := fixture.ELF(t, name).Section(".debug_info")
	r := &watchedReader{data: fixture.Read(t, name), before: func(offset int64) error {
		if uint64(offset)-info.Offset < info.Size {
			t.Error("read .debug_info")
		}
		return nil
	}}
	f, err := objfile.OpenReader(r, int64(len(r.data)), objfile.NamesOnly())
	if err != nil {
		t.Fatal(err)
	}
	expect(t, f, fixture.Mark(t, name, "leaf"), "outer")

	// Without symbols it falls back on DWARF.
	data := bytes.Clone(r.data)
	symbols := fixture.ELF(t, name).Section(".symtab")
	clear(data[symbols.Offset:][:symbols.Size])
	if f, err = objfile.OpenBytes(data, objfile.NamesOnly()); err != nil {
		t.Fatal(err)
	}
	expect(t, f, fixture.Mark(t, name, "leaf"), inlinedChain...)
}

func TestEditChain(t *testing.T) {
	const name = "gcc5.elf"
	last := symbolize.ResolverFunc(func(dst []symbolize.Frame, _ uint64) ([]symbolize.Frame, error) {
		return append(dst, symbolize.Frame{Function: "elsewhere"}), nil
	})
	f := open(t, name, objfile.EditChain(func(links []objfile.Link) []objfile.Link {
		links = slices.DeleteFunc(links, func(l objfile.Link) bool { return l.Name == "dwarf" })
		return append(links, objfile.Link{Name: "mine", Resolver: last})
	}))
	expect(t, f, fixture.Mark(t, name, "leaf"), "outer")
	expect(t, f, 1<<40, "elsewhere")
}

func TestDataAndLookup(t *testing.T) {
	want := fixture.Symbol(t, "gcc5.elf", "orders")
	eachFixture(t, "gcc5.elf linked.elf", func(t *testing.T, name string) {
		f := open(t, name)
		byAddr, err := f.ByAddr(want.Value + want.Size - 1)
		byName, nameErr := f.ByName("orders")
		if err != nil || nameErr != nil || byAddr != byName || byName.Addr != want.Value || byName.Size != want.Size {
			t.Errorf("got %+v (%v) and %+v (%v), want %+v", byAddr, err, byName, nameErr, want)
		}
		expectMiss(t, f, want.Value, symbolize.ErrBetweenSymbols)
		if _, err := f.ByName("absent"); !errors.Is(err, symbolize.ErrNotFound) {
			t.Error(err)
		}
	})
}
