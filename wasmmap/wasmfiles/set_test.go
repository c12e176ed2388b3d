package wasmfiles

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/wasmmap/wasmdebug"
)

func inBrotli(data []byte) []byte {
	var b bytes.Buffer
	w := brotli.NewWriterLevel(&b, 4)
	w.Write(data)
	w.Close()
	return b.Bytes()
}

func inGzip(data []byte) []byte {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	w.Write(data)
	w.Close()
	return b.Bytes()
}

// inUnityweb stores data after the comment by which Unity's loader knows Brotli.
func inUnityweb(data []byte) []byte {
	size := (len(data)-1)<<3 | 1<<19 // a block that is not compressed
	return slices.Concat([]byte("\x6b\x8d\x00UnityWeb Compressed Content (brotli)"), []byte{byte(size), byte(size >> 8), byte(size >> 16)}, data, []byte{3})
}

// A site is a folder of files, and what a Set has said of them.
type site struct {
	Set
	t        testing.TB
	folder   string
	problems []error
	notes    []NoteKind
}

func newSite(t testing.TB, files map[string][]byte) *site {
	s := &site{t: t, folder: t.TempDir()}
	s.Problem = func(err error) { s.problems = append(s.problems, err) }
	s.Note = func(n Note) { s.notes = append(s.notes, n.Kind) }
	for name, data := range files {
		s.must(os.MkdirAll(filepath.Dir(s.path(name)), 0o777))
		s.must(os.WriteFile(s.path(name), data, 0o666))
	}
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.folder, name) }

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) expect(trace, want string, problem error, notes ...NoteKind) {
	s.t.Helper()
	got := s.Rewriter().RewriteString(trace)
	s.Finish()
	if !strings.HasPrefix(got, want) || !errors.Is(errors.Join(s.problems...), problem) || !slices.Equal(s.notes, notes) {
		s.t.Errorf("got %q, %v and notes %v; want %q", got, s.problems, s.notes, want)
	}
}

const middleFrame, middleName = "at m:wasm-function[0]:0x47", "at demo::middle(int) ["

func TestFilesAsShipped(t *testing.T) {
	module, symbols := fixture.Read(t, "wasm/stripped.wasm"), fixture.Read(t, "wasm/dwarf4.symbols")
	unity := []byte(`{"0":"demo::middle(int)","1":"leaf","2":"run"}`)
	for _, c := range []struct {
		module, symbolMap string
		code, names       []byte
	}{
		{"dotnet.native.a1b2c3d4e5.wasm", "dotnet.native.js.symbols", module, symbols},
		{"dotnet.native.8.0.1.a1b2c3d4e5.wasm.gz", "dotnet.native.js.symbols.br", inGzip(module), inBrotli(symbols)},
		{"dotnet.native.a1b2c3d4e5.wasm", "dotnet.native.js.z9y8x7w6v5.symbols", module, symbols},
		{"Build.wasm.br", "Build.symbols.json.br", fixture.Read(t, "script/stripped.wasm.br"), inBrotli(unity)},
		{"Build.wasm.gz", "Build.symbols.json.gz", inGzip(module), inGzip(unity)},
		{"Build.wasm.unityweb", "Build.symbols.json.unityweb", inUnityweb(module), inUnityweb(unity)},
		{"Build.wasm.unityweb", "Build.symbols.json.unityweb", inGzip(module), inGzip(unity)},
		{"saved.wasm.br", "saved.symbols.json.br", module, unity},
		{"renamed.wasm", "renamed.symbols", inBrotli(module), inBrotli(symbols)},
	} {
		s := newSite(t, map[string][]byte{c.module: c.code, c.symbolMap: c.names})
		s.must(s.AddModule(Files{Module: s.path(c.module)}))
		s.expect(middleFrame, middleName, nil)

		// Beside another module, the frame has to name this one.
		s = newSite(t, map[string][]byte{c.symbolMap: c.names, "other.symbols": []byte("0:other\n")})
		s.must(s.AddModule(Files{SymbolMap: s.path(c.symbolMap)}))
		s.must(s.AddModule(Files{SymbolMap: s.path("other.symbols")}))
		s.expect("at http://h/"+trimPacked(c.module)+":wasm-function[0]", middleName, nil)
	}
}

