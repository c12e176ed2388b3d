package wasmmap_test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"unicode/utf16"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/resolvertest"
	"github.com/symkit/symkit/wasmmap"
)

func mapOf(text string) *wasmmap.SymbolMap { return wasmmap.SymbolMapFromBytes([]byte(text)) }

// expectNames wants those names at those indexes, and a miss for "".
func expectNames(t *testing.T, r symbolize.Resolver, want map[uint64]string) {
	t.Helper()
	for index, name := range want {
		frames, err := r.Resolve(nil, index)
		if name == "" && !errors.Is(err, symbolize.ErrNotFound) || name != "" && (err != nil || frames[0].Function != name) {
			t.Fatalf("function %d: got %+v and %v, want %q", index, frames, err, name)
		}
	}
}

func gzipped(text string) string {
	var b bytes.Buffer
	w, _ := gzip.NewWriterLevel(&b, gzip.BestSpeed)
	io.WriteString(w, text)
	w.Close()
	return b.String()
}

func inUTF16(text string, order binary.AppendByteOrder) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		b = order.AppendUint16(b, unit)
	}
	return string(b)
}

// dialects write names as each producer does.
var dialects = map[string]func(indexes []uint64, names map[uint64]string) string{
	"plain": func(indexes []uint64, names map[uint64]string) (text string) {
		for _, i := range indexes {
			text += fmt.Sprintf("%d:%s\n", i, names[i])
		}
		return text
	},
	"escaped": func(indexes []uint64, names map[uint64]string) (text string) {
		escape := strings.NewReplacer(" ", `\20`, "(", `\28`, ")", `\29`, ",", `\2c`, `"`, `\22`, "{", `\7b`, "é", `\c3\a9`)
		for _, i := range indexes {
			text += fmt.Sprintf("%d:%s\n", i, escape.Replace(names[i]))
		}
		return text
	},
	"json": func(_ []uint64, names map[uint64]string) string {
		text, _ := json.Marshal(names)
		return string(text)
	},
	"indented json": func(_ []uint64, names map[uint64]string) string {
		text, _ := json.MarshalIndent(names, "", "  ")
		return strings.ReplaceAll(string(text), "𝛑", `\ud835\uded1`)
	},
	"javascript": func(indexes []uint64, names map[uint64]string) string {
		text := "var debugSymbols = {\n"
		for _, i := range indexes {
			text += fmt.Sprintf("%d:'%s',\n", i, strings.ReplaceAll(names[i], "'", `\'`))
		}
		return text + "};\n"
	},
}

func prefixLines(prefix string) func(string) string {
	return func(text string) string {
		return prefix + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n"+prefix)
	}
}

var waysToSave = map[string]func(string) string{
	"clean":       func(s string) string { return s },
	"no last end": func(s string) string { return strings.TrimSuffix(s, "\n") },
	"CRLF":        func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
	"CR":          func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
	"blanks":      func(s string) string { return "\n" + strings.ReplaceAll(s, "\n", " \n\t\n  ") },
	"BOM":         func(s string) string { return "\ufeff" + s },
	"UTF-16LE":    func(s string) string { return inUTF16("\ufeff"+s, binary.LittleEndian) },
	"UTF-16BE":    func(s string) string { return inUTF16(s, binary.BigEndian) },
	"gzip":        gzipped,
	"CI log":      prefixLines("2026-01-02T03:04:05.678Z "),
	"clock":       prefixLines("12:30:01 INFO pid 77: "),
	"brackets":    prefixLines("[12:30:01]"),
}

func TestEveryDialectHoweverSaved(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	parts := []string{"::Box<int>", "(int, char const*)", "'lambda'", "é", "𝛑", `operator""_x`, "::{lambda#1}", ".1", " 7:x"}
	for round := range 10 {
		names := map[uint64]string{}
		var indexes []uint64
		for _, n := range rng.Perm(1 + rng.IntN(300)) {
			index := uint64(n) << (round % 3 * 11) // dense, sparse, and close to the greatest
			indexes, names[index] = append(indexes, index), fmt.Sprint("f", n, parts[rng.IntN(len(parts))], parts[rng.IntN(len(parts))])
		}
		for dialect, write := range dialects {
			text := write(indexes, names)
			for way, save := range waysToSave {
				m := mapOf(save(text))
				if problems := m.Problems(); len(problems) > 0 {
					t.Fatalf("%s, %s: %v", dialect, way, problems[0])
				}
				t.Run(dialect+"/"+way, func(t *testing.T) { expectNames(t, m, names) })
				expectNames(t, m, map[uint64]string{301: "", 1 << 32: "", math.MaxUint64: ""})
			}
		}
	}
}

