package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
)

// index is the code under test.
func index(text string) map[string][]int {
	places := map[string][]int{}
	for i, word := range strings.Fields(text) {
		word = strings.ToLower(word)
		places[word] = append(places[word], i)
	}
	return places
}

func BenchmarkIndex(b *testing.B) {
	text := strings.Repeat("The quick brown fox jumps over the lazy dog. ", 200)
	for b.Loop() {
		index(text)
	}
	sites, total := allocationSites(b), int64(0)
	for _, count := range sites {
		total += count
	}
	ranked := slices.SortedFunc(maps.Keys(sites), func(x, y string) int { return cmp.Compare(sites[y], sites[x]) })
	for _, site := range ranked[:min(3, len(ranked))] {
		b.Logf("%3d%% of sampled allocations: %s", 100*sites[site]/total, site)
	}
}

// allocationSites counts the runtime's samples by the innermost line of this
// file that led to each.
func allocationSites(t testing.TB) map[string]int64 {
	self, err := objfile.Self()
	if errors.Is(err, objfile.ErrFormat) {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	runtime.GC() // publishes the samples
	var records []runtime.MemProfileRecord
	n, ok := 0, false
	for !ok {
		records = make([]runtime.MemProfileRecord, n+64)
		n, ok = runtime.MemProfile(records, true)
	}
	sites := map[string]int64{}
	for _, record := range records[:n] {
		var pcs []uint64
		for _, pc := range record.Stack() {
			pcs = append(pcs, uint64(pc))
		}
		if site, ok := ownLine(symbolize.ResolveCallers(self, pcs)); ok && record.AllocObjects > 0 {
			sites[site] += record.AllocObjects
		}
	}
	return sites
}

func ownLine(stack symbolize.Stack) (site string, ok bool) {
	for _, entry := range stack {
		for _, f := range entry.Frames {
			if file := path.Base(f.File); file == "benchmark_test.go" {
				return fmt.Sprintf("%s %s:%d", path.Base(f.Function), file, f.Line), true
			}
		}
	}
	return "", false
}

var kept []byte

func TestSitesAgreeWithTheRuntime(t *testing.T) {
	pc, _, line, _ := runtime.Caller(0)
	kept = make([]byte, 64<<20) // so far above the sampling interval that it is never missed
	want := fmt.Sprintf("%s benchmark_test.go:%d", path.Base(runtime.FuncForPC(pc).Name()), line+1)
	if sites := allocationSites(t); sites[want] == 0 {
		t.Errorf("got %v, want %s", sites, want)
	}
}