func TestTwoFingerprintedMapsAreNoChoice(t *testing.T) {
	symbols := fixture.Read(t, "wasm/dwarf4.symbols")
	s := newSite(t, map[string][]byte{
		"dotnet.native.wasm": fixture.Read(t, "wasm/stripped.wasm"), "dotnet.native.aaaaaaaaaa.js.symbols": symbols, "dotnet.native.bbbbbbbbbb.js.symbols": symbols,
	})
	s.must(s.AddModule(Files{Module: s.path("dotnet.native.wasm")}))
	s.expect(middleFrame, middleFrame, nil)
}

func TestFilesOfAnotherBuild(t *testing.T) {
	files := map[string][]byte{"a.wasm": fixture.Read(t, "wasm/stripped.wasm"), "a.symbols": []byte("0:a\n1:b\n2:c\n3:d\n4:e\n5:f\n")}
	s := newSite(t, files)
	s.must(s.AddModule(Files{Module: s.path("a.wasm")}))
	s.expect(middleFrame, middleFrame, wasmdebug.ErrSymbolMapMismatch)

	s = newSite(t, nil)
	s.must(s.AddModule(Files{Module: fixture.Path(t, "wasm/dwarf4.wasm")}))
	s.expect("at a.wasm:0x48", "at a.wasm:0x48", wasmdebug.ErrModuleMismatch)
}

func TestAddingReadsNoMap(t *testing.T) {
	s := newSite(t, map[string][]byte{"a.symbols.br": nil, "app.js.map.br": nil})
	s.must(s.AddModule(Files{SymbolMap: s.path("a.symbols.br")}))
	s.must(s.AddScriptMap("", s.path("app.js.map.br")))
	s.must(os.WriteFile(s.path("a.symbols.br"), inBrotli([]byte("0:late\n")), 0o666))
	s.must(os.WriteFile(s.path("app.js.map.br"), fixture.Read(t, "script/app.js.map.br"), 0o666))
	s.expect("at m:wasm-function[0] at app.js:1:35", "at late [from m:wasm-function[0]] at cart.ts:3:11 ", nil)
}

func TestCutCompressedMaps(t *testing.T) {
	const count = 20_000
	r := rand.New(rand.NewPCG(1, 2))
	lines, object := []byte("0:first\n"), []byte(`{"0":"first"`)
	for i := 1; i < count; i++ {
		lines = fmt.Appendf(lines, "%d:f%x_end\n", i, r.Uint64())
		object = fmt.Appendf(object, `,"%d":"f%x_end"`, i, r.Uint64())
	}
	for _, whole := range [][]byte{inBrotli(lines), inGzip(lines), inBrotli(append(object, '}')), inGzip(append(object, '}'))} {
		s := newSite(t, map[string][]byte{"a.symbols.unityweb": whole[:len(whole)/2]})
		s.must(s.AddModule(Files{SymbolMap: s.path("a.symbols.unityweb")}))
		var trace strings.Builder
		for i := 1; i < count; i++ {
			fmt.Fprintf(&trace, "wasm-function[%d]\n", i)
		}
		got := s.Rewriter().RewriteString(trace.String())
		damage, _ := errors.AsType[*symbolize.DamageError](errors.Join(s.problems...))
		named := strings.Count(got, " [from ")
		if named < count/3 || named != strings.Count(got, "_end [from ") || damage == nil || damage.Offset == 0 || !strings.Contains(damage.Cause, "cut short") {
			t.Errorf("%d names, and %v", named, s.problems)
		}
	}
}

