package main

import (
	"bytes"
	"errors"
	"testing"

	"github.com/symkit/symkit/internal/dev/costtest"
	"github.com/symkit/symkit/symbolize"
)

func TestSmallProfileStaysInItsBudget(t *testing.T) {
	const emptySample = "\x12\x00"
	for _, count := range []int{1 << 20, 16 << 20} {
		packed := costtest.Gzip(bytes.Repeat([]byte(emptySample), count))
		var err error
		used := costtest.Allocated(func() { _, err = parseProfile(bytes.NewReader(packed), maxProfile) })
		if !errors.Is(err, symbolize.ErrBudget) || used > 64<<20 {
			t.Errorf("%d bytes took %d, and gave %v", len(packed), used, err)
		}
	}
}
