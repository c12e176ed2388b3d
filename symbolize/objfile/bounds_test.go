package objfile_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/resolvertest"
)

// onlyBounds hides every name that a file has.
var onlyBounds = []objfile.Option{objfile.FunctionBounds(), objfile.EditChain(func([]objfile.Link) []objfile.Link { return nil })}

func expectBounds(t *testing.T, r symbolize.Resolver, module string, entry, start, end uint64) {
	t.Helper()
	want := []symbolize.Frame{{Function: fmt.Sprintf("%s+%#x", module, entry), Entry: entry, Source: symbolize.BoundsSource}}
	for addr := start; addr < end; addr++ {
		if got, err := r.Resolve(nil, addr); !slices.Equal(got, want) {
			t.Fatalf("at %#x: got %v and %v, want %v", addr, got, err, want)
		}
	}
	if got, err := r.Resolve(nil, end); err == nil && got[0].Entry == entry {
		t.Errorf("%s goes on at %#x", want[0].Function, end)
	}
}

// The compiler gives a function's symbol and its FDE the same size.
func TestBoundsEqualTheSymbols(t *testing.T) {
	eachFixture(t, "gcc5.elf clang5.elf i386.elf aarch64.elf powerpc.elf riscv64.elf names-gcc.elf bss-first.elf", func(t *testing.T, name string) {
		data := fixture.Read(t, name)
		forms := map[string][]byte{"whole": data}
		if header := fixture.ELF(t, name).Section(".eh_frame_hdr"); header != nil {
			untabled, bare := bytes.Clone(data), bytes.Clone(data)
			untabled[header.Offset+2] = 0xff
			word := 4 * int(data[4])
			clear(bare[24+2*word:][:word])
			forms["no search table"], forms["no section headers"] = untabled, bare
		}
		for form, data := range forms {
			t.Run(form, func(t *testing.T) {
				f := openPath(t, put(t, t.TempDir(), name, data), onlyBounds...)
				resolvertest.Check(t, f, codeBytes(t, name), []uint64{0, math.MaxUint64})
				resolvertest.CheckNoAllocs(t, f, codeBytes(t, name))
				for _, s := range functionSymbols(t, fixture.Path(t, name)) {
					expectBounds(t, f, name, s.Value, s.Value, s.Value+s.Size)
				}
			})
		}
	})
}

// The addresses are those of llvm-objdump --function-starts and llvm-readobj --unwind.
func TestBoundsOfMachOAndPE(t *testing.T) {
	macho := open(t, "macho/no-symbols", objfile.FunctionBounds())
	text := rawMachO(t, "macho/x86_64").Section("__text")
	expectBounds(t, macho, "no-symbols", 0x460, 0x460, 0x490)
	expectBounds(t, macho, "no-symbols", 0x520, 0x520, text.Addr+text.Size)
	expect(t, macho, 0x490, "start")

	const base = 0x180001000
	chained := open(t, "pe/chained.dll", onlyBounds...)
	expectBounds(t, chained, "chained.dll", base, base, base+6)
	expectBounds(t, chained, "chained.dll", base+6, base+6, base+9)
	expectBounds(t, chained, "chained.dll", base, base+9, base+11)
	arm := open(t, "pe/exports-aarch64.dll", onlyBounds...)
	expectBounds(t, arm, "exports-aarch64.dll", base+0x94, base+0x94, base+0x94+56)
	expectMiss(t, arm, base+60, symbolize.ErrStripped) // a leaf function
}

func TestBoundsAreNamedAfterTheModule(t *testing.T) {
	outer := fixture.Symbol(t, "gcc5.elf", "outer")
	f := openBytes(t, fixture.Read(t, "stripped.elf"), objfile.FunctionBounds())
	expectBounds(t, f, fmt.Sprintf("%x", noteID(t, "gcc5.elf").BuildID), outer.Value, outer.Value, outer.Value+outer.Size)

	// This turns the first entry of .dynamic into DT_SONAME, with the first of the strings.
	const name = "aliases-stripped.elf"
	raw, data := fixture.ELF(t, name), fixture.Read(t, name)
	copy(data[raw.Section(".dynamic").Offset:], packed(uint64(14), uint64(1)))
	soname, _, _ := bytes.Cut(data[raw.Section(".dynstr").Offset+1:], []byte{0})
	s := functionSymbols(t, fixture.Path(t, "aliases.elf"))[0]
	expectBounds(t, openPath(t, put(t, t.TempDir(), "copy", data), onlyBounds...), string(soname), s.Value, s.Value, s.Value+s.Size)
}

