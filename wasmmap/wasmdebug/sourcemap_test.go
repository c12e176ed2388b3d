package wasmdebug

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/quick"
	"unicode/utf16"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/resolvertest"
)

func gzipped(data []byte) []byte {
	var b bytes.Buffer
	w, _ := gzip.NewWriterLevel(&b, gzip.BestSpeed)
	w.Write(data)
	w.Close()
	return b.Bytes()
}

// segment writes numbers as base64 VLQs.
func segment(numbers ...int) string {
	const digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
	var text []byte
	for _, n := range numbers {
		v := uint64(n) << 1
		if n < 0 {
			v = uint64(-n)<<1 | 1
		}
		for ; v >= 32; v >>= 5 {
			text = append(text, digits[v&31|32])
		}
		text = append(text, digits[v])
	}
	return string(text)
}

func TestSourceMapAsSaved(t *testing.T) {
	clean := read(t, "dwarf4.wasm.map")
	var indented bytes.Buffer
	json.Indent(&indented, clean, "", "\t")
	wide := func(order binary.ByteOrder, text string) []byte {
		data, _ := binary.Append(nil, order, utf16.Encode([]rune(text)))
		return data
	}
	for name, text := range map[string][]byte{
		"clean":           clean,
		"CRLF":            bytes.ReplaceAll(indented.Bytes(), []byte("\n"), []byte("\r\n\r\n")),
		"BOM":             []byte("\ufeff" + string(clean)),
		"UTF-16":          wide(binary.LittleEndian, "\ufeff"+indented.String()),
		"UTF-16, no BOM":  wide(binary.BigEndian, string(clean)),
		"guarded":         []byte(")]}'\n" + string(clean)),
		"logged":          []byte("\n[12:00:01] {worker 1} map: " + string(clean) + "\n[12:00:02] done\n"),
		"gzipped":         gzipped(clean),
		"version 3.0":     bytes.Replace(clean, []byte(":3,"), []byte(":3.0,"), 1),
		"escaped":         bytes.Replace(clean, []byte(`"mE`), []byte(`"\u006dE`), 1),
		"long first line": bytes.Replace(clean, []byte("null"), []byte(`["`+strings.Repeat("x", 2<<20)+`"]`), 1),
	} {
		t.Run(name, func(t *testing.T) {
			m := open(t, read(t, "names.wasm"), SourceMap(given(text)))
			equal(t, resolve(t, m, middleCall), []symbolize.Frame{{
				Function: middleName, File: "trap.cpp", Line: marked(t, "", "wasm-middle").Line, Column: 13, Entry: middleStart, Source: "sourcemap",
			}})
			equal(t, resolve(t, m, trapAt)[0].Line, marked(t, "", "wasm-check").Line)
			equal(t, positions(resolve(t, m, runCall)), []position{marked(t, "run", "wasm-run")})
			wantProblems(t, m)
		})
	}
}

func TestSourceMapFields(t *testing.T) {
	text := fmt.Sprintf(`{"mappings": "%s,%s,%s,%s;", "version": 3, "sourceRoot": "/lib/", "sources": ["a.c", "/b.c"], "names": ["x", "y"]}`,
		segment(0x43, 0, 9, 2, 1), segment(2, 1, -1, 0), segment(2), segment(0x56-0x47, -1, 0, 0, -1))
	m := open(t, read(t, "stripped.wasm"), SourceMap(given([]byte(text))))
	resolvertest.Check(t, m, []uint64{0x43, 0x45, 0x5b}, []uint64{middleStart, middleCall, leafStart, trapAt})
	equal(t, resolve(t, m, 0x44), []symbolize.Frame{{Function: "y", File: "/lib/a.c", Line: 10, Column: 3, Entry: middleStart, Source: "sourcemap"}})
	equal(t, resolve(t, m, 0x45), []symbolize.Frame{{File: "/b.c", Line: 9, Column: 3, Entry: middleStart, Source: "sourcemap"}})
	equal(t, resolve(t, m, 0x5b)[0].Function, "x")
	wantProblems(t, m)
}

