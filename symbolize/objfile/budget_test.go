package objfile_test

import (
	"compress/zlib"
	"errors"
	"io"
	"testing"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/gsym"
	"github.com/symkit/symkit/symbolize/objfile"
)

func TestBudgetGoesDownAndUp(t *testing.T) {
	const size = 64 << 20 // which shrinks to 64 KB
	data := fixture.Repack(t, "gcc5.elf", func(name string, data []byte) (plain, stream []byte) {
		if name != ".debug_line_str" {
			return data, nil
		}
		plain = append(data, make([]byte, size)...)
		return plain, fixture.Deflate(plain, zlib.BestSpeed)
	})
	leaf := fixture.Mark(t, "gcc5.elf", "leaf")
	f := openBytes(t, data, objfile.Budget(size/16))
	expect(t, f, leaf, "outer")
	if !errors.Is(errors.Join(f.Problems()...), symbolize.ErrBudget) || f.Memory() > 1<<20 {
		t.Errorf("got the problems %v, and %d bytes", f.Problems(), f.Memory())
	}
	f = openBytes(t, data, objfile.Budget(2*size))
	expect(t, f, leaf, inlinedChain...)
	if f.Memory() < size/8 || f.Memory() > size/2 { // its restart points, and the cache
		t.Errorf("it reports %d bytes", f.Memory())
	}
	f = openBytes(t, fixture.Read(t, "gcc5.elf"), objfile.Budget(20_000))
	if _, err := gsym.Write(t.Context(), io.Discard, f); !errors.Is(errors.Join(append(f.Problems(), err)...), symbolize.ErrBudget) {
		t.Errorf("with a tiny budget: got %v, and the problems %v", err, f.Problems())
	}
}

func TestRepeatedWorkDoesNotUseUpTheBudget(t *testing.T) {
	f := open(t, "split-gcc5.elf", objfile.Budget(1<<20))
	var after [2]int64
	for i := range after {
		if summary, err := gsym.Write(t.Context(), io.Discard, f); err != nil || len(summary.Problems)+len(f.Info().Problems) > 0 {
			t.Fatal(err, summary.Problems, f.Info().Problems)
		}
		memory, work := budget.Of(f).Used()
		after[i] = memory + work
	}
	if after[1] != after[0] {
		t.Errorf("the account went from %d to %d", after[0], after[1])
	}
}

func TestCompanionEarnsBudgetOnce(t *testing.T) {
	dir := t.TempDir()
	program, debug := fixture.Read(t, "linked.elf"), fixture.Read(t, "gcc5.debug")
	put(t, dir, "gcc5.debug", debug)
	f := openPath(t, put(t, dir, "program", program))
	f.Info()
	if got, want := budget.Of(f).MemoryLimit(), int64(32<<20+512*(len(program)+len(debug))); got != want {
		t.Errorf("the limit is %d, want %d", got, want)
	}
}
