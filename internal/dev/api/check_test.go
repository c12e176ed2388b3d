package api

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func featuresOf(t *testing.T, source string) []string {
	t.Helper()
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "p.go", "package p;"+source, 0)
	if err != nil {
		t.Fatal(err)
	}
	pkg, err := new(types.Config).Check("example/p", files, []*ast.File{file}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return Features("example/", pkg)
}

func TestLines(t *testing.T) {
	got := featuresOf(t, `const C = 1 << 2; var V []byte; func F(a, b int, c ...string) (n int, err error)
		type I interface{ M() }; type S struct{ A int; b int }; func (*S) M() {}; func hidden()`)
	want := []string{
		"pkg p, const C = 4",
		"pkg p, const C untyped int",
		"pkg p, func F(int, int, ...string) (int, error)",
		"pkg p, method (*S) M()",
		"pkg p, type I interface { M }",
		"pkg p, type I interface, M()",
		"pkg p, type S struct",
		"pkg p, type S struct, A int",
		"pkg p, type S struct, comparable",
		"pkg p, var V []uint8",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}

// A change breaks if some program compiles, or runs as meant, only before it.
func TestWhichChangesBreak(t *testing.T) {
	const breaks, holds = true, false
	for _, c := range []struct {
		before, after string
		breaks        bool
	}{
		{"func F()", "", breaks},
		{"func F(int)", "func F(int64)", breaks},
		{"func F(int)", "func F(int, ...int)", breaks},
		{"func F([]int)", "func F(...int)", breaks},
		{"func F()", "func F() error", breaks},
		{"func F(func(int))", "func F(func(uint))", breaks},
		{"func F(chan int)", "func F(<-chan int)", breaks},
		{"func F[T any](T) {}", "func F[T comparable](T) {}", breaks},
		{"type G[T any] []T; var V G[int]", "type G[T any] []T; var V G[uint]", breaks},
		{"const (A = iota; B)", "const (A = iota; New; B)", breaks},
		{"const A = 1", "const A int = 1", breaks},
		{"const A = 1", "var A = 1", breaks},
		{`const A = "` + strings.Repeat("x", 200) + `a"`, `const A = "` + strings.Repeat("x", 200) + `b"`, breaks},
		{"var V [2]int", "var V [3]int", breaks},
		{"type T uint8", "type T uint16", breaks},
		{"type T = int", "type T int", breaks},
		{"type S struct{ A int }", "type S struct{ A uint }", breaks},
		{"type S struct{ A int }", "type S struct{ a int }", breaks},
		{"type S struct{ A int }", "type S struct{ A int; b []int }", breaks},
		{"type S struct{ a int }", "type S struct{ a func() }", breaks},
		{"type S struct{ A int `json:\"a\"` }", "type S struct{ A int `json:\"b\"` }", breaks},
		{"type E struct{}; type S struct{ E }", "type E struct{}; type S struct{ E E }", breaks},
		{"type e struct{ A int }; type S struct{ *e }", "type e struct{}; type S struct{ *e }", breaks},
		{"type e int; func (e) M() {}; type S struct{ e }", "type e int; type S struct{ e }", breaks},
		{"type T int; func (T) M() {}", "type T int; func (*T) M() {}", breaks},
		{"type I interface{ M() }", "type I interface{ M(); N() }", breaks},
		{"type I interface{ M() }", "type I interface{ M(); n() }", breaks},
		{"type I interface{ M() }", "type I interface{ M(int) }", breaks},
		{"type j interface{}; type I interface{ j }", "type j interface{ M() }; type I interface{ j }", breaks},
		{"type I interface{ int | uint }", "type I interface{ int }", breaks},

		{"func F()", "func F(); func G()", holds},
		{"func F(a int, f func(b byte)) (c any)", "func F(x int, g func(uint8)) interface{}", holds},
		{"func F[T any](T) {}", "func F[U any](U) {}", holds},
		{"const A = 2", "const A = 1 + 1", holds},
		{"type S struct{ A int }", "type S struct{ A, B, c int }", holds},
		{"type S struct{ a int }; func (*S) M() {}", "type S struct{ a []int }; func (*S) M() {}", holds},
		{"type T int; func (*T) M() {}", "type T int; func (T) M() {}", holds},
		{"type I interface{ m() }", "type I interface{ m(); N() }", holds},
		{"type a struct{}; type O func(*a)", "type b struct{}; type O func(*b)", holds},
	} {
		if gone := without(featuresOf(t, c.before), featuresOf(t, c.after)); len(gone) > 0 != c.breaks {
			t.Errorf("from %q to %q, these are gone: %q", c.before, c.after, gone)
		}
	}
}

func TestRecordingOnlyAdds(t *testing.T) {
	const before = "\ufeffb\r\n\r\nc\r\n" // as an editor on Windows may leave it
	for _, c := range []struct{ record, features, complaint, after string }{
		{"", "c b", "", before},
		{"", "a b c", howToRecord, before},
		{"", "b", "- c", before},
		{"1", "c a b", "", "a\nb\nc\n"},
		{"1", "a b", "- c", before},
	} {
		t.Setenv(recordVariable, c.record)
		path := filepath.Join(t.TempDir(), "api.txt")
		if err := os.WriteFile(path, []byte(before), 0o666); err != nil {
			t.Fatal(err)
		}
		err := Check(path, strings.Fields(c.features))
		if (err == nil) != (c.complaint == "") || err != nil && !strings.Contains(err.Error(), c.complaint) {
			t.Errorf("%+v: got error %v", c, err)
		}
		if after, _ := os.ReadFile(path); string(after) != c.after {
			t.Errorf("%+v: the file has %q", c, after)
		}
	}
	t.Setenv(recordVariable, "")
	if Check(filepath.Join(t.TempDir(), "absent.txt"), nil) == nil {
		t.Error("a missing record passed")
	}
}
