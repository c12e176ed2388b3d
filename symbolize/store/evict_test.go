package store_test

import (
	"bytes"
	"compress/zlib"
	"debug/elf"
	"encoding/binary"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/store"
)

func TestLeastRecentlyUsedGoesFirst(t *testing.T) {
	s, ps := newStore(t, store.MaxOpen(3)), programs(t, 6)
	hot := ps[0].in(s)
	for _, p := range ps[1:] {
		ps[0].expect(t, hot)
		p.expect(t, p.in(s))
	}
	ps[4].expect(t, ps[4].in(s))
	for _, p := range ps {
		p.expectOpens(t, 1)
	}
	if got := s.Stats(); got.Modules != 3 || got.Evictions != 3 {
		t.Errorf("got %+v", got)
	}
}

func TestEvictionClosesAndFrees(t *testing.T) {
	s, ps := newStore(t, store.MaxOpen(1)), programs(t, 2)
	m := ps[0].in(s)
	frames, err := m.Resolve(nil, ps[0].leaf)
	ps[1].expect(t, ps[1].in(s))
	expectError(t, ps[0].last.Load(), ps[0].leaf, fs.ErrClosed)

	file := weak.Make(ps[0].last.Swap(nil))
	runtime.GC()
	runtime.GC()
	if file.Value() != nil {
		t.Error("the evicted file is still reachable")
	}
	ps[0].check(t, symbolize.Result{Frames: frames, Err: err})
	ps[0].expect(t, m)
	ps[0].expectOpens(t, 2)
}

func TestBudgetHoldsAsModulesGrow(t *testing.T) {
	p := newProgram(t, "gcc5.elf")
	budget := 8 * p.weight(t)
	s := newStore(t, store.Budget(budget))
	for _, m := range p.unshared(s, 30) {
		m.AddrOfOffset(0) // opens it, so that it grows in a lookup without a pin
		p.expect(t, m)
		if got := s.Stats(); got.Memory > budget || got.Memory != int64(got.Modules)*p.last.Load().Memory() {
			t.Fatalf("got %+v, with %d bytes for each", got, p.last.Load().Memory())
		}
	}
	if got := s.Stats().Modules; got != 6 {
		t.Errorf("%d modules are open, want three quarters of 8", got)
	}
}

func TestOversizedModuleStaysWhileInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ps := programs(t, 2)
		large, small := ps[0], ps[1]
		budget := 6 * small.weight(t)
		large.path = withLongerDebugInfo(t, "gcc5.elf", 2*budget)
		s := newStore(t, store.Budget(budget))
		m := large.in(s)
		for range 100 {
			large.expect(t, m)
			small.expect(t, small.in(s))
			time.Sleep(10 * time.Second)
		}
		large.expectOpens(t, 1)
		small.expectOpens(t, 1)
		if got := s.Stats(); got.Memory < 2*budget {
			t.Errorf("the excess does not show in %+v", got)
		}

		time.Sleep(2 * time.Minute)
		small.expect(t, small.in(s))
		if got := s.Stats(); got.Memory > budget || got.Modules != 1 {
			t.Errorf("after it fell idle: %+v", got)
		}
	})
}

// withLongerDebugInfo copies a 64-bit fixture, and moves its .debug_info to the
// end, padded and compressed, so that a lookup inflates and keeps size bytes.
func withLongerDebugInfo(t *testing.T, name string, size int64) string {
	f, data := fixture.ELF(t, name), fixture.Read(t, name)
	index := slices.Index(f.Sections, f.Section(".debug_info"))
	info, err := f.Sections[index].Data()
	must(t, err)

	var section bytes.Buffer
	must(t, binary.Write(&section, f.ByteOrder, elf.Chdr64{Type: uint32(elf.COMPRESS_ZLIB), Size: uint64(size), Addralign: 1}))
	z := zlib.NewWriter(&section)
	z.Write(append(info, make([]byte, int(size)-len(info))...))
	must(t, z.Close())

	header := data[int(f.ByteOrder.Uint64(data[0x28:]))+64*index:]
	f.ByteOrder.PutUint64(header[8:], uint64(elf.SHF_COMPRESSED))
	f.ByteOrder.PutUint64(header[24:], uint64(len(data)))
	f.ByteOrder.PutUint64(header[32:], uint64(section.Len()))
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, append(data, section.Bytes()...), 0o644))
	return path
}

