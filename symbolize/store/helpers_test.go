package store_test

import (
	"io"
	"sync/atomic"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/store"
)

func newStore(t testing.TB, opts ...store.Option) *store.Store {
	s := store.New(opts...)
	t.Cleanup(func() { s.Close() })
	return s
}

// A program is a build of chain.c that counts how often it is opened.
type program struct {
	path  string
	id    []byte
	key   store.Key
	leaf  uint64 // the address of the mark "leaf"
	line  int    // and its line
	opens atomic.Int64
	last  atomic.Pointer[objfile.File]
}

func newProgram(t testing.TB, name string) *program {
	p := &program{path: fixture.Path(t, name), leaf: fixture.Mark(t, name, "leaf")}
	_, p.line = fixture.Line(t, "leaf")
	note, err := io.ReadAll(fixture.ELF(t, name).Section(".note.gnu.build-id").Open())
	if err != nil {
		t.Fatal(err)
	}
	p.id, p.key = note[16:], store.BuildIDKey(note[16:])
	return p
}

// programs returns n with different build IDs.
func programs(t testing.TB, n int) (ps []*program) {
	for _, name := range []string{"gcc5.elf", "gcc4.elf", "gcc3.elf", "gcc2.elf", "clang5.elf", "clang4.elf"}[:n] {
		ps = append(ps, newProgram(t, name))
	}
	return ps
}

func (p *program) open() (*objfile.File, error) {
	p.opens.Add(1)
	f, err := objfile.Open(p.path)
	p.last.Store(f)
	return f, err
}

func (p *program) in(s *store.Store) *store.Module { return s.Module(p.key, p.open) }

// expect checks that r answers as this program. Any goroutine may call it.
func (p *program) expect(t testing.TB, r symbolize.Resolver) {
	t.Helper()
	frames, err := r.Resolve(nil, p.leaf)
	p.check(t, symbolize.Result{Frames: frames, Err: err})
}

func (p *program) check(t testing.TB, r symbolize.Result) {
	t.Helper()
	if r.Err != nil || len(r.Frames) != 3 || r.Frames[0].Function != "leaf" || r.Frames[0].Line != p.line {
		t.Errorf("%s: got %+v, want leaf at line %d and two callers", p.path, r, p.line)
	}
}

func (p *program) expectOpens(t testing.TB, want int64) {
	t.Helper()
	if got := p.opens.Load(); got != want {
		t.Errorf("%s was opened %d times, want %d", p.path, got, want)
	}
}

// weight returns what the program holds after expect, in a store of its own.
func (p *program) weight(t testing.TB) int64 {
	s := newStore(t)
	p.expect(t, p.in(s))
	p.opens.Store(0)
	return s.Stats().Memory
}

// unshared returns n handles that each open the program for themselves.
func (p *program) unshared(s *store.Store, n int) (ms []*store.Module) {
	for range n {
		ms = append(ms, s.Module(store.Key{}, p.open))
	}
	return ms
}
