package objfile_test

import (
	"bytes"
	"compress/zlib"
	"context"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/gsym"
	"github.com/symkit/symkit/symbolize/objfile"
)

type readerFunc func(p []byte, offset int64) (int, error)

func (f readerFunc) ReadAt(p []byte, offset int64) (int, error) { return f(p, offset) }

// heavy returns gcc5.elf with megabytes that a lookup has to get through.
func heavy(t *testing.T) []byte {
	return fixture.Repack(t, "gcc5.elf", func(name string, data []byte) (plain, stream []byte) {
		if name != ".debug_str" {
			return data, nil
		}
		plain = append(data, make([]byte, 4<<20)...)
		return plain, fixture.Deflate(plain, zlib.NoCompression)
	})
}

func TestCutReadsAreNoDamage(t *testing.T) {
	data, leaf := heavy(t), fixture.Mark(t, "gcc5.elf", "leaf")
	for _, failure := range []error{io.EOF, io.ErrUnexpectedEOF, fmt.Errorf("GET: %w", io.EOF)} {
		var flaky bool
		var reads, fetched int
		f, err := objfile.OpenReader(readerFunc(func(p []byte, offset int64) (int, error) {
			reads++
			if flaky && reads%10 == 0 {
				return 0, failure
			}
			fetched += len(p)
			return bytes.NewReader(data).ReadAt(p, offset)
		}), int64(len(data)), objfile.DebugDirs())
		if err != nil {
			t.Fatal(err)
		}
		flaky = true
		for range 100 {
			f.Resolve(nil, leaf)
		}
		expect(t, f, leaf, inlinedChain...)
		if len(f.Problems()) > 0 || fetched > len(data)+1<<20 {
			t.Errorf("%v: fetched %d of %d bytes, with the problems %v", failure, fetched, len(data), f.Problems())
		}
	}
}

// Each call is cancelled at its first read. It must stop there, and leave the
// next call further on.
func TestContextEndsReadingAndLaterCallsGoOn(t *testing.T) {
	data, leaf := heavy(t), fixture.Mark(t, "gcc5.elf", "leaf")
	for name, call := range map[string]func(context.Context, *objfile.File) error{
		"Batch": func(ctx context.Context, f *objfile.File) error {
			_, err := symbolize.Batch(ctx, f, []uint64{leaf})
			return err
		},
		"gsym.Write": func(ctx context.Context, f *objfile.File) error {
			_, err := gsym.Write(ctx, io.Discard, symbolize.Chain(symbolize.Shift(f, 0)))
			return err
		},
		"WithContext": func(ctx context.Context, f *objfile.File) error {
			symbolize.WithContext(ctx, f).Resolve(nil, leaf)
			return ctx.Err()
		},
	} {
		var fetched atomic.Int64
		cancel := func() {}
		f, err := objfile.OpenReader(readerFunc(func(p []byte, offset int64) (int, error) {
			if fetched.Add(int64(len(p))) > 100<<10 {
				cancel()
			}
			return bytes.NewReader(data).ReadAt(p, offset)
		}), int64(len(data)), objfile.DebugDirs())
		if err != nil {
			t.Fatal(err)
		}
		tries := 0
		for err = context.Canceled; err == context.Canceled && tries < 100; tries++ {
			var ctx context.Context
			ctx, cancel = context.WithCancel(t.Context())
			fetched.Store(0)
			err = call(ctx, f)
			cancel()
			if fetched.Load() > 256<<10 {
				t.Fatalf("%s: try %d fetched %d bytes", name, tries, fetched.Load())
			}
		}
		if err != nil || tries < 10 || len(f.Problems()) > 0 {
			t.Errorf("%s: got %v after %d tries, and the problems %v", name, err, tries, f.Problems())
		}
		expect(t, f, leaf, inlinedChain...)
	}
}

func TestContextEndsTheWaitForAnotherLookup(t *testing.T) {
	data, leaf := heavy(t), fixture.Mark(t, "gcc5.elf", "leaf")
	stuck, resume := make(chan struct{}), make(chan struct{})
	block := sync.OnceFunc(func() {
		close(stuck)
		<-resume
	})
	f, err := objfile.OpenReader(readerFunc(func(p []byte, offset int64) (int, error) {
		if offset > 1<<20 && offset < 2<<20 {
			block()
		}
		return bytes.NewReader(data).ReadAt(p, offset)
	}), int64(len(data)), objfile.DebugDirs())
	if err != nil {
		t.Fatal(err)
	}
	var other sync.WaitGroup
	other.Go(func() { f.Resolve(nil, leaf) })
	<-stuck
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := symbolize.Batch(ctx, f, []uint64{leaf}); err != context.DeadlineExceeded {
		t.Errorf("got %v", err)
	}
	close(resume)
	other.Wait()
	expect(t, f, leaf, inlinedChain...)
}
