package objfile_test

import (
	"bytes"
	"debug/macho"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/gsym"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/resolvertest"
)

// compiledAt is the time that the recipe gives the objects.
var compiledAt = time.Unix(1_000_000_000, 0)

func mapped(t testing.TB, name string) []byte { return fixture.Read(t, "debugmap/"+name) }

func putAt(t testing.TB, dir, name string, data []byte, when time.Time) string {
	path := put(t, dir, name, data)
	if err := os.Chtimes(path, when, when); err != nil {
		t.Fatal(err)
	}
	return path
}

// putBuild lays out a library with its objects, and returns its path. Some of
// those can have other contents, or with nil, be missing.
func putBuild(t testing.TB, dir string, library []byte, replaced map[string][]byte) string {
	for _, name := range []string{"main.o", "other.o", "lib.a"} {
		data, ok := replaced[name]
		if !ok {
			data = mapped(t, name)
		}
		if data != nil {
			putAt(t, dir, name, data, compiledAt)
		}
	}
	return put(t, dir, "library", library)
}

// mappedAnswers leaves out padding, stubs, and the twins, of which LLVM takes the last.
func mappedAnswers(t testing.TB) []llvmAnswer {
	return slices.DeleteFunc(recorded(t, "debugmap/timed"), func(a llvmAnswer) bool {
		return a.Symbol[0].StartLine == 0 || strings.HasSuffix(a.outermost(), "_twin")
	})
}

func TestDebugMapAgreesWithLLVM(t *testing.T) {
	for _, library := range []string{"timed", "untimed"} {
		for name, replaced := range map[string]map[string][]byte{
			"as linked":     nil,
			"universal":     {"other.o": mapped(t, "universal.o"), "lib.a": mapped(t, "universal.a")},
			"GNU's archive": {"lib.a": mapped(t, "gnu.a")},
		} {
			t.Run(library+"/"+name, func(t *testing.T) {
				path := putBuild(t, t.TempDir(), mapped(t, library), replaced)
				f := openPath(t, path)
				expectAnswers(t, f, mappedAnswers(t))
				expectSameAsDSYM(t, f, open(t, "debugmap/timed.dwarf"))
				if info := f.Info(); !info.HasLines || info.Sources[0] != (objfile.Source{Name: "debugmap", Path: path}) || f.Incomplete() {
					t.Errorf("got %+v, or it is incomplete", info)
				}
			})
		}
	}
}

