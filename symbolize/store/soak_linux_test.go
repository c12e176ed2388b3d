//go:build integration

package store_test

import (
	"context"
	"debug/elf"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/store"
)

var (
	soakTime   = flag.Duration("soak.time", 2*time.Minute, "how long BenchmarkSoak runs")
	soakBudget = flag.Int64("soak.budget", 256, "the budget of BenchmarkSoak, in MB")
)

const (
	mb          = 1e6
	soakWorkers = 16
	soakModules = 200 // at least
	soakPeriods = 12
)

// A target is a module and the place of its code.
type target struct {
	*store.Module
	start, size uint64
}

// A workload draws equally often from the files in SYMKIT_SOAK_FILES, from the
// libraries with a debug file, and from the other libraries.
type workload [][]target

func newWorkload(b *testing.B, s *store.Store) (w workload, modules int) {
	seen := map[store.Key]bool{}
	add := func(group *[]target, path string) error {
		t, err := newTarget(s, path)
		if err == nil && !seen[t.Key()] {
			seen[t.Key()] = true
			*group = append(*group, t)
		}
		return err
	}
	var named, debugged, plain []target
	for _, path := range filepath.SplitList(os.Getenv("SYMKIT_SOAK_FILES")) {
		if err := add(&named, path); err != nil {
			b.Fatal(err)
		}
	}
	for _, pattern := range []string{"/usr/lib/*.so*", "/usr/lib64/*.so*", "/usr/lib/*/*.so*", "/usr/lib/*/*/*.so*"} {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			group := &plain
			if hasDebugFile(path) {
				group = &debugged
			}
			add(group, path) // some are linker scripts
		}
	}
	fmt.Printf("%d named files, %d libraries with a debug file, %d without\n", len(named), len(debugged), len(plain))
	return slices.DeleteFunc(workload{named, debugged, plain}, func(g []target) bool { return len(g) == 0 }), len(seen)
}

func buildID(path string) []byte {
	f, err := objfile.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	return f.BuildID()
}

func hasDebugFile(path string) bool {
	id := buildID(path)
	if len(id) < 2 {
		return false
	}
	_, err := os.Stat(fmt.Sprintf("/usr/lib/debug/.build-id/%x/%x.debug", id[:1], id[1:]))
	return err == nil
}

func newTarget(s *store.Store, path string) (target, error) {
	f, err := elf.Open(path)
	if err != nil {
		return target{}, err
	}
	defer f.Close()
	text := f.Section(".text")
	if text == nil || text.Size == 0 {
		return target{}, fmt.Errorf("%s has no code", path)
	}
	m, err := s.Open(path)
	return target{m, text.Addr, text.Size}, err
}

// step resolves addresses from all over one module, now and then as a batch.
func (w workload) step(random *rand.Rand, addrs []uint64, frames *[]symbolize.Frame) error {
	group := w[random.IntN(len(w))]
	t := group[random.IntN(len(group))]
	for i := range addrs {
		addrs[i] = t.start + random.Uint64N(t.size)
	}
	if random.IntN(16) == 0 {
		results, err := symbolize.Batch(context.Background(), t.Module, addrs)
		for _, r := range results {
			err = errors.Join(err, unlessMiss(r.Err))
		}
		return err
	}
	for _, addr := range addrs {
		var err error
		if *frames, err = t.Resolve((*frames)[:0], addr); unlessMiss(err) != nil {
			return err
		}
	}
	return nil
}

func unlessMiss(err error) error {
	if errors.Is(err, symbolize.ErrNotFound) {
		return nil
	}
	return err
}

// usage is what the process holds, or the most that it held in some period.
type usage struct {
	accounted, heap, resident int64
	descriptors, goroutines   int
}

