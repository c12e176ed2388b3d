package wasmmap_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/wasmmap"
)

const base64Digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

// vlq writes a segment of a source map.
func vlq(numbers ...int) string {
	var text []byte
	for _, n := range numbers {
		v := n << 1
		if n < 0 {
			v = -n<<1 | 1
		}
		for ; v >= 32; v >>= 5 {
			text = append(text, base64Digits[v&31|32])
		}
		text = append(text, base64Digits[v])
	}
	return string(text)
}

// sourceOf returns FILE:LINE:COLUMN, "" for a miss, or "damage".
func sourceOf(m *wasmmap.ScriptMap, line, column int) string {
	frames, err := m.LocateScript(nil, line, column)
	switch {
	case errors.Is(err, symbolize.ErrNotFound):
		return ""
	case err != nil:
		return "damage"
	}
	return fmt.Sprintf("%s:%d:%d", frames[0].File, frames[0].Line, frames[0].Column)
}

func scriptMap(text string) *wasmmap.ScriptMap { return wasmmap.ScriptMapFromBytes([]byte(text)) }

func TestScriptPositionsEqualNodes(t *testing.T) {
	positions := regexp.MustCompile(`\w+\.ts:\d+:\d+`)
	minified, clean := string(fixture.Read(t, "script/minified.txt")), string(fixture.Read(t, "script/app.js.map"))
	want := positions.FindAllString(string(fixture.Read(t, "script/mapped.txt")), -1)
	for way, text := range map[string]string{
		"clean": clean, "gzip": gzipped(clean), "guarded": ")]}'\n" + clean,
		"CRLF": waysToPaste["CRLF"](clean), "BOM": waysToPaste["BOM"](clean), "UTF-16": waysToPaste["UTF-16LE"](clean),
		"index": `{"sections":[{"map":` + clean + `,"offset":{"line":0,"column":0}}],"version":3}`,
	} {
		r := &wasmmap.Rewriter{Scripts: map[string]wasmmap.ScriptLocator{"app.js": scriptMap(text)}}
		got := r.RewriteString(minified)
		if len(want) < 5 || !slices.Equal(positions.FindAllString(got, -1), want) {
			t.Errorf("%s: want %s in\n%s", way, want, got)
		}
		for _, save := range waysToPaste {
			expectRewrite(t, r, save(minified), save(got))
		}
	}
}

// A model is an index map, and the answer for each line and column of its script.
type model struct {
	text string
	want map[[2]int]string
}

const modelSize = 12

func randomModel(r *rand.Rand) model {
	marks := map[[2]int]string{}
	var sections []string
	for top, left := r.IntN(2), r.IntN(3); top < modelSize; {
		name := fmt.Sprint("s", len(sections))
		nextTop, nextLeft := top+r.IntN(5), left+1+r.IntN(3)
		last := nextTop >= modelSize
		marks[[2]int{top, left}] = ""
		var lines []string
		var previous [3]int
		for line := top; line <= top+r.IntN(5); line++ {
			var segments []string
			column := 0
			for range r.IntN(5) { // in any order, with repeats, and past the section's end
				next, to := r.IntN(modelSize), [3]int{r.IntN(2), r.IntN(1 << r.IntN(31)), r.IntN(99)}
				answer := ""
				if r.IntN(5) == 0 {
					segments = append(segments, vlq(next-column))
				} else {
					segments = append(segments, vlq(next-column, to[0]-previous[0], to[1]-previous[1], to[2]-previous[2]))
					previous, answer = to, fmt.Sprintf("%s/%d.ts:%d:%d", name, to[0], to[1]+1, to[2]+1)
				}
				column = next
				if line == top {
					next += left
				}
				if last || line < nextTop || line == nextTop && next < nextLeft {
					marks[[2]int{line, next}] = answer
				}
			}
			lines = append(lines, strings.Join(segments, ","))
		}
		sections = append(sections, fmt.Sprintf(`{"offset":{"line":%d,"column":%d},"map":{"sourceRoot":%q,"sources":["0.ts","1.ts"],"sourcesContent":["\"}\\",null],"mappings":%q}}`,
			top, left, name, strings.Join(lines, ";")))
		top, left = nextTop, nextLeft
	}
	m := model{text: `{"version":3,"sections":[` + strings.Join(sections, ",") + "]}", want: map[[2]int]string{}}
	for line := range modelSize {
		answer := ""
		for column := range modelSize {
			if mark, ok := marks[[2]int{line, column}]; ok {
				answer = mark
			}
			m.want[[2]int{line + 1, column + 1}] = answer
		}
	}
	return m
}