// expectSameAsDSYM compares the frames at each byte of code, and returns how many had lines.
func expectSameAsDSYM(t *testing.T, r symbolize.Resolver, dSYM *objfile.File) (withLines int) {
	t.Helper()
	start, _ := dSYM.SectionAddr("__text")
	end, _ := dSYM.SectionAddr("__stubs")
	for addr := start; addr < end; addr++ {
		got, _ := r.Resolve(nil, addr)
		want, _ := dSYM.Resolve(nil, addr)
		for i := range want {
			if want[i].Source == "dwarf" {
				want[i].Source = "debugmap"
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("at %#x:\n got %+v\nwant %+v", addr, got, want)
		}
		if len(got) > 0 && got[0].Line > 0 {
			withLines++
		}
	}
	if withLines < int(end-start)/2 || withLines == 0 {
		t.Fatalf("only %d addresses from %#x to %#x have lines", withLines, start, end)
	}
	return withLines
}

// expectLinesOutside wants names alone for the code of some source files, and
// LLVM's answers for the rest.
func expectLinesOutside(t *testing.T, f *objfile.File, sources ...string) {
	t.Helper()
	for _, want := range mappedAnswers(t) {
		got, err := f.Resolve(nil, want.addr)
		right := want.equals(got)
		if slices.Contains(sources, filepath.Base(want.Symbol[len(want.Symbol)-1].FileName)) {
			right = len(got) == 1 && got[0].Function == want.outermost() && got[0].Source == "symtab"
		} else if want.Symbol[0].Line == 0 { // so LLVM may name no file
			continue
		}
		if !right {
			t.Fatalf("at %#x: got %+v and %v, where LLVM has %+v", want.addr, got, err, want.Symbol)
		}
	}
}

var allSources = []string{"main.c", "other.c", "left.c", "right.c"}

func TestBadObjectLeavesTheSymbol(t *testing.T) {
	archive := mapped(t, "lib.a")
	for name, c := range map[string]struct {
		library, object string
		data            []byte
		cause           string
		is              error
		lost            []string
	}{
		"missing":       {"timed", "other.o", nil, "1 of the debug map's 4 objects, such as other.o", fs.ErrNotExist, []string{"other.c"}},
		"edited":        {"untimed", "other.o", mapped(t, "edited.o"), "other.o: ", objfile.ErrMismatch, []string{"other.c"}},
		"another":       {"untimed", "other.o", mapped(t, "main.o"), "it has no function _o", objfile.ErrMismatch, []string{"other.c"}},
		"a library":     {"untimed", "other.o", mapped(t, "timed"), "no object with debug information", nil, []string{"other.c"}},
		"empty":         {"untimed", "other.o", []byte{}, "not an ELF, Mach-O", nil, []string{"other.c"}},
		"no archive":    {"timed", "lib.a", mapped(t, "main.o"), "lib.a(member.o): ", objfile.ErrMismatch, []string{"left.c", "right.c"}},
		"cut archive":   {"timed", "lib.a", archive[:len(archive)-100], "lib.a(member.o): damaged archive", nil, []string{"right.c"}},
		"newer member":  {"timed", "lib.a", bytes.Replace(archive, []byte("1000000001"), []byte("1000000002"), 1), "linked of 2001-09-09 01:46:41", objfile.ErrMismatch, []string{"right.c"}},
		"equal members": {"untimed", "lib.a", slices.Concat(archive, archive[len("!<arch>\n"):]), "2 members have its name", nil, []string{"left.c", "right.c"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := openPath(t, putBuild(t, t.TempDir(), mapped(t, c.library), map[string][]byte{c.object: c.data}))
			expectLinesOutside(t, f, c.lost...)
			resolvertest.Check(t, f, addrsOf(mappedAnswers(t)), nil)
			resolvertest.CheckNoAllocs(t, f, addrsOf(mappedAnswers(t)))
			err := errors.Join(f.Problems()...)
			if err == nil || !strings.Contains(err.Error(), c.cause) || c.is != nil && !errors.Is(err, c.is) || !f.Incomplete() {
				t.Errorf("got %v, want %q, or it is complete", err, c.cause)
			}
		})
	}
}

// withObjectPaths returns the fixture with other paths in its debug map.
func withObjectPaths(t testing.TB, library string, rename func(string) string) []byte {
	data, le := mapped(t, library), binary.LittleEndian
	raw, err := macho.NewFile(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	table := data[bytes.Index(data, raw.Symtab.Raw()):]
	symbols, names := le.Uint32(table[8:]), le.Uint32(table[16:])
	var added []byte
	for i, s := range raw.Symtab.Syms {
		if s.Type == 0x66 {
			le.PutUint32(data[int(symbols)+16*i:], uint32(len(data)+len(added))-names)
			added = append(added, rename(s.Name)+"\x00"...)
		}
	}
	le.PutUint32(table[20:], uint32(len(data)+len(added))-names)
	return append(data, added...)
}

// An edit may move lines and leave the code as it was, so only the time shows it.
func TestRebuiltObjectIsRefused(t *testing.T) {
	for library, cause := range map[string]string{"timed": "the one that was linked of 2001-09-09 01:46:40", "untimed": "newer than the program"} {
		dir := filepath.Join(t.TempDir(), "build (2)")
		path := putBuild(t, dir, withObjectPaths(t, library, func(name string) string { return filepath.Join(dir, name) }), nil)
		expectLinesOutside(t, openPath(t, path))
		putAt(t, dir, "other.o", mapped(t, "other.o"), time.Now().Add(time.Hour))
		f := openPath(t, path)
		expectLinesOutside(t, f, "other.c")
		if !slices.ContainsFunc(f.Info().Searches, func(s objfile.Search) bool {
			return s.For == "object file" && filepath.Base(s.Path) == "other.o" && errors.Is(s.Err, objfile.ErrMismatch) && strings.Contains(s.Err.Error(), cause)
		}) {
			t.Errorf("got %v, want %q", f.Info().Searches, cause)
		}
	}
}

func TestDebugMapObeysOptions(t *testing.T) {
	build, elsewhere := t.TempDir(), t.TempDir()
	library := putBuild(t, build, mapped(t, "timed"), nil)
	expectLinesOutside(t, openPath(t, library, objfile.NoSearch()), allSources...)
	expectLinesOutside(t, openPath(t, library, objfile.NamesOnly()), allSources...)
	expectLinesOutside(t, openBytes(t, mapped(t, "timed"), objfile.DebugDirs(build)))

	absolute := withObjectPaths(t, "timed", func(name string) string { return filepath.Join(build, name) })
	expectLinesOutside(t, openBytes(t, absolute))
	expectLinesOutside(t, openBytes(t, absolute, objfile.Root(elsewhere)), allSources...)
	rooted := withObjectPaths(t, "timed", func(name string) string { return "/../" + name })
	expectLinesOutside(t, openBytes(t, rooted, objfile.Root(build)))
	expectLinesOutside(t, openBytes(t, rooted, objfile.Root(filepath.Dir(put(t, build, "inner/file", nil)))), allSources...)

	f := openPath(t, put(t, elsewhere, "library", mapped(t, "timed")))
	if info := f.Info(); info.HasLines || info.Sources[0].Name != "symtab" || len(info.Problems) != 1 || !f.Incomplete() {
		t.Errorf("without any object: got %+v, or it is complete", info)
	}

	f = openPath(t, library, objfile.Budget(24<<10))
	if err := errors.Join(f.Info().Problems...); !errors.Is(err, symbolize.ErrBudget) {
		t.Errorf("with a tiny budget: got %v", err)
	}
}

func objectsTried(f *objfile.File) int {
	return len(slices.DeleteFunc(f.Info().Searches, func(s objfile.Search) bool { return s.For != "object file" }))
}

func TestDSYMComesBeforeDebugMap(t *testing.T) {
	dir := t.TempDir()
	put(t, dir, "library.dSYM/Contents/Resources/DWARF/library", mapped(t, "timed.dwarf"))
	f := openPath(t, putBuild(t, dir, mapped(t, "timed"), nil))
	expectAnswers(t, f, mappedAnswers(t))
	if n := objectsTried(f); n > 0 {
		t.Errorf("it looked for %d objects", n)
	}
}

func TestObjectsAreOpenedOnNeed(t *testing.T) {
	dir := t.TempDir()
	f := openPath(t, putBuild(t, dir, mapped(t, "timed"), map[string][]byte{"other.o": nil}))
	start, _ := f.ByName("start")
	before := f.Memory()
	if frames, err := f.Resolve(nil, start.Addr); err != nil || frames[0].Line == 0 || f.Memory() <= before {
		t.Fatalf("got %+v and %v, and %d bytes after %d", frames, err, f.Memory(), before)
	}
	putAt(t, dir, "other.o", mapped(t, "other.o"), compiledAt)
	expectLinesOutside(t, f)
	f.Close()
	if _, err := f.Resolve(nil, start.Addr); err != fs.ErrClosed {
		t.Errorf("after Close: %v", err)
	}
}

func TestDebugMapIsIndexed(t *testing.T) {
	var index bytes.Buffer
	if _, err := gsym.Write(t.Context(), &index, openPath(t, putBuild(t, t.TempDir(), mapped(t, "timed"), nil))); err != nil {
		t.Fatal(err)
	}
	f := openBytes(t, index.Bytes())
	for _, want := range mappedAnswers(t) {
		got, err := f.Resolve(nil, want.addr)
		for i := range min(len(got), len(want.Symbol)) {
			got[i].Column = want.Symbol[i].Column // which GSYM lacks
		}
		if !want.equals(got) {
			t.Fatalf("at %#x: got %+v and %v, want %+v", want.addr, got, err, want.Symbol)
		}
	}
}

// expectStubs takes the output of llvm-objdump --macho --indirect-symbols.
func expectStubs(t *testing.T, f *objfile.File, listing string) (count int) {
	t.Helper()
	amongStubs := false
	for line := range strings.Lines(listing) {
		var addr, index uint64
		var name string
		if strings.HasPrefix(line, "Indirect symbols") {
			amongStubs = strings.Contains(line, "stubs)")
		} else if _, err := fmt.Sscanf(line, "0x%x %d %s", &addr, &index, &name); err == nil && amongStubs {
			want := []symbolize.Frame{{Function: strings.TrimPrefix(name, "_") + "@plt", Entry: addr, Source: "plt"}}
			for _, at := range []uint64{addr, addr + 5} {
				if got, err := f.Resolve(nil, at); !slices.Equal(got, want) {
					t.Errorf("at %#x: got %+v and %v, want %+v", at, got, err, want)
				}
			}
			count++
		}
	}
	if count == 0 {
		t.Errorf("there are no stubs in %s", listing)
	}
	return count
}

func TestMachOStubs(t *testing.T) {
	f := open(t, "debugmap/timed")
	count := expectStubs(t, f, string(mapped(t, "timed.stubs")))
	start, _ := f.SectionAddr("__stubs")
	expectMiss(t, f, start+6*uint64(count), symbolize.ErrBetweenSymbols)
	expectMiss(t, open(t, "debugmap/timed.dwarf"), start, symbolize.ErrBetweenSymbols)
}

func TestPointerSignaturesAreIgnored(t *testing.T) {
	const lcBuildVersion, iOS, onMac, onDevice = 0x32, 2, 0x5a6b_8000_0000_0000, 0x5a6b_9c70_0000_0000
	data := fixture.Read(t, "macho/arm64")
	f := openBytes(t, data)
	before, _ := f.ByName("before")
	expect(t, f, before.Addr|onMac, "before")
	expectMiss(t, f, before.Addr|onDevice, symbolize.ErrUnmapped)
	if results, _ := symbolize.Batch(t.Context(), f, []uint64{before.Addr | onMac}); results[0].Err != nil {
		t.Error(results[0].Err)
	}

	data = bytes.Clone(data)
	command(t, data, lcBuildVersion)[8] = iOS
	expect(t, openBytes(t, data), before.Addr|onDevice, "before")

	f = open(t, "macho/x86_64")
	before, _ = f.ByName("before")
	expectMiss(t, f, before.Addr|onMac, symbolize.ErrUnmapped)
}

// useBuild takes any bytes for a library, one of its objects and its archive.
func useBuild(t *testing.T, dir string, library, object, archive []byte) (hasLines bool) {
	path := putBuild(t, dir, library, map[string][]byte{"other.o": object, "lib.a": archive})
	f, err := objfile.Open(path, objfile.Root(dir))
	if err != nil {
		return false
	}
	defer f.Close()
	var end uint64
	for r := range symbolize.Ranges(f, 0, math.MaxUint64) {
		if r.Start < end || r.End <= r.Start {
			t.Fatalf("%#x to %#x follows %#x", r.Start, r.End, end)
		}
		end = r.End
		if r.Err == nil && r.Frames[0].Source == "debugmap" {
			if got, err := f.Resolve(nil, r.Start); !slices.Equal(got, r.Frames) && !errors.Is(errors.Join(f.Problems()...), symbolize.ErrBudget) {
				t.Fatalf("at %#x: got %+v and %v, but listed %+v", r.Start, got, err, r.Frames)
			}
		}
	}
	return f.Info().HasLines
}

func FuzzDebugMap(f *testing.F) {
	f.Add(mapped(f, "timed"), mapped(f, "other.o"), mapped(f, "lib.a"))
	f.Add(mapped(f, "untimed"), mapped(f, "universal.o"), mapped(f, "gnu.a"))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, library, object, archive []byte) {
		useBuild(t, dir, library, append([]byte{}, object...), append([]byte{}, archive...))
	})
}

func TestRandomDamageToDebugMap(t *testing.T) {
	const rounds = 150
	rng, dir, withLines := rand.New(rand.NewPCG(5, 6)), t.TempDir(), 0
	for round := range rounds {
		files := [...][]byte{mapped(t, "untimed"), mapped(t, "other.o"), mapped(t, "lib.a")}
		data := files[round%len(files)]
		for hits := 1 << rng.IntN(5); hits > 0; {
			if at := rng.IntN(len(data)); data[at] != 0 || rng.IntN(32) == 0 { // much is padding
				data[at], hits = byte(rng.Uint32()>>rng.IntN(32)), hits-1
			}
		}
		if useBuild(t, dir, files[0], files[1], files[2]) {
			withLines++
		}
	}
	if withLines < rounds/2 {
		t.Errorf("only %d of %d rounds reached an object", withLines, rounds)
	}
}

func BenchmarkDebugMap(b *testing.B) {
	path := putBuild(b, b.TempDir(), mapped(b, "timed"), nil)
	resolvertest.Benchmark(b, func() (symbolize.Resolver, error) { return objfile.Open(path) }, addrsOf(mappedAnswers(b)))
}