func measure(b *testing.B, s *store.Store) usage {
	var size, pages int64
	statm, err := os.ReadFile("/proc/self/statm")
	if err == nil {
		_, err = fmt.Sscan(string(statm), &size, &pages)
	}
	var descriptors []fs.DirEntry
	if err == nil {
		descriptors, err = os.ReadDir("/proc/self/fd")
	}
	if err != nil {
		b.Error(err)
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	return usage{s.Stats().Memory, int64(live[0].Value.Uint64()), pages * int64(os.Getpagesize()), len(descriptors), runtime.NumGoroutine()}
}

func (u usage) max(v usage) usage {
	return usage{
		max(u.accounted, v.accounted), max(u.heap, v.heap), max(u.resident, v.resident),
		max(u.descriptors, v.descriptors), max(u.goroutines, v.goroutines),
	}
}

func settled(b *testing.B, s *store.Store) usage {
	runtime.GC()
	runtime.GC() // empties pools
	return measure(b, s)
}

// BenchmarkSoak keeps a store under pressure, and fails if it grows.
func BenchmarkSoak(b *testing.B) {
	budget := *soakBudget * mb
	s := store.New(store.Budget(budget), store.CollectGarbage())
	idle := settled(b, s)
	w, modules := newWorkload(b, s)
	if modules < soakModules {
		b.Fatalf("found %d modules, need %d", modules, soakModules)
	}

	ctx, stop := context.WithCancel(b.Context())
	var workers sync.WaitGroup
	var lookups atomic.Int64
	for i := range soakWorkers {
		workers.Go(func() {
			random, addrs := rand.New(rand.NewPCG(1, uint64(i))), make([]uint64, 32)
			var frames []symbolize.Frame
			for ctx.Err() == nil {
				if err := w.step(random, addrs, &frames); err != nil {
					b.Error(err)
					return
				}
				lookups.Add(int64(len(addrs)))
			}
		})
	}
	fmt.Println("peaks by period, in MB:\n  time accounted live-heap resident descriptors goroutines    lookups evictions")
	var halves [2]usage
	start := time.Now()
	for period := range time.Duration(soakPeriods) {
		var u usage
		for end := start.Add(*soakTime * (period + 1) / soakPeriods); ; time.Sleep(20 * time.Millisecond) {
			if u = u.max(measure(b, s)); time.Now().After(end) {
				break
			}
		}
		fmt.Printf("%5.0fs %9.0f %9.0f %8.0f %11d %10d %10d %9d\n", time.Since(start).Seconds(), float64(u.accounted)/mb,
			float64(u.heap)/mb, float64(u.resident)/mb, u.descriptors, u.goroutines, lookups.Load(), s.Stats().Evictions)
		half := &halves[2*period/soakPeriods]
		*half = half.max(u)
	}
	stop()
	workers.Wait()
	elapsed := time.Since(start)

	full, open := settled(b, s), s.Stats().Modules
	s.Close()
	closed := settled(b, s)
	runtime.KeepAlive(w) // handles must hold on to nothing
	fmt.Printf("at rest: %d modules, %.1f MB accounted, %.1f MB of heap that Close freed, %.1f MB left\n",
		open, float64(full.accounted)/mb, float64(full.heap-closed.heap)/mb, float64(closed.heap-idle.heap)/mb)

	early, late := halves[0], halves[1]
	if late.resident > early.resident*6/5 || late.descriptors > early.descriptors*6/5 || late.goroutines > early.goroutines+soakWorkers {
		b.Errorf("it does not level off: peaks of %+v, then %+v", early, late)
	}
	peak := early.max(late)
	if peak.accounted > budget {
		b.Errorf("accounted memory reached %d, over the budget of %d", peak.accounted, budget)
	}
	if peak.resident > 2*budget {
		b.Errorf("resident size reached %d, over twice the budget of %d", peak.resident, budget)
	}
	if closed.descriptors > idle.descriptors || closed.goroutines > idle.goroutines {
		b.Errorf("before: %+v, after Close: %+v", idle, closed)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(lookups.Load())/elapsed.Seconds(), "lookups/s")
	b.ReportMetric(float64(peak.accounted)/mb, "accounted-MB")
	b.ReportMetric(float64(peak.resident)/mb, "resident-MB")
	b.ReportMetric(float64(full.accounted)/float64(full.heap-closed.heap), "accounted/heap")
}
