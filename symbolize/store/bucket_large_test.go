package store_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/gsym"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/store"
)

// A madeUp is a container whose answers follow from the address. Each of its
// functions has 16 bytes, and one inlined call.
type madeUp struct {
	functions uint64
	prefix    string // of the names
}

var madeUpID = debugfind.Identity{BuildID: []byte("made up")}

const madeUpStart = 0x1000

func (m madeUp) Identity() (debugfind.Identity, error)     { return madeUpID, nil }
func (m madeUp) Layout() objfile.Layout                    { return objfile.Layout{} }
func (m madeUp) Section(string) (*io.SectionReader, error) { return nil, fs.ErrNotExist }

func (m madeUp) Providers() []objfile.Provider {
	open := func(context.Context, *objfile.Target) (symbolize.Resolver, error) { return m, nil }
	return []objfile.Provider{{Name: "made up", HasLines: true, Open: open}}
}

func (m madeUp) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	n := (addr - madeUpStart) / 16
	if n >= m.functions {
		return dst, symbolize.ErrNotFound
	}
	outer := symbolize.Frame{Function: fmt.Sprint(m.prefix, n), File: fmt.Sprintf("/src/%d/%d.c", n/999, n/20), Line: 7, Entry: addr &^ 15, Source: gsym.Source}
	inner := outer
	inner.Function, inner.File, inner.Inlined = fmt.Sprint(m.prefix, n/3), fmt.Sprintf("/src/%d.h", n/300), true
	return append(dst, inner, outer), nil
}

func (m madeUp) ResolveRanges(start, end uint64) iter.Seq[symbolize.Range] {
	return func(yield func(symbolize.Range) bool) {
		for addr := max(start, madeUpStart); addr < min(end, madeUpStart+16*m.functions); addr = addr&^15 + 16 {
			frames, _ := m.Resolve(nil, addr)
			if !yield(symbolize.Range{Start: addr, End: min(addr&^15+16, end), Result: symbolize.Result{Frames: frames}}) {
				return
			}
		}
	}
}

func (m madeUp) options() []objfile.Option {
	format := objfile.Format{Name: "made up", Open: func(io.ReaderAt, int64) (objfile.Container, error) { return m, nil }}
	return []objfile.Option{objfile.Formats(format), objfile.Budget(1 << 30)}
}

func (m madeUp) addTo(t testing.TB, b *bucket) {
	t.Helper()
	_, err := b.replica(t).Add(t.Context(), strings.NewReader("nothing"), 7, m.options()...)
	must(t, err)
}

// pick returns both ends of the code, and n addresses between them.
func (m madeUp) pick(seed uint64, n int) []uint64 {
	random, addrs := rand.New(rand.NewPCG(seed, 1)), []uint64{madeUpStart, madeUpStart + 16*m.functions - 1}
	for range n {
		addrs = append(addrs, madeUpStart+random.Uint64N(16*m.functions))
	}
	return addrs
}

// failures returns the errors of a batch, all of whose answers must be right.
func (m madeUp) failures(t testing.TB, r symbolize.Resolver, addrs []uint64) (errs []error) {
	t.Helper()
	results, err := symbolize.Batch(t.Context(), r, addrs)
	must(t, err)
	for i, got := range results {
		if want, _ := m.Resolve(nil, addrs[i]); got.Err != nil {
			errs = append(errs, got.Err)
		} else if !slices.Equal(got.Frames, want) {
			t.Fatalf("at %#x: got %+v, want %+v", addrs[i], got.Frames, want)
		}
	}
	return errs
}

func (m madeUp) expect(t testing.TB, r symbolize.Resolver, addrs []uint64) {
	t.Helper()
	must(t, cmp.Or(m.failures(t, r, addrs)...))
}

func expectOutage(t testing.TB, errs ...error) {
	t.Helper()
	if len(errs) == 0 {
		t.Error("nothing failed")
	}
	for _, err := range errs {
		if !errors.Is(err, debugfind.ErrTryAgain) || symbolize.IsPermanent(err) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, symbolize.ErrNotFound) {
			t.Fatalf("got %v, want a failed read", err)
		}
	}
}

// The name of the one object that a madeUp has.
const madeUpObject = "6d616465207570.a.index"

func TestColdReplicaTakesFewRoundTrips(t *testing.T) {
	m, b := madeUp{200_000, "some_function_"}, newBucket()
	m.addTo(t, b)
	synctest.Test(t, func(t *testing.T) { // whose clock counts the round trips
		b.delay, b.requests, b.bytes = time.Second, 0, 0
		x, addrs, began := indexOf(b.replica(t), madeUpID), m.pick(1, 28), time.Now()
		m.expect(t, x, addrs)
		if trips := time.Since(began) / b.delay; trips > 6 || b.requests > 200 || b.bytes > 1500<<10 {
			t.Errorf("%d round trips, with %d requests for %d of %d bytes", trips, b.requests, b.bytes, len(b.objects[madeUpObject]))
		}
		b.requests = 0
		if m.expect(t, x, addrs); b.requests > 0 {
			t.Errorf("the repeat took %d requests", b.requests)
		}
		for _, addr := range []uint64{0, madeUpStart - 1, madeUpStart + 16*m.functions, math.MaxUint64} {
			expectError(t, x, addr, symbolize.ErrNotFound)
		}
	})
}

