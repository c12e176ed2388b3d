//go:build integration

package extract_test

import (
	"flag"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/extract"
	"github.com/symkit/symkit/symbolize/objfile"
)

var (
	files   = flag.String("files", "", "a list of ELF files for TestBesideLLVMAndObjcopy, in place of its own")
	release = flag.String("go", "go", "the go command that TestGoLinkModes builds with")
)

func TestGoLinkModes(t *testing.T) {
	cgo := []string{"CGO_ENABLED=1"}
	checkGo(t, buildGo(t, *release, []string{"GOARCH=386"}, "-ldflags=-s -w"))
	checkGo(t, buildGo(t, *release, nil, "-buildmode=pie", "-ldflags=-s -w"))
	checkGo(t, buildGo(t, *release, cgo, "-ldflags=-linkmode=external"))
	// lld leaves the pointers of the module record to the loader.
	checkGo(t, buildGo(t, *release, cgo, "-buildmode=pie", "-ldflags=-s -linkmode=external -extldflags '-B/usr/lib/llvm-19/bin -fuse-ld=lld'"))
}

// The standard library's own comes with archive/zip, which opens APKs.
func TestOtherImportersLinkNoCompressor(t *testing.T) {
	for example, want := range map[string]bool{"../../examples/crashreport": false, "../cmd/symbolize": true} {
		program := filepath.Join(t.TempDir(), "program")
		fixture.Run(t, "go", "build", "-o", program, example)
		symbols := fixture.Run(t, "go", "tool", "nm", program)
		got := strings.Contains(symbols, "zstd.(*Encoder)") || strings.Contains(symbols, "klauspost/compress/flate.(*compressor)")
		if got != want || !strings.Contains(symbols, "objfile.(*File).Resolve") {
			t.Errorf("%s: linking a compressor is %v, or it uses no file", example, got)
		}
	}
}

func askLLVM(t *testing.T, path, addrs string) string {
	cmd := exec.Command("llvm-symbolizer-19", "--no-debuginfod", "--verbose", "--debug-file-directory="+t.TempDir(), "--obj", path)
	cmd.Stdin = strings.NewReader(addrs)
	out, err := cmd.CombinedOutput()
	check(t, err)
	return string(out)
}

func TestBesideLLVMAndObjcopy(t *testing.T) {
	paths := filepath.SplitList(*files)
	if len(paths) == 0 {
		id := open(t, strings.TrimSpace(fixture.Run(t, "gcc", "-print-file-name=libc.so.6"))).BuildID()
		paths = []string{fmt.Sprintf("/usr/lib/debug/.build-id/%x/%x.debug", id[:1], id[1:]), buildGo(t, "go", nil), fixture.Path(t, "clang5.elf")}
	}
	for n, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			ours, theirs := filepath.Join(t.TempDir(), "ours"), filepath.Join(t.TempDir(), "theirs")
			check(t, extract.WriteFile(t.Context(), ours, path))
			fixture.Run(t, "objcopy", "--only-keep-debug", "--compress-debug-sections", path, theirs)
			size, limit := must(os.Stat(ours)).Size(), must(os.Stat(theirs)).Size()
			// The two small programs have too little that only a debugger reads.
			if size >= limit && (n == 0 || *files != "") {
				t.Errorf("the extract has %d bytes, and objcopy's %d", size, limit)
			}

			got, want := open(t, ours, objfile.NoSearch()), open(t, path, objfile.NoSearch())
			ranges := expectSame(t, got, want)
			expectSameOffsets(t, got, want)

			var addrs strings.Builder
			i := 0
			for r := range symbolize.Ranges(want, 0, math.MaxUint64) {
				if i%(1+ranges/10000) == 0 {
					fmt.Fprintf(&addrs, "%#x\n", r.Start)
				}
				i++
			}
			answers := askLLVM(t, path, addrs.String())
			if askLLVM(t, ours, addrs.String()) != answers || !strings.Contains(answers, "Function start line") {
				t.Error("LLVM's answers differ, or have no lines")
			}
			t.Logf("%d bytes, %.1f%% of objcopy's %d; %d ranges", size, 100*float64(size)/float64(limit), limit, ranges)
		})
	}
}
