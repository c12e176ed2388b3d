package symbolize

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
)

// Lazy returns a resolver that calls open at its first lookup, once even
// under concurrency. If open fails, every lookup returns that error.
func Lazy(open func() (Resolver, error)) Resolver {
	l := &lazy{opened: new(atomic.Bool)}
	l.open = sync.OnceValues(func() (Resolver, error) {
		r, err := open()
		if r == nil && err == nil {
			err = errors.New("symbolize.Lazy: open returned no resolver")
		}
		l.opened.Store(err == nil)
		return r, err
	})
	return l
}

type lazy struct {
	open   func() (Resolver, error)
	opened *atomic.Bool
}

func (l *lazy) Resolve(dst []Frame, addr uint64) ([]Frame, error) {
	r, err := l.open()
	if err != nil {
		return dst, err
	}
	return r.Resolve(dst, addr)
}

func (l *lazy) ResolveBatch(ctx context.Context, addrs []uint64) ([]Result, error) {
	r, err := l.open()
	if err != nil {
		return resolveEach(ctx, l, addrs)
	}
	return resolveSorted(ctx, r, addrs)
}

// Shift returns a resolver for r's module loaded bias bytes above its
// link-time address: it asks r about addr-bias and adds bias to each known
// Entry. The arithmetic wraps, so a module loaded lower has a huge bias.
func Shift(r Resolver, bias uint64) Resolver {
	return &shift{r: r, bias: bias}
}

type shift struct {
	r    Resolver
	bias uint64
}

func (s *shift) Resolve(dst []Frame, addr uint64) ([]Frame, error) {
	frames, err := s.r.Resolve(dst, addr-s.bias)
	if err != nil {
		return dst, err
	}
	s.moveEntries(frames[len(dst):])
	return frames, nil
}

func (s *shift) ResolveBatch(ctx context.Context, addrs []uint64) ([]Result, error) {
	moved := make([]uint64, len(addrs))
	for i, addr := range addrs {
		moved[i] = addr - s.bias
	}
	results, err := Batch(ctx, s.r, moved) // wrapping may have spoilt the order
	for _, r := range results {
		s.moveEntries(r.Frames)
	}
	return results, err
}

func (s *shift) moveEntries(frames []Frame) {
	for i := range frames {
		if frames[i].Entry != 0 {
			frames[i].Entry += s.bias
		}
	}
}

// Observe returns a resolver that answers as r does and reports each lookup
// to see, with the frames that r appended or its error. Around a link of a
// [Chain], it shows the misses and damage that the chain falls through.
//
// Calls to see may be concurrent, and it must not keep or change frames.
func Observe(r Resolver, see func(addr uint64, frames []Frame, err error)) Resolver {
	return &observer{r: r, see: see}
}

type observer struct {
	r   Resolver
	see func(addr uint64, frames []Frame, err error)
}

func (o *observer) Resolve(dst []Frame, addr uint64) ([]Frame, error) {
	frames, err := o.r.Resolve(dst, addr)
	if err != nil {
		o.see(addr, nil, err)
		return dst, err
	}
	o.see(addr, frames[len(dst):], nil)
	return frames, nil
}

func (o *observer) ResolveBatch(ctx context.Context, addrs []uint64) ([]Result, error) {
	results, err := resolveSorted(ctx, o.r, addrs)
	for i, r := range results {
		o.see(addrs[i], r.Frames, r.Err)
	}
	return results, err
}
