package proc_test

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/symkit/symkit/internal/dev/costtest"
	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/proc"
	"github.com/symkit/symkit/symbolize/resolvertest"
)

func mmap(t testing.TB, s *proc.Space, time uint64, name string) {
	for _, m := range load(t, name, fixture.Path(t, name), bias) {
		check(t, s.Mmap(time, m))
	}
}

// expectBuild checks which fixture has its code at bias.
func expectBuild(t *testing.T, at proc.Snapshot, name string) {
	t.Helper()
	addr := bias + fixture.Mark(t, name, "leaf")
	frames, err := at.Resolve(nil, addr)
	expectLeaf(t, frames, err)
	if got, want := must(at.Normalize(addr)).BuildID, buildID(t, fixture.ELF(t, name)); got != want {
		t.Errorf("got the build %s, want %s of %s", got, want, name)
	}
}

func expectErrorAt(t *testing.T, at proc.Snapshot, addr uint64, want error) {
	t.Helper()
	frames, err := at.Resolve(nil, addr)
	if batched := must(at.ResolveBatch(t.Context(), []uint64{addr}))[0].Err; !errors.Is(err, want) || !errors.Is(batched, want) {
		t.Errorf("at %#x: got %v and the errors %v and %v, want %v", addr, frames, err, batched, want)
	}
}

func TestUnloadedLibraryAndExec(t *testing.T) {
	s := record(t, nil)
	mmap(t, s, 10, "gcc5.elf")
	mmap(t, s, 20, "gcc4.elf")
	check(t, s.Exec(30))
	mmap(t, s, 40, "clang5.elf")
	check(t, s.Exit(50))
	for time, name := range map[uint64]string{10: "gcc5.elf", 19: "gcc5.elf", 20: "gcc4.elf", 45: "clang5.elf", 55: "clang5.elf"} {
		expectBuild(t, s.At(time), name)
	}
	expectBuild(t, s.Now(), "clang5.elf")
	leaf := bias + fixture.Mark(t, "gcc5.elf", "leaf")
	expectErrorAt(t, s.At(9), leaf, symbolize.ErrUnmapped)
	expectErrorAt(t, s.At(35), leaf, symbolize.ErrUnmapped)
	expectErrorAt(t, s.At(55), 1, proc.ErrExited)

	past := s.At(15)
	resolvertest.Check(t, past, []uint64{leaf}, []uint64{1})
	resolvertest.Check(t, must(past.Pin(leaf)), []uint64{leaf}, []uint64{1})
	s.Close()
	expectErrorAt(t, past, leaf, fs.ErrClosed)
}

// The model is an array of pages for each process and time. Events arrive shuffled.
func TestEventsInAnyOrder(t *testing.T) {
	const pages, pids, steps = 24, 3, 60
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		all := proc.NewProcesses()
		var model [steps + 1][pids][pages]string
		var events []func() error
		for time := uint64(1); time <= steps; time++ {
			model[time] = model[time-1]
			pid, other, from := random.IntN(pids), random.IntN(pids), random.Uint64N(pages)
			to, now := from+1+random.Uint64N(pages-from), &model[time][pid]
			switch random.IntN(10) {
			case 0:
				clear(now[:])
				events = append(events, func() error { return all.Space(pid).Exec(time) })
			case 1, 2:
				*now = model[time][other]
				events = append(events, func() error { return all.Fork(time, pid, other) })
			case 3:
				clear(now[from:to])
				events = append(events, func() error { return all.Space(pid).Munmap(time, from*page, to*page) })
			default:
				m := proc.Mapping{Start: from * page, End: to * page, Path: fmt.Sprint("/", time), BuildID: "abcd"}
				for i := from; i < to; i++ {
					now[i] = fmt.Sprint(m.Path, " ", (i-from)*page)
				}
				events = append(events, func() error { return all.Space(pid).Mmap(time, m) })
			}
		}
		random.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
		for _, event := range events {
			check(t, event())
		}
		for time := range model {
			for pid := range pids {
				for i, want := range model[time][pid] {
					got := ""
					if loc, err := all.At(pid, uint64(time)).Normalize(uint64(i) * page); err == nil {
						got = fmt.Sprint(loc.Path, " ", loc.Offset)
					}
					if got != want {
						t.Fatalf("seed %d, time %d, process %d, page %d: got %q, want %q", seed, time, pid, i, got, want)
					}
				}
			}
		}
		all.Close()
	}
}

