package objfile_test

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
)

func open(t testing.TB, name string, opts ...objfile.Option) *objfile.File {
	t.Helper()
	return openPath(t, fixture.Path(t, name), opts...)
}

func openPath(t testing.TB, path string, opts ...objfile.Option) *objfile.File {
	t.Helper()
	f, err := objfile.Open(path, opts...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { f.Close() })
	return f
}

// put writes data to a new file below dir, and returns its path.
func put(t testing.TB, dir, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, data, 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// inlinedChain is the stack at the mark "leaf" of chain.c.
var inlinedChain = []string{"leaf@leaf", "middle@middle-calls", "outer@outer-calls"}

// expect checks the frames at addr. Each of want is a function, followed by
// "@" and the comment that marks its source line if it should have one.
func expect(t testing.TB, r symbolize.Resolver, addr uint64, want ...string) []symbolize.Frame {
	t.Helper()
	frames, err := r.Resolve(nil, addr)
	var got, wanted []string
	for _, f := range frames {
		got = append(got, fmt.Sprintf("%s %s:%d", f.Function, path.Base(f.File), f.Line))
	}
	for _, w := range want {
		function, mark, _ := strings.Cut(w, "@")
		file, line := ".", 0
		if mark == "plt" {
			function = w
		} else if mark != "" {
			file, line = fixture.Line(t, mark)
		}
		wanted = append(wanted, fmt.Sprintf("%s %s:%d", function, file, line))
	}
	if err != nil || !slices.Equal(got, wanted) {
		t.Fatalf("at %#x: got %q and error %v, want %q", addr, got, err, wanted)
	}
	return frames
}

func expectMiss(t testing.TB, r symbolize.Resolver, addr uint64, want symbolize.Miss) {
	t.Helper()
	if frames, err := r.Resolve(nil, addr); err != want {
		t.Errorf("at %#x: got %v and error %v, want %v", addr, frames, err, want)
	}
}

// eachFixture runs a subtest for each fixture that matches one of patterns.
func eachFixture(t *testing.T, patterns string, test func(t *testing.T, name string)) {
	t.Helper()
	for _, name := range fixture.Glob(t, strings.Fields(patterns)...) {
		t.Run(name, func(t *testing.T) { test(t, name) })
	}
}

// codeBytes returns every address in the sized functions of a fixture.
func codeBytes(t testing.TB, name string) (addrs []uint64) {
	t.Helper()
	for _, s := range functionSymbols(t, fixture.Path(t, name)) {
		for i := range s.Size {
			addrs = append(addrs, s.Value+i)
		}
	}
	return addrs
}