func TestIndexMapsAgainstAModel(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		model := randomModel(r)
		m := scriptMap(model.text)
		for at, want := range model.want {
			if got := sourceOf(m, at[0], at[1]); got != want || m.Problems() != nil {
				t.Fatalf("%s\nat %v: got %q and %v, want %q", model.text, at, got, m.Problems(), want)
			}
		}
	}
}

func TestCutScriptMapIsRightOrSaysSo(t *testing.T) {
	plain := strings.TrimSpace(string(fixture.Read(t, "script/app.js.map")))
	index := `{"sections":[{"offset":{"line":0,"column":0},"map":` + plain + `},{"offset":{"line":2,"column":0},"map":` + plain + "}]}"
	for _, text := range []string{plain, index, gzipped(plain)} {
		whole, partial := scriptMap(text), 0
		for size := range len(text) {
			m, answers, lost := scriptMap(text[:size]), 0, 0
			if _, ok := errors.AsType[*symbolize.DamageError](errors.Join(m.Problems()...)); !ok {
				t.Fatalf("cut at %d: problems %v", size, m.Problems())
			}
			for at := range 4 * 30 {
				line, column := 1+at/30, 1+at%30*9
				switch got, want := sourceOf(m, line, column), sourceOf(whole, line, column); got {
				case "damage":
					lost++
				case want:
					answers++
				default:
					t.Fatalf("cut at %d: %d:%d is %q, want %q", size, line, column, got, want)
				}
			}
			if answers > 0 && lost > 0 {
				partial++
			}
		}
		if partial < 50 {
			t.Errorf("only %d cuts of %.20q answer in part", partial, text)
		}
	}
}

func TestDamageSpoilsOneSection(t *testing.T) {
	const good = `"map":{"sources":["a"],"mappings":"AAAA"}`
	for bad, cause := range map[string]string{
		`"map":{"sources":["a"],"mappings":"!"}`: "no base64 digit",
		`"map":{"mappings":"AAAA"}`:              "source 0 of 0",
		`"map":{"version":4}`:                    "version 4",
		`"url":"other.map"`:                      `"url"`,
		`"map":null`:                             `no "mappings"`,
		strings.Repeat(`"map":{"sections":[{"offset":{},`, 9) + good + strings.Repeat("}]}", 9): "index map within",
	} {
		m := scriptMap(`{"sections":[{"offset":{},` + good + `},{"offset":{"line":1},` + bad + `},{"offset":{"line":2},` + good + `}]}`)
		got := []string{sourceOf(m, 1, 1), sourceOf(m, 2, 1), sourceOf(m, 3, 1)}
		if !slices.Equal(got, []string{"a:1:1", "damage", "a:1:1"}) || !strings.Contains(fmt.Sprint(m.Problems()), cause) {
			t.Errorf("%s: got %q and %v", bad, got, m.Problems())
		}
	}
	for text, cause := range map[string]string{
		`{"sections":[{"offset":{"line":1},` + good + `},{"offset":{},` + good + `}]}`: "out of order",
		`{"sections":[{"offset":{"line":-1},` + good + `}]}`:                           "no line or column",
		`{"sections":[{` + good + `}]}`:                                                `no "offset"`,
		"<!doctype html>":                                                              "no JSON object",
	} {
		if m := scriptMap(text); sourceOf(m, 1, 1) != "damage" || !strings.Contains(fmt.Sprint(m.Problems()), cause) {
			t.Errorf("%s: got %v", text, m.Problems())
		}
	}
}

func TestScriptMapIsReadOnNeed(t *testing.T) {
	opened := 0
	m := wasmmap.ScriptMapFromFunc(func() (io.ReadCloser, error) {
		opened++
		if opened == 1 {
			return nil, fs.ErrNotExist
		}
		return io.NopCloser(strings.NewReader(`{"sources":["a",null],"mappings":"AAAA,CCAA"}`)), nil
	})
	r := &wasmmap.Rewriter{Scripts: map[string]wasmmap.ScriptLocator{"app.js": m}}
	if r.RewriteString(otherTraces); opened != 0 || m.Memory() != 0 {
		t.Error("frames of other scripts opened the map")
	}
	got := []string{sourceOf(m, 1, 1), sourceOf(m, 1, 1), sourceOf(m, 1, 2), sourceOf(m, 0, 1)}
	if !slices.Equal(got, []string{"damage", "a:1:1", "", ""}) || opened != 2 || m.Memory() == 0 {
		t.Errorf("got %q after %d openings", got, opened)
	}
	dst := make([]symbolize.Frame, 0, 1)
	if n := testing.AllocsPerRun(10, func() { m.LocateScript(dst, 1, 1) }); n != 0 {
		t.Errorf("a warm lookup allocates %v times", n)
	}
}