func TestBucketReadsEndWithTheContext(t *testing.T) {
	m, b := madeUp{5000, "f"}, newBucket()
	m.addTo(t, b)
	synctest.Test(t, func(t *testing.T) {
		b.delay = time.Minute
		x := indexOf(b.replica(t), madeUpID)
		for _, limit := range []time.Duration{time.Second, 90 * time.Second} { // in the head, and after it
			ctx, cancel := context.WithTimeout(t.Context(), limit)
			defer cancel()
			began := time.Now()
			if _, err := symbolize.Batch(ctx, x, m.pick(1, 9)); err != context.DeadlineExceeded || time.Since(began) != limit {
				t.Errorf("got %v after %v, want the deadline after %v", err, time.Since(began), limit)
			}
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := x.WithContext(ctx).Resolve(nil, madeUpStart); err != context.DeadlineExceeded {
			t.Errorf("a single lookup gave %v", err)
		}
		m.expect(t, x, m.pick(1, 9))
	})
}

func TestOutageUnderAReader(t *testing.T) {
	m, b := madeUp{5000, "f"}, newBucket()
	m.addTo(t, b)
	x := indexOf(b.replica(t), madeUpID)
	m.expect(t, x, m.pick(1, 3))
	b.down = true
	m.expect(t, x, m.pick(1, 3))
	expectOutage(t, m.failures(t, x, m.pick(2, 30))...)
	b.down = false
	m.expect(t, x, m.pick(2, 30))
}

func TestObjectReplacedUnderAReader(t *testing.T) {
	// With the same sizes, a mixture of the two would be well-formed.
	for _, next := range []madeUp{{5000, "g"}, {4000, "longer_"}} {
		first, b, other := madeUp{5000, "f"}, newBucket(), newBucket()
		first.addTo(t, b)
		next.addTo(t, other)
		batched, single, bereft := indexOf(b.replica(t), madeUpID), indexOf(b.replica(t), madeUpID), indexOf(b.replica(t), madeUpID)
		for _, x := range []*store.Index{batched, single, bereft} {
			first.expect(t, x, []uint64{madeUpStart})
		}
		b.objects = other.objects
		next.expect(t, batched, next.pick(1, 30))
		if frames, err := single.Resolve(nil, madeUpStart+16*3000); err != nil || frames[1].Function != next.prefix+"3000" {
			t.Errorf("got %v and %v", frames, err)
		}
		clear(b.objects)
		expectError(t, bereft, madeUpStart+16*3000, fs.ErrNotExist)
	}
}

func TestDamagedObjectGivesNoWrongAnswer(t *testing.T) {
	m, b, random := madeUp{3000, "f"}, newBucket(), rand.New(rand.NewPCG(3, 3))
	m.addTo(t, b)
	sound, dir, addrs := b.objects[madeUpObject], t.TempDir(), m.pick(1, 300)
	noticed := 0
	for i := range 40 {
		data, at := bytes.Clone(sound), random.IntN(len(sound))>>(i%3*6) // often in the head
		if data[at] ^= 1 << random.IntN(8); i%10 == 0 {
			data = data[:at+1]
		}
		b.objects[madeUpObject] = data
		errs := m.failures(t, indexOf(cacheIn(t, dir, store.SharedBucket(b)), madeUpID), addrs)
		if err := errors.Join(errs...); errors.Is(err, symbolize.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			t.Fatalf("damage at %d passed for a miss: %v", at, errs[0])
		}
		noticed += min(len(errs), 1)
		if i%10 < 2 {
			if m.addTo(t, b); len(m.failures(t, indexOf(b.replica(t), madeUpID), addrs)) > 0 {
				t.Fatalf("another upload did not mend the damage at %d", at)
			}
		}
	}
	if noticed < 30 {
		t.Errorf("only %d were noticed", noticed)
	}
}

func TestOpenerMendsADamagedObject(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, b := madeUp{3000, "f"}, newBucket()
		m.addTo(t, b)
		b.objects[madeUpObject][2000] ^= 1
		open := func() (*objfile.File, error) { return objfile.OpenBytes(nil, m.options()...) }
		x := b.replica(t).Index(madeUpID.BuildID, open)
		expectOutage(t, m.failures(t, x, m.pick(1, 9))...)
		time.Sleep(time.Minute)
		m.expect(t, x, m.pick(1, 9))
		m.expect(t, indexOf(b.replica(t), madeUpID), m.pick(1, 9))
	})
}

// BenchmarkColdReplica names 30 frames of $SYMKIT_BENCH_FILE, or else of a fixture,
// from a bucket that takes 20 ms for each request.
func BenchmarkColdReplica(b *testing.B) {
	path, shared := cmp.Or(os.Getenv("SYMKIT_BENCH_FILE"), fixture.Path(b, "gcc5.elf")), newBucket()
	data := contents(b, path)
	uploaded := shared.replica(b)
	ids, err := uploaded.Add(b.Context(), bytes.NewReader(data), int64(len(data)))
	must(b, err)
	var starts []uint64
	for r := range symbolize.Ranges(indexOf(uploaded, ids[0]), 0, math.MaxUint64) {
		starts = append(starts, r.Start)
	}
	shared.delay, shared.requests = 20*time.Millisecond, 0
	random, addrs, dir, most := rand.New(rand.NewPCG(1, 1)), make([]uint64, 30), b.TempDir(), 0
	for b.Loop() {
		for i := range addrs {
			addrs[i] = starts[random.IntN(len(starts))]
		}
		shared.bytes = 0
		s := store.New(store.Cache(dir, 1<<30), store.SharedBucket(shared))
		results, err := symbolize.Batch(b.Context(), indexOf(s, ids[0]), addrs)
		must(b, err)
		for _, r := range results {
			must(b, r.Err)
		}
		s.Close()
		most = max(most, shared.bytes)
	}
	b.ReportMetric(float64(shared.requests)/float64(b.N), "requests/op")
	b.ReportMetric(float64(most), "most-bytes")
}
