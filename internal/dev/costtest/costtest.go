// Package costtest lets tests measure memory and cut work short, without a clock.
package costtest

import (
	"bytes"
	"compress/gzip"
	"context"
	"runtime"
	"sync/atomic"
	"testing"
)

func heap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // which empties the pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// Held returns how much of the heap the result of build keeps alive.
func Held[T any](build func() T) (T, int64) {
	before := heap()
	built := build()
	after := heap()
	runtime.KeepAlive(build) // and so its input
	return built, after - before
}

// CheckMemory fails t unless what build returns reports from two thirds of the
// heap that it holds to twice that.
func CheckMemory[T interface{ Memory() int64 }](t *testing.T, build func() T) {
	t.Helper()
	built, held := Held(build)
	reported := built.Memory()
	t.Logf("holds %d KiB and reports %d", held>>10, reported>>10)
	if reported < held*2/3 || reported > held*2 {
		t.Fail()
	}
}

// Allocated returns the bytes that work allocates.
func Allocated(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// Gzip returns data gzipped.
func Gzip(data []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	w.Write(data)
	w.Close()
	return packed.Bytes()
}

// EndsAfter returns a context that ends once its Err has been called n times.
func EndsAfter(n int) context.Context {
	c := new(countdown)
	c.Context, c.cancel = context.WithCancel(context.Background())
	c.left.Store(int64(n))
	return c
}

type countdown struct {
	context.Context
	cancel func()
	left   atomic.Int64
}

func (c *countdown) Err() error {
	if c.left.Add(-1) < 0 {
		c.cancel()
	}
	return c.Context.Err()
}
