package kernel_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/costtest"
	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/kernel"
)

func TestSmallFileStaysInItsBudget(t *testing.T) {
	packed := costtest.Gzip([]byte(strings.Repeat("00000001 t a\n", 1<<20)))
	var k *kernel.Kernel
	used := costtest.Allocated(func() { k = read(t, string(packed)) })
	if err := errors.Join(k.Problems()...); !errors.Is(err, symbolize.ErrBudget) || used > 256<<20 {
		t.Errorf("%d bytes took %d, and gave %v", len(packed), used, err)
	}
}

func TestMemoryAgainstTheHeap(t *testing.T) {
	for _, format := range []string{"%016x t function%d\n", "%016x t f [module%d]\n"} {
		var list strings.Builder
		for i := range uint64(50_000) {
			fmt.Fprintf(&list, format, kaslr+64*i, i)
		}
		costtest.CheckMemory(t, func() *kernel.Kernel { return read(t, list.String()) })
	}
}

func TestEndedContextSpoilsNothing(t *testing.T) {
	root := newRoot(t)
	id := fmt.Sprintf("%x", buildID(t, vmlinux))
	write(t, root, "usr/lib/debug/.build-id/"+id[:2]+"/"+id[2:]+".debug", string(fixture.Read(t, vmlinux)))
	leaf := kaslr + fixture.Mark(t, vmlinux, "leaf")
	for checks := range 20 {
		k := open(t, root)
		frames, err := k.WithContext(costtest.EndsAfter(checks)).Resolve(nil, leaf)
		if !errors.Is(err, context.Canceled) && (checks == 0 || len(frames) != 3) {
			t.Errorf("with %d checks: got %v, %v", checks, frames, err)
		}
		if frames, err = k.Resolve(nil, leaf); len(frames) != 3 || len(k.Problems()) > 0 {
			t.Errorf("after %d checks: got %v, %v, %v", checks, frames, err, k.Problems())
		}
	}
}