func TestBoundsComeLast(t *testing.T) {
	leaf := fixture.Mark(t, "gcc5.elf", "leaf")
	answering := func(frame symbolize.Frame) symbolize.Resolver {
		return symbolize.ResolverFunc(func(dst []symbolize.Frame, _ uint64) ([]symbolize.Frame, error) { return append(dst, frame), nil })
	}
	for _, want := range []symbolize.Frame{{Function: "named"}, {File: "nameless.c", Line: 1}} {
		provide := func(context.Context, *objfile.Target) (symbolize.Resolver, error) { return answering(want), nil }
		for _, source := range []objfile.Option{
			objfile.Providers(objfile.Provider{Name: "own", HasLines: want.Line > 0, Open: provide}),
			objfile.EditChain(func(l []objfile.Link) []objfile.Link { return append(l, objfile.Link{Resolver: answering(want)}) }),
		} {
			f := open(t, "stripped.elf", objfile.FunctionBounds(), objfile.NamesOnly(), source)
			if got, err := f.Resolve(nil, leaf); err != nil || got[0] != want {
				t.Errorf("got %v and %v, want %v", got, err, want)
			}
		}
	}
}

func TestBoundsHideNothing(t *testing.T) {
	path := put(t, t.TempDir(), "linked.elf", fixture.Read(t, "linked.elf"))
	f, want := openPath(t, path, objfile.FunctionBounds()), openPath(t, path).Info()
	if _, err := f.Resolve(nil, fixture.Mark(t, "gcc5.elf", "leaf")); err != nil || !f.Incomplete() {
		t.Errorf("got %v, and incomplete is %v", err, f.Incomplete())
	}
	expectMiss(t, f, f.ImageBase(), symbolize.ErrNoDebugFile)
	want.Sources = append(want.Sources, objfile.Source{Name: symbolize.BoundsSource, Path: path})
	if got := f.Info(); !reflect.DeepEqual(got, want) || len(got.Searches) == 0 {
		t.Errorf("got %+v, want %+v", got, want)
	}
	for _, name := range []string{"gcc5.debug", "x86_64.rel", "pe/exports-i686.dll"} {
		if f := open(t, name, objfile.FunctionBounds()); hasSource(f, symbolize.BoundsSource) || len(f.Info().Problems) > 0 {
			t.Errorf("%s: got %+v", name, f.Info())
		}
	}
}

func TestDamagedFDESpoilsOnlyItsFunction(t *testing.T) {
	data, raw := fixture.Read(t, "stripped.elf"), fixture.ELF(t, "stripped.elf")
	header := raw.Section(".eh_frame_hdr")
	pairs := data[header.Offset+12:]
	first := header.Addr + uint64(int32(raw.ByteOrder.Uint32(pairs)))
	second := header.Addr + uint64(int32(raw.ByteOrder.Uint32(pairs[8:])))
	copy(pairs[4:8], pairs[12:])
	f := openPath(t, put(t, t.TempDir(), "app", data), objfile.FunctionBounds())
	_, err := f.Resolve(nil, first)
	if damage, ok := errors.AsType[*symbolize.DamageError](err); !ok || damage.Section != ".eh_frame_hdr" || len(f.Problems()) != 1 {
		t.Errorf("got %v and the problems %v", err, f.Problems())
	}
	expect(t, f, second, fmt.Sprintf("app+%#x", second))
}

// useBounds checks that the listing rises, and agrees with lookups.
func useBounds(t *testing.T, data []byte) {
	f, err := objfile.OpenBytes(data, append(onlyBounds, objfile.NoSearch())...)
	if err != nil {
		return
	}
	defer f.Close()
	var end uint64
	for r := range symbolize.Ranges(f, 0, math.MaxUint64) {
		if r.Start < end || r.End <= r.Start {
			t.Fatalf("%#x to %#x follows %#x", r.Start, r.End, end)
		}
		end = r.End
		for _, addr := range []uint64{r.Start, r.End - 1} {
			if got, err := f.Resolve(nil, addr); !slices.Equal(got, r.Frames) || (err == nil) != (r.Err == nil) {
				t.Fatalf("at %#x: got %v and %v, but the listing has %+v", addr, got, err, r)
			}
		}
	}
}

func TestRandomDamageToBounds(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	sound, raw := fixture.Read(t, "names-gcc.elf"), fixture.ELF(t, "names-gcc.elf")
	for range 3000 {
		data := bytes.Clone(sound)
		for range 3 {
			s := raw.Section([]string{".eh_frame", ".eh_frame_hdr"}[random.IntN(2)])
			data[s.Offset+random.Uint64N(s.Size)] = byte(random.Uint32())
		}
		useBounds(t, data)
	}
}

func FuzzBounds(f *testing.F) {
	for _, name := range []string{"stripped.elf", "powerpc.elf", "bss-first.elf", "macho/no-symbols", "pe/chained.dll"} {
		f.Add(fixture.Read(f, name))
	}
	f.Fuzz(useBounds)
}