func TestOddNames(t *testing.T) {
	expectNames(t, mapOf(`0:0
1:caf\,3\*9
2:first
2:second
3:__ZN1a1bEv
4:tail\2
5:3d
6:$f
4294967295:last`), map[uint64]string{0: "", 1: `caf\,3\*9`, 2: "second", 3: "_ZN1a1bEv", 4: `tail\2`, 5: "3d", 6: "$f", math.MaxUint32: "last"})
	expectNames(t, mapOf(`{"1":"f\\28int\\29"}`), map[uint64]string{1: "f(int)"})
}

func TestBadLinesAreSkippedAndNumbered(t *testing.T) {
	for _, text := range []string{
		"0:a\r\nerror in line 0:oops\r\n\r\n1:b\r\n99999999999999999999999:huge\r\n2:c",
		"{\"0\":\"a\",\n\"x\":\"oops\",\n\n\"1\":\"b\",\n\"4294967296\":\"huge\",\n\"2\":\"c\"}",
		"var s = {0:'a',\n7:'unclosed\n\n1:'b',\nnonsense\n2:'c'};",
	} {
		m := mapOf(text)
		expectNames(t, m, map[uint64]string{0: "a", 1: "b", 2: "c", 7: ""})
		if p := m.Problems(); len(p) != 2 || !strings.Contains(p[0].Error(), "line 2:") || !strings.Contains(p[1].Error(), "line 5:") {
			t.Errorf("%q: got %v, want lines 2 and 5", text, p)
		}
	}
	if p := mapOf("0:a\n" + strings.Repeat("bad\n", 101)).Problems(); len(p) != 100 {
		t.Errorf("got %d problems", len(p))
	}
}

func TestUselessMapsSayWhy(t *testing.T) {
	for text, why := range map[string]string{
		"": "empty", "a:malloc\nb:free\n": "no entry", "\x1b\x01\x02\x80\x03": "Brotli", "\x00asm\x01\x00\x00\x00": "module",
		gzipped(strings.Repeat("\n", 16<<20+1)): "budget",
	} {
		_, err := mapOf(text).Resolve(nil, 0)
		if _, ok := errors.AsType[*symbolize.DamageError](err); !ok || !strings.Contains(err.Error(), why) {
			t.Errorf("got %v, want %q", err, why)
		}
	}
}

func TestCutGzipAnswersFromWhatCameBefore(t *testing.T) {
	text, names := bigMap(5000)
	whole := gzipped(string(text))
	m, answered := mapOf(whole[:len(whole)/2]), 0
	for i, name := range names {
		frames, err := m.Resolve(nil, uint64(i))
		if err == nil && frames[0].Function == name {
			answered++
		} else if err == nil || errors.Is(err, symbolize.ErrNotFound) {
			t.Fatalf("function %d: got %+v and %v", i, frames, err)
		}
	}
	if answered < 2000 || answered > 3000 {
		t.Errorf("half of 5000 names gave %d", answered)
	}
}

func TestReadsLazilyOnceAndRetries(t *testing.T) {
	var opens atomic.Int32
	offline := errors.New("offline")
	m := wasmmap.SymbolMapFromFunc(func() (io.ReadCloser, error) {
		if opens.Add(1) == 1 {
			return nil, offline
		}
		return io.NopCloser(strings.NewReader("0:a\n1:b\n5:c\n")), nil
	})
	if _, err := m.Locate(nil, wasmmap.Location{ModuleOffset: 5}); err != symbolize.ErrNotFound || opens.Load() != 0 {
		t.Errorf("without an index: %v after %d opens", err, opens.Load())
	}
	if _, err := m.Resolve(nil, 0); !errors.Is(err, offline) {
		t.Errorf("got %v", err)
	}
	hits, misses := []uint64{0, 1, 5}, []uint64{2, 6}
	resolvertest.Check(t, m, hits, misses)
	resolvertest.CheckNoAllocs(t, m, append(hits, misses...))
	if opens.Load() != 2 {
		t.Errorf("opened %d times", opens.Load())
	}
}

