package store_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"sync"
	"testing"
	"time"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/store"
)

// A bucket is object storage in memory, which counts what it is asked for.
type bucket struct {
	delay     time.Duration // of each request
	beforePut func(name string)

	mu              sync.Mutex
	objects         map[string][]byte
	down            bool
	requests, bytes int
}

func newBucket() *bucket { return &bucket{objects: map[string][]byte{}} }

var errDown = errors.New("connection refused")

func (b *bucket) request(ctx context.Context, do func() error) error {
	select {
	case <-time.After(b.delay):
	case <-ctx.Done():
		return ctx.Err()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.requests++; b.down {
		return errDown
	}
	return do()
}

func (b *bucket) Get(ctx context.Context, name string, offset, length int64) (body io.ReadCloser, err error) {
	err = b.request(ctx, func() error {
		data, ok := b.objects[name]
		if !ok {
			return fs.ErrNotExist
		}
		if offset >= int64(len(data)) || length <= 0 {
			return errors.New("range not satisfiable")
		}
		data = data[offset:min(offset+length, int64(len(data)))]
		b.bytes += len(data)
		body = io.NopCloser(bytes.NewReader(data))
		return nil
	})
	return body, err
}

func (b *bucket) Put(ctx context.Context, name string, r io.ReadSeeker, size int64) error {
	if b.beforePut != nil {
		b.beforePut(name)
	}
	return b.request(ctx, func() error {
		data, err := io.ReadAll(r)
		if err != nil || int64(len(data)) != size {
			return errors.Join(err, io.ErrUnexpectedEOF)
		}
		b.objects[name] = data
		return nil
	})
}

func (b *bucket) Exists(ctx context.Context, name string) (exists bool, err error) {
	err = b.request(ctx, func() error {
		_, exists = b.objects[name]
		return nil
	})
	return exists, err
}

// replica returns a store with an empty folder of its own.
func (b *bucket) replica(t testing.TB, opts ...store.Option) *store.Store {
	return cacheIn(t, t.TempDir(), append(opts, store.SharedBucket(b))...)
}

func add(t testing.TB, s *store.Store, name string) ([]debugfind.Identity, error) {
	data := contents(t, fixture.Path(t, name))
	return s.Add(t.Context(), bytes.NewReader(data), int64(len(data)))
}

func mustAdd(t testing.TB, s *store.Store, name string) []debugfind.Identity {
	t.Helper()
	ids, err := add(t, s, name)
	must(t, err)
	return ids
}

func indexOf(s *store.Store, id debugfind.Identity) *store.Index {
	return s.IndexOf(store.Build{Key: store.IdentityKey(id)})
}

func TestUploadAnswersByEachID(t *testing.T) {
	p, b, dir := newProgram(t, "gcc5.elf"), newBucket(), t.TempDir()
	id := mustAdd(t, newStore(t, store.SharedBucket(b)), "gcc5.debug")[0]
	mustAdd(t, cacheIn(t, dir), "gcc5.debug")
	for _, one := range []debugfind.Identity{{BuildID: p.id}, {BreakpadID: id.DebugID()}, {CodeID: id.CodeID}, {FileHash: id.FileHash}} {
		for _, s := range []*store.Store{b.replica(t), cacheIn(t, dir)} {
			p.expect(t, indexOf(s, one))
			p.expect(t, indexOf(s, one).Relative())
		}
	}
}
