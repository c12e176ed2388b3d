package breakpad_test

import (
	"context"
	"errors"
	"io"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/symkit/symkit/internal/dev/costtest"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/breakpad"
)

// A countingReader asks before, if that is set, whether a read is to fail.
type countingReader struct {
	*strings.Reader
	bytes  atomic.Int64
	before func() error
}

func (r *countingReader) ReadAt(p []byte, offset int64) (int, error) {
	if r.before != nil {
		if err := r.before(); err != nil {
			return len(p) / 2, err
		}
	}
	r.bytes.Add(int64(len(p)))
	return r.Reader.ReadAt(p, offset)
}

func (r *countingReader) open(t testing.TB) *breakpad.File {
	t.Helper()
	f, err := breakpad.OpenReader(r, r.Size())
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestReadsWhatItNeedsOnce(t *testing.T) {
	text, addr := largeFile(2 << 20)
	r := &countingReader{Reader: strings.NewReader(text)}
	f := r.open(t)
	if n := r.bytes.Swap(0); n > 8<<10 {
		t.Errorf("opening read %d bytes", n)
	}
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() { f.Resolve(nil, addr) })
	}
	group.Wait()
	if n := r.bytes.Swap(0); n > r.Size()*101/100 {
		t.Errorf("the first lookups read %d bytes of %d", n, r.Size())
	}
	for range 4 {
		group.Go(func() { readAll(f) })
	}
	group.Wait()
	if n := r.bytes.Swap(0); n == 0 || n > r.Size() {
		t.Errorf("decoding everything read %d bytes of %d", n, r.Size())
	}
	readAll(f)
	if n := r.bytes.Load(); n != 0 {
		t.Errorf("warm lookups read %d bytes", n)
	}
}

func TestFailedReadIsTriedAgain(t *testing.T) {
	for _, failure := range []error{errors.New("connection reset"), io.EOF} {
		for name, text := range savedForms(sample) {
			r := &countingReader{Reader: strings.NewReader(text)}
			r.before = func() error { return failure }
			if _, err := breakpad.OpenReader(r, r.Size()); err == nil || symbolize.IsPermanent(err) || errors.Is(err, breakpad.ErrFormat) {
				t.Fatalf("%s: opening gave error %v", name, err)
			}
			// The header is read first, and then this lookup takes up to seven reads.
			for failing := 2; failing <= 8; failing++ {
				reads := 0
				r.before = func() error {
					reads++
					if reads == failing {
						return failure
					}
					return nil
				}
				f := r.open(t)
				_, err := f.Resolve(nil, 0x113)
				if reads >= failing && (err == nil || symbolize.IsPermanent(err) || errors.Is(err, symbolize.ErrNotFound)) {
					t.Errorf("%s: read %d failed, and the error is %v", name, failing, err)
				}
				r.before = nil
				checkAnswers(t, f, sampleAnswers)
				if readAll(f) != nil {
					t.Errorf("%s: %v", name, f.Problems())
				}
			}
		}
	}
}

func TestShortContextsGetThroughInTheEnd(t *testing.T) {
	text, addr := largeFile(2 << 20)
	for _, form := range []string{"clean", "UTF-16LE"} {
		f := open(t, savedForms(text)[form])
		tries := 0
		for err := context.Canceled; err != nil; tries++ {
			if !errors.Is(err, context.Canceled) || tries == 100 {
				t.Fatalf("%s: try %d gave error %v", form, tries, err)
			}
			_, err = symbolize.WithContext(costtest.EndsAfter(2), f).Resolve(nil, addr)
		}
		if tries < 5 || readAll(f) != nil {
			t.Errorf("%s: it took %d tries, with problems %v", form, tries, f.Problems())
		}
	}
}

func TestEndedContextEndsAListing(t *testing.T) {
	f := open(t, sample)
	checkAnswers(t, f, map[uint64]string{0: ""})
	var errs []error
	for r := range symbolize.Ranges(symbolize.WithContext(costtest.EndsAfter(0), f), 0, math.MaxUint64) {
		errs = append(errs, r.Err)
	}
	if len(errs) != 1 || errs[0] != context.Canceled {
		t.Errorf("got %v", errs)
	}
}

// While one lookup is stuck in a read, a warm one answers, and one that needs the
// same function leaves with its context.
func TestNoLookupWaitsForAnother(t *testing.T) {
	r := &countingReader{Reader: strings.NewReader(sample)}
	f := r.open(t)
	warm := map[uint64]string{0x80: sampleAnswers[0x80], 0x140: ""}
	checkAnswers(t, f, warm)

	stuck, release := make(chan struct{}), make(chan struct{})
	r.before = sync.OnceValue(func() error {
		close(stuck)
		<-release
		return nil
	})
	var group sync.WaitGroup
	group.Go(func() { checkAnswers(t, f, map[uint64]string{0x100: sampleAnswers[0x100]}) })
	<-stuck
	checkAnswers(t, f, warm)
	ctx, cancel := context.WithCancel(t.Context())
	go cancel()
	if _, err := symbolize.WithContext(ctx, f).Resolve(nil, 0x100); err != context.Canceled {
		t.Errorf("got error %v", err)
	}
	close(release)
	group.Wait()
}

func TestMemory(t *testing.T) {
	text, addr := largeFile(2 << 20)
	for _, text := range []string{text, savedForms(text)["UTF-16LE"]} {
		costtest.CheckMemory(t, func() *breakpad.File {
			f := open(t, text)
			f.Resolve(nil, addr)
			return f
		})
		costtest.CheckMemory(t, func() *breakpad.File {
			f := open(t, text)
			readAll(f)
			return f
		})
	}
	if n := costtest.Allocated(func() { open(t, text).Resolve(nil, addr) }); n > uint64(len(text))/2 {
		t.Errorf("the first answer from %d bytes allocated %d", len(text), n)
	}
}
