package pprof_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/pprof"
	"github.com/symkit/symkit/symbolize/proc"
)

func newBuilder() *pprof.Builder {
	return pprof.NewBuilder(&profile.Profile{SampleType: []*profile.ValueType{{Type: "samples", Unit: "count"}}})
}

// codeOf returns the mapping of a fixture's code, and its bias.
func codeOf(t testing.TB, name string) (proc.Mapping, uint64) {
	l := load(t, new(profile.Profile), name, 0)
	m := l.Mapping
	return proc.Mapping{Start: m.Start, End: m.Limit, Offset: m.Offset, Path: m.File, Executable: true}, l.Address
}

func add(t testing.TB, b *pprof.Builder, at proc.Snapshot, stack ...uint64) {
	if err := b.Add(at, pprof.Sample{Stack: stack, Values: []int64{1}}); err != nil {
		t.Fatal(err)
	}
}

func finish(t testing.TB, b *pprof.Builder) *profile.Profile {
	t.Helper()
	p, err := b.Finish(context.Background())
	if err := errors.Join(err, p.CheckValid()); err != nil {
		t.Fatal(err)
	}
	return p
}

func TestBuilderKeepsPluginsAtOneAddressApart(t *testing.T) {
	space, b := proc.New(nil, proc.Store(newStore(t))), newBuilder()
	names := []string{"gcc5.elf", "gcc4.elf"}
	for i, name := range names {
		m, bias := codeOf(t, name)
		m.Path = filepath.Join(copyTo(t, t.TempDir(), "plugin.so", name), "plugin.so")
		space.Mmap(uint64(10*i), m)
		leaf := bias + fixture.Mark(t, name, "leaf")
		add(t, b, space.At(uint64(10*i+5)), leaf, leaf+1)
		if runtime.GOOS != "windows" {
			os.Remove(m.Path)
		}
	}
	space.Exit(30)
	space.Close()
	p := finish(t, b)
	for i, name := range names {
		stack := p.Sample[i].Location
		checkLeaf(t, stack[0])
		if stack[0] != stack[1] || stack[0].Mapping.BuildID != buildID(t, name) {
			t.Errorf("%s: got\n%s", name, p)
		}
	}
}

func TestBuilderMergesProcesses(t *testing.T) {
	all, b := proc.NewProcesses(), newBuilder()
	defer all.Close()
	m, leaf := codeOf(t, "gcc5.elf")
	leaf += fixture.Mark(t, "gcc5.elf", "leaf")
	for pid := range 3 {
		m.Start, m.End, leaf = m.Start+1<<20, m.End+1<<20, leaf+1<<20
		all.Space(pid).Mmap(1, m)
		add(t, b, all.At(pid, 2), leaf)
	}
	labelled := pprof.Sample{Stack: []uint64{leaf}, Values: []int64{0}, Labels: map[string]string{"a": "1", "b": "2"}}
	if n := testing.AllocsPerRun(20, func() { b.Add(all.At(2, 2), labelled) }); n != 0 {
		t.Errorf("a known stack allocates %v times", n)
	}
	if b.Add(all.At(2, 2), pprof.Sample{}) == nil {
		t.Error("a sample without values was taken")
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := b.Finish(ended); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	p := finish(t, b)
	if len(p.Mapping) != 1 || len(p.Location) != 1 || len(p.Sample) != 2 || p.Sample[0].Value[0] != 3 || !p.Sample[1].HasLabel("b", "2") {
		t.Fatalf("got\n%s", p)
	}
	checkLeaf(t, p.Location[0])
	again := withoutNames(p)
	symbolizeAll(t, again)
	checkLeaf(t, again.Location[0])
}

func TestBuilderNamesJITCodeAtOnce(t *testing.T) {
	const kernel = 0xffffffff81000000
	name := "first"
	space := proc.New(nil, proc.JIT(symbolize.ResolverFunc(func(dst []symbolize.Frame, _ uint64) ([]symbolize.Frame, error) {
		return append(dst, symbolize.Frame{Function: name}), nil
	})))
	defer space.Close()
	b := newBuilder()
	add(t, b, space.Now(), kernel, kernel+0x10, 0x1000, 0x2000)
	name = "second"
	add(t, b, space.Now(), 0x1000)
	p := finish(t, b)
	var addrs []uint64
	for _, l := range p.Sample[0].Location {
		addrs = append(addrs, l.Address)
	}
	if !slices.Equal(addrs, []uint64{kernel, kernel + 0xf, 0x1000, 0x1fff}) ||
		p.Sample[0].Location[2].Line[0].Function.Name != "first" || p.Sample[1].Location[0].Line[0].Function.Name != "second" {
		t.Errorf("got\n%s", p)
	}
}

func TestBuilderTellsWhatItCouldNotName(t *testing.T) {
	space, b := proc.New(nil, proc.History(0)), newBuilder()
	defer space.Close()
	space.Mmap(10, proc.Mapping{Start: 0x1000, End: 0x2000, Path: "/gone"})
	add(t, b, space.At(10), 0x1000, 0x9000)
	add(t, b, space.At(5), 0x1000)
	p, err := b.Finish(t.Context())
	if !errors.Is(err, proc.ErrNoFile) || !errors.Is(err, proc.ErrForgotten) || p.CheckValid() != nil || p.Mapping[0].File != "/gone" || len(p.Sample) != 2 {
		t.Errorf("got %v and\n%s", err, p)
	}
}
