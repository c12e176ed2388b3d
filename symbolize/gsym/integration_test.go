//go:build integration

package gsym_test

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/gsym"
	"github.com/symkit/symkit/symbolize/objfile"
)

var printedFrame = regexp.MustCompile(`^(?:0x[0-9a-f]+: | {20})(.*?)(?: \+ \d+)?(?: @ (.*):(\d+))?(?: \[inlined\])?$`)

// askLLVM returns what llvm-gsymutil reads at each address.
func askLLVM(t *testing.T, path string, addrs []uint64) (answers [][]symbolize.Frame) {
	var input strings.Builder
	for _, addr := range addrs {
		fmt.Fprintf(&input, "%#x %s\n", addr, path)
	}
	cmd := exec.Command("llvm-gsymutil-19", "--addresses-from-stdin")
	cmd.Stdin = strings.NewReader(input.String())
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.SplitSeq(string(out), "\n") {
		if strings.HasPrefix(line, "0x") {
			answers = append(answers, nil)
		}
		if m := printedFrame.FindStringSubmatch(line); m != nil && !strings.HasPrefix(m[1], "error: ") {
			number, _ := strconv.Atoi(m[3])
			answers[len(answers)-1] = append(answers[len(answers)-1], symbolize.Frame{Function: m[1], File: m[2], Line: number})
		}
	}
	if len(answers) != len(addrs) {
		t.Fatalf("%d answers for %d addresses", len(answers), len(addrs))
	}
	return answers
}

// agree fails unless r gives LLVM's functions, files and lines for 99.9%.
func agree(t *testing.T, what string, r symbolize.Resolver, addrs []uint64, answers [][]symbolize.Frame) {
	differ := 0
	for i, addr := range addrs {
		frames, _ := r.Resolve(nil, addr)
		if len(frames) > 1 && frames[0].File == "" && len(answers[i]) == 1 { // without lines, LLVM omits the calls
			frames = []symbolize.Frame{{Function: frames[len(frames)-1].Function}}
		}
		if !slices.EqualFunc(frames, answers[i], func(a, b symbolize.Frame) bool {
			return a.Function == b.Function && a.File == b.File && a.Line == b.Line
		}) {
			if differ++; differ <= 3 {
				t.Logf("at %#x: got %+v, LLVM %+v", addr, frames, answers[i])
			}
		}
	}
	if t.Logf("%s: %d of %d differ", what, differ, len(addrs)); differ*1000 > len(addrs) {
		t.Fail()
	}
}

// The file is that in $SYMKIT_BENCH_FILE, or else the system's C library.
func TestLLVMReadsOursAndWeReadLLVMs(t *testing.T) {
	source, err := objfile.Open(cmp.Or(os.Getenv("SYMKIT_BENCH_FILE"), strings.TrimSpace(fixture.Run(t, "gcc", "-print-file-name=libc.so.6"))))
	if err != nil {
		t.Fatal(err)
	}
	defer source.Close()
	ours, theirs := filepath.Join(t.TempDir(), "ours"), filepath.Join(t.TempDir(), "theirs")
	if _, err := gsym.WriteFile(t.Context(), ours, source); err != nil {
		t.Fatal(err)
	}
	addrs := sample(source, 50_000)
	agree(t, "LLVM on our file", source, addrs, askLLVM(t, ours, addrs))
	// A dump decodes each record in full, and is stricter than a lookup.
	if dump := fixture.Run(t, "llvm-gsymutil-19", ours); regexp.MustCompile(`FunctionInfo @ \w+: [^[]`).MatchString(dump) {
		t.Error("LLVM cannot decode a record")
	}

	sources := source.Info().Sources
	dwarf := slices.IndexFunc(sources, func(s objfile.Source) bool { return s.Name == "dwarf" })
	if dwarf < 0 {
		t.Fatal("the file has no DWARF")
	}
	fixture.Run(t, "llvm-gsymutil-19", "--quiet", "--convert", sources[dwarf].Path, "-o", theirs)
	f, err := gsym.Open(theirs)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	addrs = slices.DeleteFunc(addrs, func(addr uint64) bool { // padding, which LLVM leaves out or gives to a sizeless symbol
		frames, _ := source.Resolve(nil, addr)
		return frames[len(frames)-1].Function == "" || frames[0].Line == 0
	})
	agree(t, "we on LLVM's file", f, addrs, askLLVM(t, theirs, addrs))
}
