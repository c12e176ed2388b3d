package objfile_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/resolvertest"
)

// This file has what the tests of Mach-O and PE share.

type llvmAnswer struct {
	addr    uint64
	Address string
	Symbol  []struct {
		FunctionName, FileName  string
		Line, Column, StartLine int
	}
}

func (a *llvmAnswer) outermost() string { return a.Symbol[len(a.Symbol)-1].FunctionName }

func parseLLVM(t testing.TB, text []byte) (answers []llvmAnswer) {
	t.Helper()
	for line := range bytes.Lines(text) {
		var a llvmAnswer
		err := json.Unmarshal(line, &a)
		if err == nil {
			a.addr, err = strconv.ParseUint(a.Address, 0, 64)
		}
		if err != nil || len(a.Symbol) == 0 {
			t.Fatalf("%s: %v", line, err)
		}
		// LLVM keeps i386's underscore where it takes a name from the symbols.
		if bytes.Contains(line, []byte("i686")) {
			a.Symbol[len(a.Symbol)-1].FunctionName = strings.TrimPrefix(a.outermost(), "_")
		}
		answers = append(answers, a)
	}
	if len(answers) == 0 {
		t.Fatal("llvm-symbolizer gave no answers")
	}
	return answers
}

// recorded returns what llvm-symbolizer said of each instruction of a fixture,
// less the lists of constructors that GNU ld puts among them.
func recorded(t testing.TB, name string) []llvmAnswer {
	return slices.DeleteFunc(parseLLVM(t, fixture.Read(t, name+".llvm")), func(a llvmAnswer) bool {
		return strings.HasSuffix(a.outermost(), "TOR_LIST__")
	})
}

var cloneSuffix = regexp.MustCompile(`(\.(abi0|cold|constprop|isra|part|\d+))+$`)

// withoutClone drops a suffix such as ".isra.0", which only symbols have.
func withoutClone(name string) string { return cloneSuffix.ReplaceAllString(name, "") }

func (a *llvmAnswer) equals(frames []symbolize.Frame) bool {
	for i, f := range frames[:min(len(frames), len(a.Symbol))] {
		w := a.Symbol[i]
		samePlace := f.Line == w.Line && (f.Line == 0 || f.Column == w.Column && path.Clean(f.File) == path.Clean(w.FileName))
		if !samePlace || withoutClone(f.Function) != withoutClone(w.FunctionName) {
			return false
		}
	}
	return len(frames) == len(a.Symbol)
}

func addrsOf(answers []llvmAnswer) (addrs []uint64) {
	for _, a := range answers {
		addrs = append(addrs, a.addr)
	}
	return addrs
}

func expectAnswers(t *testing.T, f *objfile.File, answers []llvmAnswer) {
	t.Helper()
	resolvertest.Check(t, f, addrsOf(answers), []uint64{math.MaxUint64 - 1})
	for _, want := range answers {
		if got, err := f.Resolve(nil, want.addr); !want.equals(got) {
			t.Fatalf("at %#x: got %+v and %v, want %+v", want.addr, got, err, want.Symbol)
		}
	}
	resolvertest.CheckNoAllocs(t, f, addrsOf(answers))
	if problems := f.Info().Problems; len(problems) > 0 {
		t.Error(problems)
	}
}

// expectNames wants every instruction of the named functions to have its
// function's name, and all others to be misses. The padding that follows a
// function may be either.
func expectNames(t *testing.T, f *objfile.File, answers []llvmAnswer, source string, miss symbolize.Miss, named ...string) {
	t.Helper()
	for _, a := range answers {
		got, err := f.Resolve(nil, a.addr)
		switch want := a.outermost(); {
		case err == miss && (!slices.Contains(named, want) || a.Symbol[0].StartLine == 0 && miss != 0):
		case err != nil || !slices.Contains(named, want) || got[0].Function != want || got[0].Source != source:
			t.Fatalf("at %#x in %s: got %+v and %v", a.addr, want, got, err)
		}
	}
	resolvertest.CheckNoAllocs(t, f, addrsOf(answers))
}

func functionsOf(answers []llvmAnswer) (names []string) {
	for _, a := range answers {
		names = append(names, a.outermost())
	}
	return slices.Compact(names)
}

func openBytes(t testing.TB, data []byte, opts ...objfile.Option) *objfile.File {
	t.Helper()
	f, err := objfile.OpenBytes(data, opts...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { f.Close() })
	return f
}

// expectDamage wants the cause from opening data, or else among its problems.
func expectDamage(t *testing.T, data []byte, cause string) {
	t.Helper()
	f, err := objfile.OpenBytes(data)
	if err == nil {
		err = errors.Join(f.Info().Problems...)
	}
	if _, ok := errors.AsType[*symbolize.DamageError](err); !ok || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, want damage and %q", err, cause)
	}
}

