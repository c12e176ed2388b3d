package gsym_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/gsym"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/resolvertest"
)

func TestRandomProgramsComeBack(t *testing.T) {
	for seed := range uint64(60) {
		functions, ranges := 1+int(seed), 30
		switch seed {
		case 0:
			functions, ranges = 5000, 2 // several pages
		case 1:
			ranges = 20000 // several records
		}
		p := randomProgram(rand.New(rand.NewPCG(seed, 1)), functions, ranges)
		data := write(t, p)
		f := open(t, data)
		for _, r := range p {
			for _, addr := range []uint64{r.Start - 1, r.Start, r.End - 1, r.End} {
				sameAt(t, f, p, addr)
			}
		}
		if again := write(t, f); !bytes.Equal(again, data) {
			t.Errorf("seed %d: the index of an index differs from it", seed)
		}
	}
}

func TestContract(t *testing.T) {
	p := randomProgram(rand.New(rand.NewPCG(7, 7)), 40, 6)
	var hits []uint64
	for _, r := range p {
		hits = append(hits, r.Start)
	}
	resolvertest.Check(t, open(t, write(t, p)), hits, []uint64{p[0].Start - 1, p[len(p)-1].End, math.MaxUint64})
}

func TestFixturesComeBack(t *testing.T) {
	for _, name := range fixture.Glob(t, "*.elf", "*.rel", "*.debug") {
		t.Run(name, func(t *testing.T) {
			source, err := objfile.Open(fixture.Path(t, name))
			if err != nil {
				t.Fatal(err)
			}
			defer source.Close()
			f := open(t, write(t, source))
			if !bytes.Equal(f.BuildID(), source.BuildID()) {
				t.Errorf("the build ID is %x, want %x", f.BuildID(), source.BuildID())
			}
			for _, s := range fixture.ELF(t, name).Sections {
				start, _ := source.SectionAddr(s.Name)
				for addr := start; addr <= start+min(s.Size, 4096); addr++ {
					sameAt(t, f, source, addr)
				}
			}
		})
	}
}

// The test binary has only Go's table, and the runtime is the oracle for that.
func TestStrippedGo(t *testing.T) {
	self, err := objfile.Self()
	if err != nil {
		t.Fatal(err)
	}
	f := open(t, write(t, self))
	pcs := make([]uintptr, 8)
	for _, pc := range pcs[:runtime.Callers(1, pcs)] {
		want, _ := runtime.CallersFrames([]uintptr{pc}).Next()
		got, err := f.Resolve(nil, uint64(pc-1))
		if err != nil || got[0].Function != want.Function || got[0].File != want.File || got[0].Line != want.Line {
			t.Errorf("got %+v and error %v, want %+v", got, err, want)
		}
	}
}

func TestBytesDoNotDependOnTheCores(t *testing.T) {
	p := randomProgram(rand.New(rand.NewPCG(3, 3)), 3000, 12)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	first := write(t, p)
	for _, cores := range []int{2, 3, 16} {
		if runtime.GOMAXPROCS(cores); !bytes.Equal(write(t, p), first) {
			t.Errorf("%d cores give other bytes than one", cores)
		}
	}
}

