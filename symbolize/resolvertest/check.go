// Package resolvertest checks that a [symbolize.Resolver] keeps its contract,
// and measures how fast it is.
//
// The checks need no knowledge of the right answers, only of which addresses
// have one. Run them with the race detector, which sees more than they can.
package resolvertest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/symkit/symkit/symbolize"
)

// Check fails t unless r answers each of hits, misses each of misses, and
// keeps the contract while doing so:
//
//   - It appends to dst, and on a miss returns dst unchanged with an error
//     that matches [symbolize.ErrNotFound].
//   - All frames but the last are Inlined, and no line or column is negative.
//   - Answers repeat, in any order and from many goroutines at once.
//   - Answers are the caller's: r neither changes them nor minds if they change.
//   - [symbolize.Batch] gives what Resolve does, and so does [symbolize.Ranges]
//     around each address, if r can list them.
//
// It reports the first fault only. Pass a resolver that has not been used yet,
// so that its lazy work happens under concurrency.
func Check(t testing.TB, r symbolize.Resolver, hits, misses []uint64) {
	t.Helper()
	if err := check(r, hits, misses); err != nil {
		t.Errorf("%T: %v", r, err)
	}
}

// answers holds private copies of the frames at each address, nil for a miss.
type answers map[uint64][]symbolize.Frame

func check(r symbolize.Resolver, hits, misses []uint64) error {
	addrs := slices.Concat(hits, misses)
	if len(addrs) == 0 {
		return errors.New("no addresses to check")
	}
	cold := resolveConcurrently(r, addrs)
	want := answers{}
	for i, addr := range addrs {
		frames, err := r.Resolve(nil, addr)
		if err := checkShape(frames, err, i < len(hits)); err != nil {
			return fmt.Errorf("Resolve(%#x) %w", addr, err)
		}
		want[addr] = deepCopy(frames)
	}
	for _, addr := range slices.Backward(addrs) {
		if err := want.checkRepeat(r, addr); err != nil {
			return err
		}
		if err := want.checkAppend(r, addr); err != nil {
			return err
		}
	}
	for _, results := range slices.Concat(cold, resolveConcurrently(r, addrs)) {
		if err := want.compareAll("concurrent Resolve", addrs, results); err != nil {
			return err
		}
	}
	if err := want.checkBatch(r, addrs); err != nil {
		return err
	}
	return want.checkRanges(r)
}

func checkShape(frames []symbolize.Frame, err error, hit bool) error {
	switch {
	case !hit && !errors.Is(err, symbolize.ErrNotFound):
		return fmt.Errorf("gave %+v and error %v, want ErrNotFound", frames, err)
	case !hit && len(frames) > 0:
		return fmt.Errorf("gave frames along with an error: %+v", frames)
	case hit && err != nil:
		return fmt.Errorf("failed: %w", err)
	case hit && len(frames) == 0:
		return errors.New("gave neither frames nor an error")
	}
	for i, f := range frames {
		if f.Inlined != (i < len(frames)-1) {
			return fmt.Errorf("must mark all frames but the last Inlined: %+v", frames)
		}
		if f.Line < 0 || f.Column < 0 || f.StartLine < 0 {
			return fmt.Errorf("gave a negative line or column: %+v", f)
		}
	}
	return nil
}

// checkRepeat spoils each answer, which shows in the next one if r handed out
// its own memory.
func (want answers) checkRepeat(r symbolize.Resolver, addr uint64) error {
	for _, call := range []string{"repeated Resolve", "after the caller changed its frames, Resolve"} {
		frames, err := r.Resolve(nil, addr)
		if err := want.compare(call, addr, symbolize.Result{Frames: frames, Err: err}); err != nil {
			return err
		}
		spoil(frames)
	}
	return nil
}

// checkAppend tries a full dst and one with stale frames in its spare room,
// as a reused slice has.
func (want answers) checkAppend(r symbolize.Resolver, addr uint64) error {
	// A nameless frame tempts a resolver that fills in names.
	before := []symbolize.Frame{stale, {Line: 1}}
	for _, room := range []int{0, len(want[addr]) + 8} {
		dst := make([]symbolize.Frame, len(before)+room)
		spoil(dst)
		dst = dst[:copy(dst, before)]
		frames, err := r.Resolve(dst, addr)
		if len(frames) < len(before) || !slices.Equal(frames[:len(before)], before) || !slices.Equal(dst, before) {
			return fmt.Errorf("Resolve(%#x) dropped or changed the frames already in dst", addr)
		}
		got := symbolize.Result{Frames: frames[len(before):], Err: err}
		if err := want.compare("with a reused dst, Resolve", addr, got); err != nil {
			return err
		}
	}
	return nil
}

// resolveConcurrently returns each goroutine's results. Goroutines start in
// pairs at different addresses, so they race both for one table and for several.
func resolveConcurrently(r symbolize.Resolver, addrs []uint64) [][]symbolize.Result {
	all := make([][]symbolize.Result, 4)
	start := make(chan struct{})
	var group sync.WaitGroup
	for g := range all {
		all[g] = make([]symbolize.Result, len(addrs))
		group.Go(func() {
			<-start
			for n := range addrs {
				i := (n + g/2*len(addrs)/2) % len(addrs)
				all[g][i].Frames, all[g][i].Err = r.Resolve(nil, addrs[i])
			}
		})
	}
	close(start)
	group.Wait()
	return all
}

func (want answers) compareAll(call string, addrs []uint64, results []symbolize.Result) error {
	for i, got := range results {
		if err := want.compare(call, addrs[i], got); err != nil {
			return err
		}
	}
	return nil
}

func (want answers) compare(call string, addr uint64, got symbolize.Result) error {
	switch {
	case want[addr] == nil && !errors.Is(got.Err, symbolize.ErrNotFound):
		return fmt.Errorf("%s at %#x gave error %v, want ErrNotFound", call, addr, got.Err)
	case want[addr] != nil && got.Err != nil:
		return fmt.Errorf("%s at %#x failed: %w", call, addr, got.Err)
	case !slices.Equal(want[addr], got.Frames):
		return fmt.Errorf("%s at %#x differs (-plain Resolve +got):\n%s", call, addr, cmp.Diff(want[addr], got.Frames))
	}
	return nil
}

// deepCopy copies the strings too, which shows up any made over a reused buffer.
func deepCopy(frames []symbolize.Frame) (copies []symbolize.Frame) {
	for _, f := range frames {
		f.Function, f.File, f.Source = strings.Clone(f.Function), strings.Clone(f.File), strings.Clone(f.Source)
		copies = append(copies, f)
	}
	return copies
}

var stale = symbolize.Frame{
	Function: "stale", File: "stale", Line: 999, Column: 999,
	StartLine: 999, Entry: 999, Inlined: true, Source: "stale",
}

func spoil(frames []symbolize.Frame) {
	for i := range frames {
		frames[i] = stale
	}
}