func TestOnlyOneOversizedModuleStays(t *testing.T) {
	s := newStore(t, store.Budget(1))
	for _, p := range programs(t, 3) {
		m := p.in(s)
		for range 10 {
			p.expect(t, m)
		}
		p.expectOpens(t, 1)
		if got := s.Stats(); got.Modules != 1 {
			t.Errorf("got %+v", got)
		}
	}
}

func TestUseKeepsTheFileOpen(t *testing.T) {
	s, ps := newStore(t, store.MaxOpen(1)), programs(t, 2)
	err := ps[0].in(s).Use(func(f *objfile.File) error {
		ps[1].expect(t, ps[1].in(s))
		ps[0].expect(t, f)
		return fs.ErrInvalid
	})
	if got := s.Stats(); err != fs.ErrInvalid || got.Modules != 1 {
		t.Errorf("got %v and %+v", err, got)
	}
}

func TestEvictionInTheMiddleOfALookup(t *testing.T) {
	s, ps := newStore(t, store.MaxOpen(1)), programs(t, 2)
	evict := func(dst []symbolize.Frame, _ uint64) ([]symbolize.Frame, error) {
		ps[1].expect(t, ps[1].in(s))
		return dst, symbolize.ErrNotFound
	}
	m := s.Module(ps[0].key, func() (*objfile.File, error) {
		ps[0].opens.Add(1)
		return objfile.Open(ps[0].path, objfile.EditChain(func(links []objfile.Link) []objfile.Link {
			return append([]objfile.Link{{Resolver: symbolize.ResolverFunc(evict)}}, links...)
		}))
	})
	m.AddrOfOffset(0)
	ps[0].expect(t, m)
	ps[0].expectOpens(t, 2)
}

func TestLookupsUnderConstantEviction(t *testing.T) {
	for name, limit := range map[string]store.Option{"bytes": store.Budget(1), "descriptors": store.MaxOpen(2)} {
		t.Run(name, func(t *testing.T) {
			s, ps := newStore(t, limit), programs(t, 6)
			var ms []*store.Module
			for i := range 2 * len(ps) {
				ms = append(ms, ps[i/2].in(s))
			}
			var workers sync.WaitGroup
			for seed := range uint64(16) {
				workers.Go(func() {
					random := rand.New(rand.NewPCG(seed, 0))
					for range 100 {
						i := random.IntN(len(ms))
						p := ps[i/2]
						p.expect(t, ms[i])
						if results, err := symbolize.Batch(t.Context(), ms[i], []uint64{p.leaf}); err != nil {
							t.Error(err)
						} else {
							p.check(t, results[0])
						}
					}
				})
			}
			workers.Wait()
			if got := s.Stats(); got.Evictions == 0 || got.Modules > 2 || got.Opens != got.Evictions+uint64(got.Modules) {
				t.Errorf("got %+v", got)
			}
			if s.Close(); s.Stats().Memory != 0 {
				t.Errorf("after Close: %+v", s.Stats())
			}
		})
	}
}

func TestNothingIsKeptOfModulesThatAreGone(t *testing.T) {
	s, p := newStore(t, store.MaxOpen(2)), newProgram(t, "gcc5.elf")
	for i := range uint64(100) {
		s.Module(store.BuildIDKey(binary.AppendUvarint(nil, i)), vanished).Resolve(nil, 0)
	}
	for _, p := range programs(t, 6) {
		p.expect(t, p.in(s))
	}
	if got := s.Keys(); got != 2 {
		t.Errorf("%d keys are kept, want 2", got)
	}
	for _, m := range p.unshared(s, 2) {
		p.expect(t, m)
	}
	if got := s.Keys(); got != 0 {
		t.Errorf("%d keys are kept, want none", got)
	}
}

func TestGrowthAfterALongRestIsCharged(t *testing.T) {
	for name, after := range map[string]func(*store.Store, *store.Module){
		"lookups": func(_ *store.Store, m *store.Module) {
			for range 5000 {
				m.Resolve(nil, 1<<40)
			}
		},
		"an open": func(s *store.Store, _ *store.Module) {
			s.Module(store.Key{}, newProgram(t, "gcc4.elf").open).AddrOfOffset(0)
		},
	} {
		s, p := newStore(t), newProgram(t, "gcc5.elf")
		m := p.in(s)
		for range 5000 {
			m.Resolve(nil, 1<<40)
		}
		p.expect(t, m)
		if after(s, m); s.Stats().Memory < p.last.Load().Memory() {
			t.Errorf("after %s: got %+v, for a file of %d bytes", name, s.Stats(), p.last.Load().Memory())
		}
	}
}
