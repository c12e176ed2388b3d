package symbolize_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/symkit/symkit/symbolize"
)

func TestNewLazyRetriesOnlyWhatMayPass(t *testing.T) {
	found := symbolize.ResolverFunc(func(dst []symbolize.Frame, _ uint64) ([]symbolize.Frame, error) {
		return append(dst, symbolize.Frame{Function: "f"}), nil
	})
	for first, retried := range map[error]bool{
		io.ErrUnexpectedEOF:           true,
		context.DeadlineExceeded:      true,
		symbolize.ErrStripped:         false,
		&symbolize.DamageError{}:      false,
		&symbolize.UnsupportedError{}: false,
	} {
		calls := 0
		r := symbolize.NewLazy(func(context.Context) (symbolize.Resolver, error) {
			calls++
			if calls == 1 {
				return nil, first
			}
			return found, nil
		})
		if _, err := r.Resolve(nil, 1); err != first {
			t.Errorf("got %v, want %v", err, first)
		}
		r.Resolve(nil, 1)
		frames, _ := r.Resolve(nil, 1)
		if answered := len(frames) == 1; answered != retried || (calls == 2) != retried {
			t.Errorf("after %v: got %v in %d calls", first, frames, calls)
		}
		if reported := len(r.Problems()) > 0; reported != symbolize.IsPermanent(first) {
			t.Errorf("after %v: the problems are %v", first, r.Problems())
		}
	}
}

func TestNewLazyOpensUnderTheContextOfTheLookup(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	r := symbolize.NewLazy(func(ctx context.Context) (symbolize.Resolver, error) {
		cancel()
		return symbolize.Chain(), ctx.Err()
	})
	if _, err := symbolize.WithContext(ctx, r).Resolve(nil, 1); err != context.Canceled {
		t.Errorf("got %v", err)
	}
	if _, err := r.Resolve(nil, 1); err != symbolize.ErrNotFound {
		t.Errorf("the next lookup got %v", err)
	}
}

func ExampleMapFrames() {
	file := symbolize.ResolverFunc(func(dst []symbolize.Frame, _ uint64) ([]symbolize.Frame, error) {
		return append(dst, symbolize.Frame{Function: "main", File: "/build/src/main.c"}), nil
	})
	trimmed := symbolize.MapFrames(file, func(frames []symbolize.Frame) {
		for i := range frames {
			frames[i].File = strings.TrimPrefix(frames[i].File, "/build/")
		}
	})
	frames, _ := trimmed.Resolve(nil, 0x1000)
	fmt.Println(frames[0].File)
	// Output: src/main.c
}
