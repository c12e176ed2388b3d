package main

import (
	"path/filepath"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
)

func TestExtract(t *testing.T) {
	in, out := fixture.Path(t, "gcc5.elf"), filepath.Join(t.TempDir(), "out")
	for _, flags := range [][]string{nil, {"--compress", "none"}, {"--compress=zstd"}} {
		if got := call("", append([]string{"extract", "-o", out, in}, flags...)...); got != (outcome{}) {
			t.Fatalf("got %+v", got)
		}
		expectLeaf(t, "", "--obj", out, leafIn(t, "gcc5.elf"))
	}
	checkFailure(t, call("", "extract", "-o", out, fixture.Path(t, "stripped.elf")), exitOK, "no lines")
	checkFailure(t, call("", "extract", "-o", out, fixture.Path(t, "pe/msvc.dll")), exitBadInput, "msvc.dll: not an ELF file")
	checkFailure(t, call("", "extract", "-o", out, out), exitBadInput, "is the input")
	checkFailure(t, call("", "extract", "--compress=xz", "-o", out, in), exitBadUsage, "zlib, zstd or none")
	checkFailure(t, call("", "extract", in), exitBadUsage, "-o OUT")
}
