package main

import (
	"encoding/json"
	"fmt"
	"math/rand"
	"slices"
	"strings"
	"testing"
	"testing/quick"
	"unicode"
	"unicode/utf8"

	"github.com/symkit/symkit/internal/escape"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/symtab"
)

func check(t *testing.T, property any) {
	t.Helper()
	if err := quick.Check(property, &quick.Config{MaxCount: 1000, Rand: rand.New(rand.NewSource(1))}); err != nil {
		t.Error(err)
	}
}

func TestJSONHoldsAnyBytes(t *testing.T) {
	check(t, func(raw []byte, text string) bool {
		var got string
		name := string(raw) + text
		quoted := new(jsonPrinter).encode(nil, name)
		return utf8.Valid(quoted) && json.Unmarshal(quoted, &got) == nil && got == string([]rune(name))
	})
}

func TestJSONOfAnyValueCannotTakeOverATerminal(t *testing.T) {
	var out strings.Builder
	err := writeJSON(&out, map[string][]string{"\x7f": {"<größe>\x1b\u009b\u202e\u2066\u2028"}})
	const want = "{\n  \"\\u007f\": [\n    \"<größe>\\u001b\\u009b\\u202e\\u2066\\u2028\"\n  ]\n}\n"
	if err != nil || out.String() != want {
		t.Errorf("got %s, %v; want %s", out.String(), err, want)
	}
}

func TestJSONAndTextEscapeTheSameCharacters(t *testing.T) {
	// These are Unicode's classes Cc, Zl, Zp and Bidi_Control.
	unsafe := [][2]rune{{0, 0x1f}, {0x7f, 0x9f}, {0x61c, 0x61c}, {0x200e, 0x200f}, {0x2028, 0x202e}, {0x2066, 0x2069}}
	for r := range rune(0x3000) {
		want := slices.ContainsFunc(unsafe, func(span [2]rune) bool { return span[0] <= r && r <= span[1] })
		name := "<" + string(r) + ">"
		answer := new(jsonPrinter).print(nil, &request{module: module{path: name}})
		var got struct{ ModuleName string }
		if err := json.Unmarshal(answer, &got); err != nil || got.ModuleName != name {
			t.Errorf("%U: %s holds %q, %v", r, answer, got.ModuleName, err)
		}
		inJSON := !strings.Contains(string(answer), name) && r != '"' && r != '\\'
		inText := escape.String(name) != name
		if inJSON != want || inText != want {
			t.Errorf("%U is escaped in JSON: %v, in text: %v; want %v", r, inJSON, inText, want)
		}
	}
}

func TestTextHoldsNoControlCharacters(t *testing.T) {
	check(t, func(raw []byte) bool {
		got := string(escape.Append(nil, string(raw)))
		return utf8.ValidString(got) && !strings.ContainsFunc(got, unicode.IsControl)
	})
	const name, want = "größe\n\x1b[2J\u009b\xff C:\\\"a\"", `größe\x0a\x1b[2J\xc2\x9b\xff C:\"a"`
	if got := escape.Append(nil, name); string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEveryNameIsEscaped(t *testing.T) {
	r := &request{frames: []symbolize.Frame{{Function: "\a", File: "\a"}}, variable: symtab.Symbol{Name: "\a"}, module: module{path: "\a"}}
	for _, p := range []printer{&textPrinter{&lookupOptions{}}, &textPrinter{&lookupOptions{verbose: true}}, &jsonPrinter{}} {
		for _, r.kind = range []requestKind{codeRequest, dataRequest} {
			if out := string(p.print(nil, r)); strings.Contains(out, "\a") || !strings.Contains(out, "07") {
				t.Errorf("%T printed %q", p, out)
			}
		}
	}
}

func TestPrintingTextAllocatesNothing(t *testing.T) {
	r := &request{hasAddr: true, frames: []symbolize.Frame{{Function: "größe", Inlined: true}, {File: "a\n", Entry: 1}}}
	p := &textPrinter{&lookupOptions{addresses: true}}
	var out []byte
	if allocs := testing.AllocsPerRun(10, func() { out = p.print(out[:0], r) }); allocs != 0 {
		t.Errorf("made %v allocations", allocs)
	}
}

func TestRequestsRoundTrip(t *testing.T) {
	check(t, func(kind, base uint8, path string, addr uint64) bool {
		kind, path = kind%3, strings.ReplaceAll(path, `"`, " ")
		number := fmt.Sprintf([]string{"%d", "%#x", "%#X", "%#o", "%#b"}[base%5], addr)
		r := parseRequest([]string{"CODE", "DATA", "FRAME"}[kind]+` "`+path+`" `+number, module{path: "default"}, parseNumber)
		return r.err == nil && r.kind == requestKind(kind) && r.module.path == path && r.addr == addr
	})
}

func TestUnqualified(t *testing.T) {
	for scope, names := range map[string][]string{
		"":                         {"main", "operator<"},
		"(anonymous namespace)::":  {"f", "f<a::b>"},
		"a::Box<b::c>::":           {"~Box", "operator<<", "operator->", "operator()", "operator std::string", "operator< <a::b>"},
		"a::operator()()::Local::": {"go"},
		"<a::B as c::D>::":         {"run", "run::<a::B>"},
	} {
		for _, name := range names {
			if got := unqualified(scope + name); got != name {
				t.Errorf("%s%s gave %q", scope, name, got)
			}
		}
	}
}