func TestEdgesOfTheFormat(t *testing.T) {
	named := func(name string) symbolize.Frame { return symbolize.Frame{Function: name} }
	deep := func(n int) []symbolize.Frame {
		return slices.Repeat([]symbolize.Frame{{Function: "f", File: "f.c", Line: 1}}, n)
	}
	for name, c := range map[string]struct {
		given, want program
		problem     string
	}{
		"nothing":      {},
		"both ends":    {given: program{span(0, 1, named("low")), span(math.MaxUint64-1, math.MaxUint64, named("high"))}},
		"deepest":      {given: program{span(1, 2, deep(1025)...)}},
		"too deep":     {program{span(1, 2, deep(1026)...)}, program{span(1, 2, deep(1025)...)}, "limit of 1024"},
		"largest":      {given: program{span(1, 1<<32, named("f"))}},
		"too large":    {program{span(1, 1<<32+1, named("f"))}, program{span(1, 1<<32, named("f"))}, "4 GiB"},
		"endless":      {program{span(1, 1<<63, named("f"))}, program{span(1, 1<<32, named("f"))}, "4 GiB"},
		"NUL":          {given: program{span(1, 2, named("a\x00b"))}, want: program{span(1, 2, named("a\uFFFDb"))}},
		"entry is far": {given: program{span(1, 2, symbolize.Frame{Function: "f", Entry: 1<<30 + 1})}, want: program{span(1, 2, named("f"))}},
		"damage": {
			program{span(1, 2, named("f")), {Start: 2, End: 9, Result: symbolize.Result{Err: &symbolize.DamageError{Cause: "torn"}}}, span(9, 10, named("f"))},
			program{span(1, 2, named("f")), span(9, 10, named("f"))}, "torn",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var out bytes.Buffer
			summary, err := gsym.Write(t.Context(), &out, c.given)
			if problems := fmt.Sprint(summary.Problems); err != nil || !strings.Contains(problems, c.problem) || c.problem == "" && problems != "[]" {
				t.Fatalf("got %+v and error %v, want the problem %q", summary, err, c.problem)
			}
			if c.want == nil {
				c.want = c.given
			}
			f := open(t, out.Bytes())
			for _, r := range slices.Concat(c.given, c.want, program{{End: 1}}) {
				for _, addr := range []uint64{r.Start, r.End - 1, r.End} {
					sameAt(t, f, c.want, addr)
				}
			}
		})
	}
}

func TestFailuresKeepTheOldFile(t *testing.T) {
	good := program{span(1, 2, symbolize.Frame{Function: "f"})}
	failing := func(err error) program { return program{{Start: 1, End: 2, Result: symbolize.Result{Err: err}}} }
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for name, c := range map[string]struct {
		ctx  context.Context
		r    symbolize.Resolver
		want error
	}{
		"cancelled":    {cancelled, good, context.Canceled},
		"failed read":  {t.Context(), append(good, symbolize.Range{Start: 1 << 30, End: 1 << 31, Result: symbolize.Result{Err: io.ErrClosedPipe}}), io.ErrClosedPipe},
		"and damage":   {t.Context(), symbolize.Chain(failing(&symbolize.DamageError{}), failing(io.ErrClosedPipe)), io.ErrClosedPipe},
		"and a symbol": {t.Context(), symbolize.Chain(failing(io.ErrClosedPipe), good), io.ErrClosedPipe},
		"of the name":  {t.Context(), symbolize.Chain(program{span(1, 2, symbolize.Frame{Line: 1})}, failing(io.ErrClosedPipe)), io.ErrClosedPipe},
		"no listing":   {t.Context(), symbolize.ResolverFunc(good.Resolve), errors.ErrUnsupported},
		"in a chain":   {t.Context(), symbolize.Chain(symbolize.ResolverFunc(good.Resolve), good), errors.ErrUnsupported},
	} {
		path := filepath.Join(t.TempDir(), "index")
		if err := os.WriteFile(path, []byte("old"), 0o644); err != nil {
			t.Fatal(err)
		}
		_, err := gsym.WriteFile(c.ctx, path, c.r)
		if data, _ := os.ReadFile(path); !errors.Is(err, c.want) || string(data) != "old" {
			t.Errorf("%s: got error %v and a file of %d bytes", name, err, len(data))
		}
	}
}

func TestRangesOutOfOrder(t *testing.T) {
	f := symbolize.Frame{Function: "f"}
	if _, err := gsym.Write(t.Context(), io.Discard, program{span(5, 9, f), span(7, 12, f)}); err == nil || !strings.Contains(err.Error(), "out of order") {
		t.Errorf("got error %v", err)
	}
}

func TestOptions(t *testing.T) {
	id, last := bytes.Repeat([]byte{7}, 32), 0
	p := randomProgram(rand.New(rand.NewPCG(1, 1)), 50, 3)
	f := open(t, write(t, p, gsym.BuildID(id), gsym.Progress(func(n int) { last = n })))
	if !bytes.Equal(f.BuildID(), id[:20]) || last != 50 {
		t.Errorf("got the ID %x, and progress up to %d of 50", f.BuildID(), last)
	}
}
