package main

import (
	"encoding/json"
	"fmt"
	"math/rand"
	"strings"
	"testing"
	"testing/quick"
	"unicode"
	"unicode/utf8"

	"github.com/symkit/symkit/internal/escape"
	"github.com/symkit/symkit/symbolize"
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
		quoted := appendJSONString(nil, name)
		return utf8.Valid(quoted) && json.Unmarshal(quoted, &got) == nil && got == string([]rune(name))
	})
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
	r := &request{frames: []symbolize.Frame{{Function: "\a", File: "\a"}}, variable: variable{name: "\a"}, module: "\a"}
	for _, p := range []printer{&textPrinter{&lookupOptions{}}, &textPrinter{&lookupOptions{verbose: true}}, &jsonPrinter{}} {
		for _, r.kind = range []requestKind{codeRequest, dataRequest} {
			if out := string(p.print(nil, r)); strings.Contains(out, "\a") || !strings.Contains(out, "07") {
				t.Errorf("%T printed %q", p, out)
			}
		}
	}
}

func TestPrintingAllocatesNothing(t *testing.T) {
	r := &request{hasAddr: true, frames: []symbolize.Frame{{Function: "größe", Inlined: true}, {File: "a\n", Entry: 1}}}
	for _, p := range []printer{&textPrinter{&lookupOptions{addresses: true}}, &jsonPrinter{pretty: true}} {
		var out []byte
		if allocs := testing.AllocsPerRun(10, func() { out = p.print(out[:0], r) }); allocs != 0 {
			t.Errorf("%T made %v allocations", p, allocs)
		}
	}
}

func TestRequestsRoundTrip(t *testing.T) {
	check(t, func(kind, base uint8, module string, addr uint64) bool {
		kind, module = kind%3, strings.ReplaceAll(module, `"`, " ")
		number := fmt.Sprintf([]string{"%d", "%#x", "%#X", "%#o", "%#b"}[base%5], addr)
		r := parseRequest([]string{"CODE", "DATA", "FRAME"}[kind]+` "`+module+`" `+number, "default")
		return r.err == nil && r.kind == requestKind(kind) && r.module == module && r.addr == addr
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
