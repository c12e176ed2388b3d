package store_test

import (
	"context"
	"errors"
	"io/fs"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/resolvertest"
	"github.com/symkit/symkit/symbolize/store"
)

func TestContract(t *testing.T) {
	p := newProgram(t, "gcc5.elf")
	m := p.in(newStore(t))
	p.expectOpens(t, 0)
	resolvertest.Check(t, m, []uint64{p.leaf, p.leaf + 1}, []uint64{1 << 40})
	resolvertest.CheckNoAllocs(t, m, []uint64{p.leaf, 1 << 40})
	p.expectOpens(t, 1)
}

func TestAddrOfOffset(t *testing.T) {
	p, text := newProgram(t, "clang5.elf"), fixture.ELF(t, "clang5.elf").Section(".text")
	m := p.in(newStore(t))
	for range 2 { // cold and warm
		if addr, err := m.AddrOfOffset(text.Offset); addr != text.Addr || err != nil {
			t.Errorf("got %#x and %v, want %#x", addr, err, text.Addr)
		}
	}
	if _, err := m.AddrOfOffset(1 << 40); err != symbolize.ErrUnmapped {
		t.Errorf("past the end: %v", err)
	}
}

// after returns an opener that waits for gate to be closed.
func after(gate chan struct{}, open func() (*objfile.File, error)) func() (*objfile.File, error) {
	return func() (*objfile.File, error) {
		<-gate
		return open()
	}
}

func vanished() (*objfile.File, error) { return nil, fs.ErrNotExist }

func expectError(t *testing.T, r symbolize.Resolver, addr uint64, want error) {
	t.Helper()
	if _, err := r.Resolve(nil, addr); !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
	if results, err := symbolize.Batch(t.Context(), r, []uint64{addr}); err != nil || !errors.Is(results[0].Err, want) {
		t.Errorf("a batch gave %v and %v, want a result with %v", results, err, want)
	}
}

func TestOneOpenForConcurrentDemand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, ps, gate := newStore(t), programs(t, 2), make(chan struct{})
		var all sync.WaitGroup
		for range 50 {
			all.Go(func() { ps[0].expect(t, s.Module(ps[0].key, after(gate, ps[0].open))) })
		}
		synctest.Wait()
		ps[1].expect(t, ps[1].in(s)) // a slow open holds up no other module
		close(gate)
		all.Wait()
		ps[0].expectOpens(t, 1)
		if got := s.Stats(); got.Opens != 2 || got.Shared != 49 || got.Modules != 2 {
			t.Errorf("got %+v", got)
		}
	})
}

func TestFailureIsRememberedForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, p := newStore(t, store.RetryAfter(time.Minute)), newProgram(t, "gcc5.elf")
		path := p.path
		p.path += ".absent"
		m := p.in(s)
		expectError(t, m, p.leaf, fs.ErrNotExist)
		p.path = path
		time.Sleep(59 * time.Second)
		expectError(t, m, p.leaf, fs.ErrNotExist)
		p.expectOpens(t, 1)
		time.Sleep(time.Second)
		p.expect(t, m)
		if got := s.Stats(); got.Failures != 1 || got.Opens != 1 {
			t.Errorf("got %+v", got)
		}
	})
}

func TestOneHandlesFailureSpoilsNoOther(t *testing.T) {
	ps := programs(t, 2)
	p, noID := ps[0], fixture.Path(t, "linked-no-id.elf")
	for name, c := range map[string]struct {
		open func() (*objfile.File, error)
		want error
	}{
		"vanished":    {vanished, fs.ErrNotExist},
		"replaced":    {ps[1].open, objfile.ErrMismatch},
		"no build ID": {func() (*objfile.File, error) { return objfile.Open(noID) }, objfile.ErrMismatch},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStore(t)
			bad := s.Module(p.key, c.open)
			expectError(t, bad, p.leaf, c.want)
			p.expect(t, p.in(s))
			p.expect(t, bad)
		})
	}
	expectError(t, ps[1].last.Load(), 0, fs.ErrClosed)
}

func TestWaiterOpensIfTheFirstCannot(t *testing.T) {
	for name, open := range map[string]func() (*objfile.File, error){
		"error":   vanished,
		"panic":   func() (*objfile.File, error) { panic("in the opener") },
		"no file": func() (*objfile.File, error) { return nil, nil },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, p, gate := newStore(t), newProgram(t, "gcc5.elf"), make(chan struct{})
				var both sync.WaitGroup
				both.Go(func() {
					defer func() { recover() }()
					if _, err := s.Module(p.key, after(gate, open)).Resolve(nil, p.leaf); err == nil {
						t.Error("no error")
					}
				})
				synctest.Wait()
				both.Go(func() { p.expect(t, p.in(s)) })
				synctest.Wait()
				close(gate)
				both.Wait()
			})
		})
	}
}

func TestCancelAndCloseDuringAnOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, p, gate := newStore(t), newProgram(t, "gcc5.elf"), make(chan struct{})
		var opener sync.WaitGroup
		opener.Go(func() { expectError(t, s.Module(p.key, after(gate, p.open)), p.leaf, fs.ErrClosed) })
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := symbolize.Batch(ctx, p.in(s), []uint64{p.leaf}); err != context.DeadlineExceeded {
			t.Errorf("got %v", err)
		}
		s.Close()
		close(gate)
		opener.Wait()
		expectError(t, p.last.Load(), p.leaf, fs.ErrClosed)
	})
}

func TestClose(t *testing.T) {
	s, p := newStore(t), newProgram(t, "gcc5.elf")
	m := p.in(s)
	p.expect(t, m)
	if err := errors.Join(s.Close(), s.Close()); err != nil {
		t.Error(err)
	}
	for _, r := range []symbolize.Resolver{m, p.in(s), p.last.Load()} {
		expectError(t, r, p.leaf, fs.ErrClosed)
	}
	p.expectOpens(t, 1)
	if got := s.Stats(); got.Modules != 0 || got.Memory != 0 {
		t.Errorf("got %+v", got)
	}
}

// BenchmarkWarm shows what a handle adds to a lookup in its file.
func BenchmarkWarm(b *testing.B) {
	p := newProgram(b, "gcc5.elf")
	m := p.in(newStore(b))
	p.expect(b, m)
	for name, r := range map[string]symbolize.Resolver{"file": p.last.Load(), "module": m} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			b.RunParallel(func(pb *testing.PB) {
				for frames := make([]symbolize.Frame, 0, 8); pb.Next(); {
					frames, _ = r.Resolve(frames[:0], p.leaf)
				}
			})
		})
	}
}