func TestMapsFromFiles(t *testing.T) {
	path, fsys := filepath.Join(t.TempDir(), "a.symbols"), fstest.MapFS{}
	fromPath, fromFS := wasmmap.SymbolMapFromPath(path), wasmmap.SymbolMapFromFS(fsys, "b.symbols")
	if p := fromPath.Problems(); len(p) != 1 || !errors.Is(p[0], fs.ErrNotExist) {
		t.Errorf("got %v for a missing file", p)
	}
	if err := os.WriteFile(path, []byte("0:a"), 0o644); err != nil {
		t.Fatal(err)
	}
	fsys["b.symbols"] = &fstest.MapFile{Data: []byte(gzipped("0:b"))}
	expectNames(t, fromPath, map[uint64]string{0: "a"})
	expectNames(t, fromFS, map[uint64]string{0: "b"})

	if err := os.Truncate(path, 256<<20+1); err != nil {
		t.Fatal(err)
	}
	if _, err := wasmmap.SymbolMapFromPath(path).Resolve(nil, 0); err == nil || !strings.Contains(err.Error(), "limit of 268435456") {
		t.Errorf("got %v, want the limit", err)
	}
}

var keptMap *wasmmap.SymbolMap

func TestAllocations(t *testing.T) {
	text, _ := bigMap(200_000)
	if n := testing.AllocsPerRun(10, func() { keptMap = wasmmap.SymbolMapFromBytes(text) }); n > 1 {
		t.Errorf("registering made %v allocations", n)
	}
	if n := testing.AllocsPerRun(1, func() { wasmmap.SymbolMapFromBytes(text).Resolve(nil, 7) }); n > 20 {
		t.Errorf("the first lookup made %v allocations", n)
	}
}

func FuzzSymbolMap(f *testing.F) {
	for _, write := range dialects {
		text := write([]uint64{0, 2}, map[uint64]string{0: "a(é)", 2: `b'"𝛑`})
		f.Add([]byte(text))
		f.Add([]byte(gzipped(text)))
		f.Add([]byte(waysToSave["clock"](text)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m := wasmmap.SymbolMapFromBytes(data)
		for index := range uint64(20) {
			if frames, err := m.Resolve(nil, index); (err == nil) != (len(frames) == 1 && frames[0].Function != "") {
				t.Fatalf("got %+v and %v", frames, err)
			}
		}
		m.Problems()
	})
}

// bigMap has names of about the length of a .NET or Unity build's.
func bigMap(count int) (text []byte, names []string) {
	rng := rand.New(rand.NewPCG(2, 2))
	words := strings.Fields("System Collections Generic List Dictionary Enumerator MoveNext get_Item mono_class gc Runtime_Invoke")
	for i := range count {
		name := fmt.Sprintf("m%x", rng.Uint32())
		for range 1 + rng.IntN(7) {
			name = words[rng.IntN(len(words))] + "_" + name
		}
		text, names = fmt.Appendf(text, "%d:%s\n", i, name), append(names, name)
	}
	return text, names
}

// loadEagerly is what a runtime that parses its map at start-up does.
func loadEagerly(text []byte) map[int]string {
	names := map[int]string{}
	for _, line := range strings.Split(string(text), "\n") {
		key, name, _ := strings.Cut(line, ":")
		if index, err := strconv.Atoi(key); err == nil {
			names[index] = name
		}
	}
	return names
}

func BenchmarkSymbolMap(b *testing.B) {
	const count = 200_000
	text, _ := bigMap(count)
	run := func(name string, op func(i int)) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				op(i)
			}
		})
	}
	warm, frames := wasmmap.SymbolMapFromBytes(text), make([]symbolize.Frame, 1)
	for i := range uint64(count) {
		warm.Resolve(frames[:0], i)
	}
	run("eager-load", func(int) { loadEagerly(text) })
	run("register", func(int) { keptMap = wasmmap.SymbolMapFromBytes(text) })
	run("first-lookup", func(int) { wasmmap.SymbolMapFromBytes(text).Resolve(frames[:0], 7) })
	run("warm-lookup", func(i int) { warm.Resolve(frames[:0], uint64(i)*7919%count) })
}
