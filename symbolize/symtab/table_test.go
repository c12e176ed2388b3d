package symtab_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/resolvertest"
	"github.com/symkit/symkit/symbolize/symtab"
)

type opener func(io.ReaderAt, int64) (*symtab.Table, error)

func open(t *testing.T, from opener, data []byte) *symtab.Table {
	t.Helper()
	table, err := from(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	return table
}

// expect wants the function name at addr, or a miss for "".
func expect(t *testing.T, table *symtab.Table, addr uint64, name string) {
	t.Helper()
	frames, err := table.Resolve(nil, addr)
	if name == "" && err != symbolize.ErrBetweenSymbols || name != "" && (err != nil || frames[0].Function != name) {
		t.Errorf("at %#x: got %+v and %v, want %q", addr, frames, err, name)
	}
}

func TestAgreesWithBruteForce(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 100 {
		symbols := make([]symtab.Symbol, rng.IntN(200))
		for i := range symbols {
			symbols[i] = symtab.Symbol{Name: fmt.Sprintf("f%03d", i), Addr: rng.Uint64N(1000), Size: 1 + rng.Uint64N(30)}
		}
		table := symtab.New("test", symbols)
		for addr := range uint64(1040) {
			var best symtab.Symbol
			for _, s := range symbols {
				if addr-s.Addr < s.Size && (best.Name == "" || s.Addr > best.Addr || s.Addr == best.Addr && s.Size < best.Size) {
					best = s
				}
			}
			expect(t, table, addr, best.Name)
		}
		for _, s := range symbols {
			if got, err := table.ByName(s.Name); got != s || err != nil {
				t.Fatalf("got %+v and %v, want %+v", got, err, s)
			}
		}
	}
}

func TestAgreesWithDebugELF(t *testing.T) {
	for _, name := range []string{"gcc5.elf", "i386.elf", "powerpc.elf", "aarch64.elf", "riscv64.elf"} {
		table := open(t, symtab.Static, fixture.Read(t, name))
		symbols, _ := fixture.ELF(t, name).Symbols()
		var hits []uint64
		for _, s := range symbols {
			want := symtab.Symbol{Name: s.Name, Addr: s.Value, Size: s.Size}
			if s.Size == 0 {
				continue
			} else if elf.ST_TYPE(s.Info) == elf.STT_OBJECT {
				want.Kind = symtab.Data
			} else {
				hits = append(hits, s.Value)
			}
			byName, _ := table.ByName(s.Name)
			for addr := s.Value; addr < s.Value+s.Size; addr++ { // the labels within do not count
				if got, err := table.ByAddr(addr); got != want || byName != want {
					t.Fatalf("%s at %#x: got %+v (%v) and by name %+v, want %+v", name, addr, got, err, byName, want)
				}
			}
		}
		misses := []uint64{0, math.MaxUint64, fixture.Symbol(t, name, "orders").Value}
		resolvertest.Check(t, open(t, symtab.Static, fixture.Read(t, name)), hits, misses)
		resolvertest.CheckNoAllocs(t, table, append(hits, misses...))
	}
}

func TestAliasesVersionsAndIfuncs(t *testing.T) {
	at := func(symbol string) uint64 { return fixture.Symbol(t, "aliases.elf", symbol).Value }
	for _, c := range []struct {
		from           opener
		name, resolver string
	}{{symtab.Static, "aliases.elf", "pick_copy"}, {symtab.Dynamic, "aliases-stripped.elf", "copy"}, {symtab.Dynamic, "aliases-bare.elf", "copy"}} {
		table := open(t, c.from, fixture.Read(t, c.name))
		expect(t, table, at("__libc_take"), "take")
		expect(t, table, at("api_old"), "api")
		expect(t, table, at("api_new"), "api")
		expect(t, table, at("pick_copy"), c.resolver)
		if got, err := table.ByName("api"); err != nil || got.Addr != at("api_new") {
			t.Errorf("%s: got %+v and %v, want the default version", c.name, got, err)
		}
		if got, err := table.ByName("copy"); err != nil || got.Kind != symtab.IFunc {
			t.Errorf("%s: got %+v and %v, want an ifunc", c.name, got, err)
		}
	}
}

func TestSizelessSymbolStretchesOnlyInAFullTable(t *testing.T) {
	data, start := fixture.Read(t, "sizeless.elf"), fixture.Symbol(t, "sizeless.elf", "sizeless").Value
	static, dynamic := open(t, symtab.Static, data), open(t, symtab.Dynamic, data)
	expect(t, static, start+2, "sizeless")
	expect(t, static, start+3, "hidden")
	expect(t, dynamic, start, "sizeless")
	expect(t, dynamic, start+3, "")
}

func TestThumbBitsAndMappingSymbols(t *testing.T) {
	const name = "thumb.elf"
	table, odd := open(t, symtab.Static, fixture.Read(t, name)), fixture.Symbol(t, name, "thumb_function").Value
	for addr := odd - 1; addr < odd+9; addr++ { // code, data, then code again
		expect(t, table, addr, "thumb_function")
	}
	expect(t, table, fixture.Symbol(t, name, "arm_function").Value, "arm_function")
	data := fixture.Symbol(t, name, "odd_byte").Value
	if got, err := table.ByAddr(data); err != nil || got.Addr != data || odd%2 != 1 || data%2 != 1 {
		t.Errorf("got %+v and %v, want data at the odd %#x", got, err, data)
	}
}

func TestFunctionDescriptors(t *testing.T) {
	const name = "powerpc64.elf"
	if in := fixture.ELF(t, name).Sections[fixture.Symbol(t, name, "outer").Section]; in.Name != ".opd" {
		t.Fatalf("the symbol is in %s", in.Name)
	}
	expect(t, open(t, symtab.Static, fixture.Read(t, name)), fixture.Mark(t, name, "leaf"), "outer")
}

func TestNoStringPerSymbol(t *testing.T) {
	symbols := make([]symtab.Symbol, 10_000)
	for i := range symbols {
		symbols[i] = symtab.Symbol{Name: fmt.Sprint("function", i), Addr: uint64(16 * i), Size: 16}
	}
	allocs := testing.AllocsPerRun(1, func() {
		table := symtab.New("test", symbols)
		for _, s := range symbols {
			table.ByName(s.Name)
		}
	})
	if allocs > 500 {
		t.Errorf("%d symbols took %v allocations", len(symbols), allocs)
	}
}

func TestDamagedNameSpoilsOneSymbol(t *testing.T) {
	const name = "gcc5.elf"
	data, raw := fixture.Read(t, name), fixture.ELF(t, name)
	symbols, _ := raw.Symbols()
	for i, s := range symbols {
		if s.Name == "outer" {
			binary.LittleEndian.PutUint32(data[raw.Section(".symtab").Offset+uint64(24*(i+1)):], 1<<30)
		}
	}
	table := open(t, symtab.Static, data)
	expect(t, table, fixture.Mark(t, name, "helper"), "helper")
	_, err := table.Resolve(nil, fixture.Mark(t, name, "outer"))
	if damage, ok := errors.AsType[*symbolize.DamageError](err); !ok || damage.Section != ".strtab" {
		t.Errorf("got %v, want damage in .strtab", err)
	}
	if _, err := table.ByName("helper"); err != nil {
		t.Error(err)
	}
}

func TestOpenErrors(t *testing.T) {
	stripped := fixture.Read(t, "stripped.elf")
	if _, err := symtab.Static(bytes.NewReader(stripped), int64(len(stripped))); err != symbolize.ErrStripped {
		t.Errorf("a stripped file gave %v", err)
	}
	if _, err := symtab.Dynamic(strings.NewReader("text"), 4); err == nil || !strings.Contains(err.Error(), "not an ELF") {
		t.Errorf("text gave %v", err)
	}
}

func FuzzELF(f *testing.F) {
	for _, name := range fixture.Glob(f, "aliases*.elf", "sizeless-bare.elf", "thumb.elf", "powerpc64.elf", "module.rel") {
		f.Add(fixture.Read(f, name))
	}
	for _, name := range fixture.Glob(f, "symbols/labels.so", "symbols/oddities*") {
		f.Add(fixture.Read(f, "symbols/"+name))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, from := range []opener{symtab.Static, symtab.Dynamic} {
			table, err := from(bytes.NewReader(data), int64(len(data)))
			if err != nil {
				continue
			}
			for s := range table.From(0) {
				if got, err := table.ByAddr(s.Addr); err == nil && got.Addr > s.Addr {
					t.Fatalf("%+v does not cover %#x", got, s.Addr)
				}
				if got, err := table.ByName(s.Name); err == nil && got.Name != s.Name {
					t.Fatalf("got %+v for %q", got, s.Name)
				}
			}
		}
	})
}
