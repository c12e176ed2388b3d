//go:build linux

package main

import (
	"context"
	"encoding/json"
	"log"
	"math"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
)

// runnerVariable makes this program symkit's side of one run: "cold" or "warm"
// for a loop of Resolve calls, or "batch".
const runnerVariable = "SYMKIT_RACE_RUNNER"

// A timing is what a runner prints. All but Pass count from before opening.
type timing struct {
	Open, First, All time.Duration
	Pass             time.Duration // the best of three more over all addresses, in the mode "warm"
	Frames           int           // that have a line
	HeldMB           float64       // the live heap after a batch
}

func runRunner(mode string) {
	t, err := timeSymkit(mode, os.Args[1], os.Args[2])
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(t)
	}
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}

func timeSymkit(mode, path, list string) (t timing, err error) {
	text, err := os.ReadFile(list)
	if err != nil {
		return t, err
	}
	var addrs []uint64
	for word := range strings.FieldsSeq(string(text)) {
		addr, err := strconv.ParseUint(word, 0, 64)
		if err != nil {
			return t, err
		}
		addrs = append(addrs, addr)
	}

	start := time.Now()
	f, err := objfile.Open(path)
	if err != nil {
		return t, err
	}
	t.Open = time.Since(start)
	if mode == "batch" {
		results, err := symbolize.Batch(context.Background(), f, addrs)
		for _, result := range results {
			t.Frames += countLines(result.Frames)
		}
		t.All = time.Since(start)
		t.HeldMB = liveHeapMB()
		runtime.KeepAlive(f)
		return t, err
	}
	visit(f, addrs[:1])
	t.First = time.Since(start)
	t.Frames = visit(f, addrs)
	t.All = time.Since(start)
	if mode != "warm" {
		return t, nil
	}
	t.Pass = math.MaxInt64
	for range 3 {
		start = time.Now()
		visit(f, addrs)
		t.Pass = min(t.Pass, time.Since(start))
	}
	return t, nil
}

func visit(r symbolize.Resolver, addrs []uint64) (count int) {
	var frames []symbolize.Frame
	for _, addr := range addrs {
		frames, _ = r.Resolve(frames[:0], addr)
		count += countLines(frames)
	}
	return count
}

func countLines(frames []symbolize.Frame) (count int) {
	for i := range frames {
		if frames[i].Line > 0 {
			count++
		}
	}
	return count
}

func liveHeapMB() float64 {
	runtime.GC()
	runtime.GC() // which empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}
