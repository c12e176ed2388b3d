package gsym_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/gsym"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/resolvertest"
)

// A slowReader takes its delay for each read, so that under synctest the clock
// counts round trips.
type slowReader struct {
	data            []byte
	delay           time.Duration
	requests, bytes atomic.Int64
	down            atomic.Bool
}

var errDown = errors.New("the server is down")

func (r *slowReader) ReadAt(p []byte, offset int64) (int, error) {
	time.Sleep(r.delay)
	r.requests.Add(1)
	r.bytes.Add(int64(len(p)))
	if r.down.Load() {
		return 0, errDown
	}
	return bytes.NewReader(r.data).ReadAt(p, offset)
}

func (r *slowReader) open(t testing.TB) *gsym.File {
	f, err := gsym.OpenReader(r, int64(len(r.data)))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func (p program) pick(random *rand.Rand, n int) (addrs []uint64) {
	for range n {
		addrs = append(addrs, p[random.IntN(len(p))].Start)
	}
	return addrs
}

func sameBatch(t testing.TB, got, want symbolize.Resolver, addrs []uint64) {
	t.Helper()
	results, err := symbolize.Batch(t.Context(), got, addrs)
	if err != nil {
		t.Fatal(err)
	}
	for i, r := range results {
		if frames, err := want.Resolve(nil, addrs[i]); !slices.Equal(r.Frames, frames) || (r.Err == nil) != (err == nil) {
			t.Fatalf("at %#x: got %+v, want %+v and error %v", addrs[i], r, frames, err)
		}
	}
}

func TestBatchOverRangedReads(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	p := randomProgram(random, 70000, 2)
	data := write(t, p)
	for name, open := range map[string]func(io.ReaderAt, int64) (symbolize.Resolver, error){
		"gsym":    func(r io.ReaderAt, size int64) (symbolize.Resolver, error) { return gsym.OpenReader(r, size) },
		"objfile": func(r io.ReaderAt, size int64) (symbolize.Resolver, error) { return objfile.OpenReader(r, size) },
	} {
		synctest.Test(t, func(t *testing.T) {
			r := &slowReader{data: data, delay: time.Second}
			f, err := open(r, int64(len(data)))
			if err != nil {
				t.Fatal(err)
			}
			addrs, began := p.pick(random, 30), time.Now()
			sameBatch(t, f, p, addrs)
			// Starts, offsets, records and strings.
			if trips := time.Since(began) / r.delay; trips > 4 || r.requests.Load() > 80 || r.bytes.Load() > 1500<<10 {
				t.Errorf("%s: %d round trips, with %d requests for %d bytes", name, trips, r.requests.Load(), r.bytes.Load())
			}
			r.down.Store(true)
			sameBatch(t, f, p, addrs)
			r.down.Store(false)
			r.requests.Store(0)
			if sameBatch(t, f, p, p.pick(random, 10000)); r.requests.Load() > 200 {
				t.Errorf("%s: 10,000 addresses took %d requests", name, r.requests.Load())
			}
		})
	}
}

func TestRemoteBatchOfAnyShape(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 6))
	long := symbolize.Frame{Function: string(bytes.Repeat([]byte("n"), 300_000)), File: "/src/a.c", Line: 1}
	for _, p := range []program{randomProgram(random, 1, 1), randomProgram(random, 2, 30000), randomProgram(random, 3000, 9), {span(8, 16, long)}} {
		r := &slowReader{data: write(t, p)}
		addrs := p.pick(random, 200)
		sameBatch(t, r.open(t), p, append(addrs, 0, p[len(p)-1].End, 1<<64-1))
		resolvertest.Check(t, r.open(t), addrs[:3], []uint64{p[len(p)-1].End})
	}
}

func TestRemoteBatchOfDamagedFile(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	p := randomProgram(random, 300, 5)
	sound := write(t, p)
	for range 200 {
		data := bytes.Clone(sound)
		for range 20 {
			data[48+random.IntN(len(data)-48)] = byte(random.Uint32())
		}
		sameBatch(t, (&slowReader{data: data}).open(t), open(t, data), p.pick(random, 50))
	}
}

func TestFailedBatchIsTriedAgain(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 8))
	p := randomProgram(random, 5000, 4)
	r, addrs := &slowReader{data: write(t, p)}, p.pick(random, 30)
	f := r.open(t)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := f.WithContext(ended).Resolve(nil, addrs[0]); err != context.Canceled || r.requests.Load() != 1 {
		t.Errorf("got %v after %d requests", err, r.requests.Load())
	}
	r.down.Store(true)
	results, err := symbolize.Batch(t.Context(), f, addrs)
	if err != nil || r.requests.Load() > 4 {
		t.Fatalf("got %v after %d requests", err, r.requests.Load())
	}
	for _, result := range results {
		if !errors.Is(result.Err, errDown) || symbolize.IsPermanent(result.Err) {
			t.Fatalf("got %+v", result)
		}
	}
	r.down.Store(false)
	sameBatch(t, f, p, addrs)
}