func TestHistoryIsBounded(t *testing.T) {
	const events = 50_000
	s, held := costtest.Held(func() *proc.Space {
		s := record(t, nil)
		mmap(t, s, 1, "gcc5.elf")
		for i := range uint64(events) {
			check(t, s.Mmap(2+i, proc.Mapping{Start: i % 500 * page, End: (i%500 + 1) * page, Path: "//anon"}))
		}
		return s
	})
	if held > 8<<20 || s.Memory() < held/3 || s.Memory() > held*3 {
		t.Errorf("it holds %d bytes, and reports %d", held, s.Memory())
	}
	expectBuild(t, s.At(events-4000), "gcc5.elf")
	expectErrorAt(t, s.At(events-5000), bias, proc.ErrForgotten)
	if err := s.Exec(1); !errors.Is(err, proc.ErrForgotten) {
		t.Errorf("an event before the history gave %v", err)
	}
}

func TestMappingsDoNotPileUp(t *testing.T) {
	s := record(t, nil, proc.History(0))
	mmap(t, s, 1, "gcc5.elf")
	for i := range uint64(140_000) {
		check(t, s.Mmap(2, proc.Mapping{Start: i * page, End: (i + 1) * page}))
	}
	expectBuild(t, s.Now(), "gcc5.elf")
	expectErrorAt(t, s.Now(), 0, proc.ErrForgotten)
}

func TestExitedProcessesAreDropped(t *testing.T) {
	all := proc.NewProcesses(proc.KeepExited(1))
	defer all.Close()
	mmap(t, all.Space(1), 1, "gcc5.elf")
	for _, pid := range []int{2, 3} {
		check(t, all.Fork(10, pid, 1))
	}
	check(t, all.Exit(20, 2))
	check(t, all.Fork(30, 2, 1)) // the PID is used again
	mmap(t, all.Space(2), 31, "gcc4.elf")
	check(t, all.Exit(40, 3))
	expectBuild(t, all.At(2, 15), "gcc5.elf")
	expectBuild(t, all.At(2, 35), "gcc4.elf")
	expectBuild(t, all.At(3, 15), "gcc5.elf")
	check(t, all.Exit(50, 2))
	expectErrorAt(t, all.At(3, 15), bias, symbolize.ErrUnmapped)
}

func TestLibraryRebuiltInPlace(t *testing.T) {
	s, dir := record(t, nil), t.TempDir()
	path := put(t, dir, "plugin.so", fixture.Read(t, "gcc5.elf"))
	check(t, os.Chtimes(path, time.Time{}, time.Unix(1, 0)))
	for _, m := range load(t, "gcc5.elf", path, bias) {
		check(t, s.Mmap(10, m))
	}
	put(t, dir, "plugin.so", fixture.Read(t, "gcc4.elf"))
	for before := time.Now(); !time.Now().After(before); { // where the clock is coarse
	}
	written := time.Now()
	check(t, os.Chtimes(path, time.Time{}, written))
	for !time.Now().After(written.Add(time.Microsecond)) {
	}
	for _, m := range load(t, "gcc4.elf", path, bias) {
		check(t, s.Mmap(20, m))
	}
	expectErrorAt(t, s.At(15), bias+page, proc.ErrNoFile)
	expectBuild(t, s.At(25), "gcc4.elf")
}

func TestLookupsBesideEvents(t *testing.T) {
	all := proc.NewProcesses()
	defer all.Close()
	const pid = 1000
	mmap(t, all.Space(pid), 1, "gcc5.elf")
	leaf := bias + fixture.Mark(t, "gcc5.elf", "leaf")
	var writers sync.WaitGroup
	for range 2 {
		writers.Go(func() {
			for i := range uint64(40) {
				all.Space(pid).Mmap(1000-i, proc.Mapping{Start: i * page, End: (i + 2) * page})
				all.Fork(900+i, pid+1, pid)
			}
		})
	}
	for i := range uint64(1000) {
		frames, err := all.At(pid, 1+i).Resolve(nil, leaf)
		expectLeaf(t, frames, err)
	}
	writers.Wait()
	frames := make([]symbolize.Frame, 0, 8)
	if n := testing.AllocsPerRun(100, func() {
		all.At(pid, 800).Resolve(frames, leaf)
		all.At(pid, 800).Pin(leaf)
	}); n != 0 {
		t.Errorf("a warm lookup allocates %v times", n)
	}
}

func BenchmarkWarmAt(b *testing.B) {
	all := proc.NewProcesses()
	defer all.Close()
	mmap(b, all.Space(1), 1, "gcc5.elf")
	for i := range uint64(1000) {
		all.Space(1).Mmap(2+i, proc.Mapping{Start: i * page, End: (i + 1) * page})
	}
	leaf, frames := bias+fixture.Mark(b, "gcc5.elf", "leaf"), make([]symbolize.Frame, 0, 8)
	b.ReportAllocs()
	for b.Loop() {
		all.At(1, 500).Resolve(frames, leaf)
	}
}