func FuzzScriptMap(f *testing.F) {
	f.Add(fixture.Read(f, "script/app.js.map"), 1, 50)
	f.Add([]byte(randomModel(rand.New(rand.NewPCG(1, 2))).text), 2, 3)
	f.Fuzz(func(t *testing.T, data []byte, line, column int) {
		m := wasmmap.ScriptMapFromBytes(data)
		if sourceOf(m, line, column) == "damage" && m.Problems() == nil {
			t.Error("a lookup met damage that is no problem")
		}
	})
}

// benchScriptMap returns the file in $SYMKIT_BENCH_SOURCEMAP, or else 10 MB of
// which a quarter is mappings, as in a bundle's map.
func benchScriptMap(b *testing.B) []byte {
	if path := os.Getenv("SYMKIT_BENCH_SOURCEMAP"); path != "" {
		data, err := os.ReadFile(path)
		if err != nil {
			b.Fatal(err)
		}
		return data
	}
	r := rand.New(rand.NewPCG(1, 2))
	var m plainMap
	var mappings strings.Builder
	for i := range 1000 {
		m.Sources = append(m.Sources, fmt.Sprintf("src/file%d.ts", i))
		m.SourcesContent = append(m.SourcesContent, strings.Repeat("  const value = lookup(table, \"key\");\n", 180))
		mappings.WriteString(vlq(0, min(i, 1), 0, 0))
		for range 480 {
			mappings.WriteString("," + vlq(1+r.IntN(20), 0, r.IntN(2), r.IntN(12)))
		}
		mappings.WriteString(";")
	}
	m.Mappings = mappings.String()
	data, _ := json.Marshal(m)
	return data
}

type plainMap struct {
	Sources        []string `json:"sources"`
	SourcesContent []string `json:"sourcesContent"`
	Names          []string `json:"names"`
	Mappings       string   `json:"mappings"`
}

// segments decodes the mappings into a slice for each line.
func (m *plainMap) segments() (lines [][][5]int32) {
	var values [256]int32
	for value, digit := range base64Digits {
		values[digit] = int32(value)
	}
	var fields [5]int32
	for line := range strings.SplitSeq(m.Mappings, ";") {
		var segments [][5]int32
		fields[0] = 0
		for segment := range strings.FieldsFuncSeq(line, func(r rune) bool { return r == ',' }) {
			var value, shift, field int32
			for _, c := range []byte(segment) {
				value |= values[c] & 31 << shift
				shift += 5
				if values[c] < 32 {
					fields[field] += value >> 1 * (1 - value&1*2)
					value, shift, field = 0, 0, field+1
				}
			}
			segments = append(segments, fields)
		}
		lines = append(lines, segments)
	}
	return lines
}

func BenchmarkScriptMap(b *testing.B) {
	data := benchScriptMap(b)
	var peer plainMap
	if err := json.Unmarshal(data, &peer); err != nil {
		b.Fatal(err)
	}
	lines := peer.segments()
	line := len(lines) - 1
	for len(lines[line]) == 0 {
		line--
	}
	last := lines[line][len(lines[line])-1]
	want := fmt.Sprintf("%s:%d:%d", peer.Sources[last[1]], last[2]+1, last[3]+1)
	run := func(name string, first func()) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			b.ReportAllocs()
			for b.Loop() {
				first()
			}
		})
	}
	run("first", func() {
		if got := sourceOf(wasmmap.ScriptMapFromBytes(data), line+1, int(last[0])+1); got != want {
			b.Fatalf("got %q, and the peer has %q", cmp.Or(got, "a miss"), want)
		}
	})
	run("encoding-json", func() {
		var m plainMap
		json.Unmarshal(data, &m)
		m.segments()
	})
	run("encoding-json-without-mappings", func() { json.Unmarshal(data, new(plainMap)) })
}
