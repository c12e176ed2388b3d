package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
)

func TestFunctionBounds(t *testing.T) {
	path := fixture.Path(t, "stripped.elf")
	want := fmt.Sprintf("stripped.elf+%#x\n", fixture.Symbol(t, "gcc5.elf", "outer").Value)
	got := call("", "--function-bounds", "--obj", path, fmt.Sprintf("%#x", fixture.Mark(t, "gcc5.elf", "leaf")))
	if !strings.HasPrefix(got.out, want) || got.status != exitOK {
		t.Errorf("got %+v, want %s", got, want)
	}
	checkFailure(t, call("", "index", "--function-bounds", "-o", filepath.Join(t.TempDir(), "out"), path), exitBadUsage, "real names")
}
