package pdb_test

import (
	"bytes"
	"context"
	"errors"
	"math"
	"reflect"
	"slices"
	"sync"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/pdb"
)

// A watched reader calls onRead, once that is set, before each read.
type watched struct {
	*bytes.Reader
	onRead func()
}

func (w *watched) ReadAt(p []byte, offset int64) (int, error) {
	if w.onRead != nil {
		w.onRead()
	}
	return w.Reader.ReadAt(p, offset)
}

func openWatched(t *testing.T, data []byte, onRead func()) *pdb.File {
	t.Helper()
	r := &watched{Reader: bytes.NewReader(data)}
	f, err := pdb.OpenReader(r, r.Size())
	if err != nil {
		t.Fatal(err)
	}
	r.onRead = onRead
	return f
}

func list(r symbolize.Resolver) (all []symbolize.Range) {
	for next := range r.(symbolize.RangeResolver).ResolveRanges(0, math.MaxUint64) {
		next.Frames = slices.Clone(next.Frames)
		all = append(all, next)
	}
	return all
}

// The context ends during the first read, then during the second, and so on.
func TestCancellingStopsReadsAndSpoilsNothing(t *testing.T) {
	for name, data := range map[string][]byte{"lld": fixture.Read(t, "pdb/x86_64.pdb"), "MSF": msf(made(false)), "MSFZ": msfz(made(false), 2)} {
		total := 0
		want := list(openWatched(t, data, func() { total++ }))
		if total < 5 {
			t.Fatalf("%s: a listing takes only %d reads", name, total)
		}
		for last := 1; last <= total; last++ {
			ctx, cancel := context.WithCancel(t.Context())
			reads := 0
			f := openWatched(t, data, func() {
				if reads++; reads == last {
					cancel()
				}
			})
			cut := list(symbolize.WithContext(ctx, f))
			cancel()
			stop := slices.IndexFunc(cut, func(r symbolize.Range) bool { return errors.Is(r.Err, context.Canceled) })
			if reads != last || last < total && (stop != len(cut)-1 || cut[stop].End != math.MaxUint64) {
				t.Errorf("%s, cancelled in read %d: got %d reads and %+v", name, last, reads, cut)
			}
			if got := list(f); !reflect.DeepEqual(got, want) || len(f.Problems()) > 0 {
				t.Errorf("%s, after cancelling in read %d: got %+v and the problems %v, want %+v", name, last, got, f.Problems(), want)
			}
		}
	}
}

func TestCancelledBatchStopsReading(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	reads := 0
	f := openWatched(t, msf(made(false)), func() {
		reads++
		cancel()
	})
	if _, err := symbolize.Batch(ctx, f, []uint64{0x1000, 0x1013, 0x105F}); !errors.Is(err, context.Canceled) || reads != 1 {
		t.Errorf("got %v after %d reads", err, reads)
	}
}

func TestCancelledLookupDoesNotWaitForAnother(t *testing.T) {
	stalled, resume := make(chan struct{}), make(chan struct{})
	f := openWatched(t, msf(made(false)), sync.OnceFunc(func() {
		close(stalled)
		<-resume
	}))
	answer := make(chan string)
	go func() { answer <- describe(f, 0x1000) }()
	<-stalled
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := f.WithContext(ctx).Resolve(nil, 0x1000); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	close(resume)
	if got, want := <-answer, "hot:7 0x1000"; got != want {
		t.Errorf("the other lookup got %q, want %q", got, want)
	}
}