func TestDamagedSourceMap(t *testing.T) {
	start := `{"version":3,"sources":["a.c"],"names":["x"],"mappings":"` + segment(middleCall, 0, 6, 0) + "," + segment(6, 0, 1, 0)
	for _, c := range []struct {
		text, cause string
		answers     bool
	}{
		{" \n", "it is empty", false},
		{"<html>404", `starts with "<html>404"`, false},
		{`{"version":3}`, `no "mappings"`, false},
		{`{"mappings":[]}`, "no string", false},
		{`{"sources":7}`, `"sources": it has an unexpected number`, false},
		{`{"mappings":"","sourceRoot":"` + strings.Repeat("r", 9999) + `","sources":[` + strings.Repeat(`"a",`, 9999) + `"a"]}`, "budget", false},
		{start + `,C`, "cut short", true},
		{start + `"`, "cut short", true},
		{start + `" "x"}`, "bad JSON", true},
		{start + `,!"}`, "no base64 digit", true},
		{start + `,C;AAAA"}`, "second line", true},
		{start + `,AA"}`, "2 fields", true},
		{start + `,AAAAAA"}`, "over 5 fields", true},
		{start + `,AAAg"}`, "within a number", true},
		{start + `,ggggggggA"}`, "over 32 bits", true},
		{start + `,` + segment(-999) + `"}`, "offset -922", true},
		{start + `,` + segment(1, 1, 0, 0) + `"}`, "source 1 of 1", true},
		{start + `,` + segment(1, 0, -20, 0) + `"}`, "line -13", true},
		{start + `,` + segment(1, 0, 0, 0, 4) + `"}`, "name 4 of 1", true},
	} {
		t.Run(c.cause, func(t *testing.T) {
			m := open(t, read(t, "names.wasm"), SourceMap(given([]byte(c.text))))
			problems := m.Problems()
			if damage, ok := errors.AsType[*symbolize.DamageError](errors.Join(problems...)); !ok || len(problems) != 1 || !strings.Contains(damage.Cause, c.cause) {
				t.Errorf("problems %v", problems)
			}
			got := resolve(t, m, middleCall)[0]
			equal(t, got.Function, middleName)
			equal(t, got.Line == 7, c.answers)
			if !strings.HasPrefix(c.text, start+`"`) {
				equal(t, resolve(t, m, 0x56)[0].Line, 0) // its own mapping may be lost
			}
		})
	}
}

func TestWrongSourceMap(t *testing.T) {
	for _, module := range [][]byte{
		read(t, "optimized.wasm"),
		slices.Concat([]byte(header), custom("a", nil), read(t, "stripped.wasm")[len(header):]),
		slices.Concat([]byte(header), custom("a", make([]byte, 999)), read(t, "stripped.wasm")[len(header):]),
	} {
		m := open(t, module, SourceMap(given(read(t, "dwarf4.wasm.map"))))
		run, _ := m.wasm.Func(runIndex)
		equal(t, resolve(t, m, uint64(run.Start)+5)[0].Source, "export")
		wantProblems(t, m, ErrSourceMapMismatch)
	}
}

func TestGzipBomb(t *testing.T) {
	bomb := bytes.Repeat(gzipped(make([]byte, 8<<20)), 16) // members add up
	m := open(t, read(t, "names.wasm"), SourceMap(given(bomb)))
	if size := allocated(func() { equal(t, resolve(t, m, middleCall)[0].Function, middleName) }); size >= 1<<20 {
		t.Errorf("allocated %d bytes", size)
	}
	if problems := m.Problems(); len(problems) != 1 || !errors.Is(problems[0], symbolize.ErrBudget) {
		t.Errorf("problems %v", problems)
	}
}

func TestMappingsRoundTrip(t *testing.T) {
	const bodies, size, firstBody = 3, 20, len(header) + 4
	body := sized(slices.Concat([]byte{0}, bytes.Repeat([]byte{opNop}, size-2), []byte{0x0b}))
	module := slices.Concat([]byte(header), wasmSection(10, slices.Concat([]byte{bodies}, body, body, body)))
	property := func(seed uint64) bool {
		r := rand.New(rand.NewPCG(seed, 0))
		lines := map[int]int{}
		var segments []string
		var offset, line int
		for range 1 + r.IntN(30) { // in any order, and with repeats
			nextOffset, nextLine := firstBody+r.IntN(bodies)*(size+1)+r.IntN(size), r.IntN(1<<r.IntN(31))
			segments = append(segments, segment(nextOffset-offset, 0, nextLine-line, 0))
			offset, line = nextOffset, nextLine
			lines[offset] = line + 1
		}
		m := open(t, module, SourceMap(given(fmt.Appendf(nil, `{"sources":["a"],"mappings":"%s"}`, strings.Join(segments, ",")))))
		for f := range bodies {
			want := 0
			for at := firstBody + f*(size+1); at < firstBody+f*(size+1)+size; at++ {
				if line, ok := lines[at]; ok {
					want = line
				}
				if frames, _ := m.Resolve(nil, uint64(at)); (len(frames) > 0) != (want > 0) || want > 0 && frames[0].Line != want {
					return false
				}
			}
		}
		return true
	}
	if err := quick.Check(property, seeded()); err != nil {
		t.Error(err)
	}
}
