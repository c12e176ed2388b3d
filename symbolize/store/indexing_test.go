package store_test

import (
	"bytes"
	"compress/zlib"
	"context"
	"path/filepath"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/store"
)

type readerFunc func(p []byte, offset int64) (int, error)

func (f readerFunc) ReadAt(p []byte, offset int64) (int, error) { return f(p, offset) }

// watched returns an opener of the program with 4 MiB more of compressed strings,
// which calls halfway when a read gets to their middle.
func (p *program) watched(t *testing.T, halfway func()) func() (*objfile.File, error) {
	data := fixture.Repack(t, filepath.Base(p.path), func(name string, data []byte) (plain, stream []byte) {
		if name != ".debug_str" {
			return data, nil
		}
		plain = append(data, make([]byte, 4<<20)...)
		return plain, fixture.Deflate(plain, zlib.NoCompression)
	})
	return func() (*objfile.File, error) {
		p.opens.Add(1)
		return objfile.OpenReader(readerFunc(func(buf []byte, offset int64) (int, error) {
			if offset <= 2<<20 && offset+int64(len(buf)) > 2<<20 {
				halfway()
			}
			return bytes.NewReader(data).ReadAt(buf, offset)
		}), int64(len(data)))
	}
}

func TestContextEndsIndexingAndALaterCallFinishes(t *testing.T) {
	p, s := newProgram(t, "gcc5.elf"), newStore(t, store.Cache(t.TempDir(), 1<<30))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	x := s.Index(p.id, p.watched(t, cancel))
	if _, err := symbolize.Batch(ctx, x, []uint64{p.leaf}); err != context.Canceled || s.Stats().Memory > 3<<20 {
		t.Fatalf("got %v, with %+v", err, s.Stats())
	}
	hurried, stop := context.WithTimeout(t.Context(), time.Hour)
	defer stop()
	p.expect(t, symbolize.WithContext(hurried, x))
	if stats := s.Stats(); stats.Indexed != 0 || stats.Failures != 0 || stats.IndexError != nil {
		t.Errorf("after a call with a deadline: %+v", stats)
	}
	p.expect(t, x)
	if stats := s.Stats(); stats.Indexed != 1 || stats.Memory > 1<<20 {
		t.Errorf("after a call without: %+v", stats)
	}
	p.expectOpens(t, 1)
}

func TestIndexingIsCountedAndBounded(t *testing.T) {
	s := newStore(t, store.Cache(t.TempDir(), 1<<30), store.MaxIndexing(1))
	var running atomic.Int64
	var lookups sync.WaitGroup
	for _, p := range programs(t, 4) {
		x := s.Index(p.id, p.watched(t, func() {
			defer running.Add(-1)
			if running.Add(1) > 1 || s.Stats().Memory < 1<<20 {
				t.Errorf("%d builds at once, with %+v", running.Load(), s.Stats())
			}
			time.Sleep(10 * time.Millisecond) // in which the others would get here
		}))
		lookups.Go(func() { p.expect(t, x) })
	}
	lookups.Wait()
	if stats := s.Stats(); stats.Indexed != 4 || stats.Memory > 1<<20 {
		t.Errorf("in the end: %+v", stats)
	}
}

func TestWrongChecksumIsNeverCachedAsComplete(t *testing.T) {
	for _, section := range []string{".debug_str", ".debug_line", ".debug_info"} {
		p, dir, data := newProgram(t, "gcc5.elf"), t.TempDir(), fixture.WithWrongChecksum(t, section, 3<<20)
		first := newStore(t, store.Cache(dir, 1<<30))
		first.Index(p.id, func() (*objfile.File, error) { return objfile.OpenBytes(data) }).Resolve(nil, p.leaf)
		first.Close()
		p.expect(t, newStore(t, store.Cache(dir, 1<<30)).Index(p.id, p.open))
		p.expectOpens(t, 1)
	}
}

func TestStoreLeavesTheCollectorAlone(t *testing.T) {
	forced := func() uint64 {
		sample := []metrics.Sample{{Name: "/gc/cycles/forced:gc-cycles"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	p, s, before := newProgram(t, "gcc5.elf"), newStore(t, store.Budget(12<<20)), forced()
	open := p.watched(t, func() {})
	for range 20 {
		p.expect(t, s.Module(store.Key{}, open))
	}
	if n := forced() - before; n > 0 || s.Stats().Evictions == 0 {
		t.Errorf("%d collections were forced, with %+v", n, s.Stats())
	}
}