func TestCutCompressedModule(t *testing.T) {
	whole := inGzip(fixture.Read(t, "wasm/dwarf4.wasm"))
	s := newSite(t, map[string][]byte{"a.wasm.gz": whole[:len(whole)/2]})
	s.must(s.AddModule(Files{Module: s.path("a.wasm.gz")}))
	got := s.Rewriter().RewriteString("at a.wasm:0x7d")
	if !strings.HasPrefix(got, "at run ") || !strings.Contains(fmt.Sprint(s.problems), "compressed file is cut short") {
		t.Errorf("got %q and %v", got, s.problems)
	}
}

func TestBombsAndCorruptStreams(t *testing.T) {
	bomb, corrupt := inBrotli(make([]byte, 32<<20)), inGzip([]byte("0:f\n"))
	corrupt[len(corrupt)-5]++ // the checksum
	s := newSite(t, map[string][]byte{"bomb.br": bomb, "corrupt.gz": corrupt, "long.br": inBrotli(bytes.Repeat([]byte("0:f\n"), 9999))})
	if err := s.AddModule(Files{Module: s.path("bomb.br")}); !errors.Is(err, symbolize.ErrBudget) {
		t.Errorf("got %v", err)
	}
	s.must(s.AddModule(Files{Name: "a", SymbolMap: s.path("bomb.br")}))
	s.must(s.AddModule(Files{Name: "b", SymbolMap: s.path("corrupt.gz")}))
	s.must(s.AddModule(Files{Name: "c", SymbolMap: s.path("long.br")}))
	const refused = "at a:wasm-function[0] at b:wasm-function[0] "
	s.expect(refused+"at c:wasm-function[0]", refused+"at f ", symbolize.ErrBudget)
	if !strings.Contains(fmt.Sprint(s.problems), "checksum") {
		t.Errorf("got %v", s.problems)
	}
}

func TestScriptsAndNotes(t *testing.T) {
	mapOf := func(source string) []byte { return fmt.Appendf(nil, `{"sources":[%q],"mappings":"AAAA"}`, source) }
	files := map[string][]byte{"a/i.js.map": mapOf("a"), "b/i.js.map": mapOf("b"), "q.min.map": mapOf("q"), "dotnet.runtime.js.map.gz": inGzip(mapOf("d"))}
	for _, c := range []struct {
		trace, want string
		notes       []NoteKind
	}{
		{"at http://h/a/i.js:1:1", "at a:1:1 ", nil},
		{"at http://h/b/i.js:1:1", "at b:1:1 ", nil},
		{"at q.min.js:1:1", "at q:1:1 ", nil},
		{"at dotnet.runtime.a1b2c3d4e5.js:1:1", "at d:1:1 ", nil},
		{"at i.js:1:1 at i.js:1:2", "at i.js:1:1 ", []NoteKind{AmbiguousScript}},
		{"at q.min.js:2:1", "at q.min.js:2:1", []NoteKind{NotMapped}},
		{"at other.js:1:1", "at other.js:1:1", []NoteKind{NoFrames}},
		{"at a.wasm:0x47", "at a.wasm:0x47", []NoteKind{NeedsModule, NoScriptFrames}},
	} {
		s := newSite(t, files)
		s.must(s.AddModule(Files{SymbolMap: fixture.Path(t, "wasm/dwarf4.symbols")}))
		for name := range files {
			s.must(s.AddScriptMap("", s.path(name)))
		}
		s.expect(c.trace, c.want, nil, c.notes...)
	}
}

func FuzzReadFile(f *testing.F) {
	for _, pack := range []func([]byte) []byte{inBrotli, inGzip, inUnityweb} {
		f.Add(pack([]byte("0:f\n")))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		const limit = 1 << 20
		c, err := readFile(regular.Path{Name: newSite(t, map[string][]byte{"a.br": data}).path("a.br")}, limit)
		if err == nil && len(c.data) > limit {
			t.Errorf("got %d bytes", len(c.data))
		}
	})
}
