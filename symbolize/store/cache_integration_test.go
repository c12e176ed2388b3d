//go:build integration

package store_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
)

func TestLLVMReadsAnEntry(t *testing.T) {
	p, dir := newProgram(t, "gcc5.elf"), t.TempDir()
	p.index(t, dir, 0)
	got := fixture.Run(t, "llvm-gsymutil-19", fmt.Sprintf("--address=%#x", p.leaf), p.entry(dir))
	if !strings.Contains(got, ": leaf ") || !strings.Contains(got, fmt.Sprintf(":%d [inlined]", p.line)) {
		t.Errorf("got %s, want leaf at line %d", got, p.line)
	}
}