// useForeign asks a Mach-O or PE file all that can be asked.
func useForeign(t *testing.T, data []byte) {
	f, err := objfile.OpenBytes(data, objfile.FunctionBounds(), objfile.DebugDirs(), objfile.Root(fixture.Path(t, "src")))
	if err != nil {
		return
	}
	defer f.Close()
	var addrs []uint64
	for _, name := range []string{"__text", ".text"} {
		start, ok := f.SectionAddr(name)
		for i := uint64(0); ok && i < 100; i++ {
			addrs = append(addrs, start+3*i)
		}
	}
	results, _ := symbolize.Batch(context.Background(), f, addrs)
	for i, addr := range addrs {
		frames, err := f.Resolve(nil, addr)
		if (err == nil) == (len(frames) == 0) || (results[i].Err == nil) == (len(results[i].Frames) == 0) {
			t.Fatalf("at %#x: %+v and %v, in a batch %+v", addr, frames, err, results[i])
		}
		f.ByAddr(addr)
		f.AddrOfOffset(addr - f.ImageBase())
		f.OffsetOfAddr(addr)
	}
	var end uint64
	for r := range symbolize.Ranges(f, 0, math.MaxUint64) {
		if r.Start < end || r.End <= r.Start {
			t.Fatalf("%#x to %#x follows %#x", r.Start, r.End, end)
		}
		end = r.End
	}
	f.ByName("before")
	f.Info()
}

var (
	machOSeeds = []string{"debugmap/timed", "macho/x86_64", "macho/no-symbols", "macho/x86_64.dwarf", "macho/arm64_32.dwarf", "macho/universal.dwarf"}
	peSeeds    = []string{"pe/gcc-i686.dll", "pe/compressed.dll", "pe/clang-aarch64.dll", "pe/linked.dll", "pe/msvc.dll", "pe/chained.dll"}
)

func fuzzFrom(f *testing.F, seeds []string) {
	for _, name := range seeds {
		f.Add(fixture.Read(f, name))
	}
	f.Fuzz(useForeign)
}

func FuzzMachO(f *testing.F) { fuzzFrom(f, machOSeeds) }
func FuzzPE(f *testing.F)    { fuzzFrom(f, peSeeds) }

func TestRandomDamageToMachOAndPE(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for _, name := range slices.Concat(machOSeeds, peSeeds) {
		whole := fixture.Read(t, name)
		for range 60 {
			data := bytes.Clone(whole)
			for hits := 1 << rng.IntN(5); hits > 0; {
				if at := rng.IntN(len(data)); data[at] != 0 || rng.IntN(32) == 0 { // much is padding
					data[at], hits = byte(rng.Uint32()>>rng.IntN(32)), hits-1
				}
			}
			useForeign(t, data)
		}
		for range 20 {
			useForeign(t, whole[:rng.IntN(len(whole))])
		}
	}
}

// afterEachFailure fails one read of data in each round, a later one each time.
// Whatever first then gives, check must pass.
func afterEachFailure(t *testing.T, data []byte, first, check func(*objfile.File), opts ...objfile.Option) {
	t.Helper()
	for failAt, reads := 1, 1; failAt <= reads; failAt++ {
		r := &watchedReader{data: data, before: func(int64) error { return nil }}
		f, err := objfile.OpenReader(r, int64(len(data)), opts...)
		if err != nil {
			t.Fatal(err)
		}
		reads, r.before = 0, func(int64) error {
			if reads++; reads == failAt {
				return errors.New("flaky")
			}
			return nil
		}
		first(f)
		r.before = func(int64) error { return nil }
		check(f)
		f.Close()
	}
}

func TestFailedReadsOfMachOAndPEAreRetried(t *testing.T) {
	for _, name := range []string{"macho/x86_64", "macho/no-symbols", "macho/x86_64.dwarf", "pe/compressed.dll", "pe/linked.dll", "pe/msvc.dll"} {
		data := fixture.Read(t, name)
		steady := openBytes(t, data)
		symbol, err := steady.ByName("before")
		if err != nil {
			t.Fatal(name, err)
		}
		want, _ := steady.Resolve(nil, symbol.Addr+4)
		afterEachFailure(t, data, func(f *objfile.File) { f.Resolve(nil, symbol.Addr+4) }, func(f *objfile.File) {
			if got, err := f.Resolve(nil, symbol.Addr+4); err != nil || !slices.Equal(got, want) {
				t.Errorf("%s: got %+v and %v, want %+v", name, got, err, want)
			}
		})
	}
}

func TestOpeningMachOAndPEReadsOnlyHeaders(t *testing.T) {
	for _, name := range slices.Concat(machOSeeds[:4], peSeeds) {
		reads := 0
		r := &watchedReader{data: fixture.Read(t, name), before: func(int64) error { reads++; return nil }}
		// Each format's magic number, two headers, and PE's long section names.
		if _, err := objfile.OpenReader(r, int64(len(r.data))); err != nil || reads > 8 {
			t.Errorf("%s: %d reads and %v", name, reads, err)
		}
	}
}
