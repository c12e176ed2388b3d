//go:build integration

package pprof_test

import (
	"cmp"
	"debug/elf"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/pprof"
)

func TestGoProfilesOfAPIE(t *testing.T) { checkAgainstRuntime(t, "-buildmode=pie") }

// The compiler is a large program that can profile itself.
func TestProfilesOfTheGoCompiler(t *testing.T) {
	cpu := filepath.Join(t.TempDir(), "cpu")
	fixture.Run(t, "go", "build", "-gcflags=-cpuprofile="+cpu, "go/types")
	want := parse(t, cpu)
	got := withoutNames(want)
	if err := pprof.Symbolize(t.Context(), got); err != nil {
		t.Fatal(err)
	}
	// The runtime gives a function the file of the first place at which it was
	// sampled, and in a program this large a few have code from two files.
	differing := 0
	for i, l := range want.Location {
		if got, want := describe(got.Location[i]), describe(l); got != want {
			differing++
			t.Logf("at %#x: got%s\nwant%s", l.Address, got, want)
		}
	}
	if len(want.Location) < 100 || differing > len(want.Location)/50 {
		t.Errorf("%d of %d locations differ", differing, len(want.Location))
	}
}

// This needs Debian's clang-19, lld-19, llvm-19 and libgoogle-perftools4.
func TestGperftoolsProfileAgreesWithLLVM(t *testing.T) {
	for _, link := range []string{"-pie", "-no-pie", "-fuse-ld=lld"} {
		t.Run(link, func(t *testing.T) {
			program, path := filepath.Join(t.TempDir(), "spin"), filepath.Join(t.TempDir(), "cpu.prof")
			fixture.Run(t, "clang-19", "-g", "-O1", link, "-o", program, "../cmd/symbolize/testdata/spin.c", "-Wl,--no-as-needed", "-l:libprofiler.so.0")
			cmd := exec.Command(program)
			cmd.Env = []string{"CPUPROFILE=" + path}
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			p := parse(t, path)
			if err := pprof.Symbolize(t.Context(), p); err != nil {
				t.Log(err) // a system library may be stripped
			}

			var stack []string
			for _, l := range p.Sample[len(p.Sample)/2].Location {
				for _, line := range l.Line {
					stack = append(stack, line.Function.Name)
				}
			}
			if got := strings.Join(stack, " "); !strings.HasPrefix(got, "churn spin main") {
				t.Errorf("got the stack %s", got)
			}

			code := codeSegment(t, program)
			for _, l := range p.Location {
				if m := l.Mapping; m != nil && m.File == program {
					var got string
					for _, line := range l.Line {
						got += fmt.Sprintf("%s\n%s:%d:%d\n", line.Function.SystemName, cmp.Or(line.Function.Filename, "??"), line.Line, line.Column)
					}
					addr := fmt.Sprintf("%#x", l.Address-m.Start+m.Offset-code.Off+code.Vaddr)
					if want := fixture.Run(t, "llvm-symbolizer-19", "--no-debuginfod", "--obj", program, addr); strings.TrimSpace(got) != strings.TrimSpace(want) {
						t.Errorf("at %s got\n%swant\n%s", addr, got, want)
					}
				}
			}
		})
	}
}

func codeSegment(t *testing.T, path string) elf.ProgHeader {
	f, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	return f.Progs[slices.IndexFunc(f.Progs, func(s *elf.Prog) bool { return s.Type == elf.PT_LOAD && s.Flags&elf.PF_X != 0 })].ProgHeader
}

// This follows the recipe of docs/profilers.md, and needs a C compiler.
func TestBenchmarkWithCgo(t *testing.T) {
	program, path := filepath.Join(t.TempDir(), "bench"), filepath.Join(t.TempDir(), "cpu.pprof")
	fixture.Run(t, "go", "test", "-bench", ".", "-benchtime", "1000x", "-cpuprofile", path, "-o", program, "./testdata/cgobench")
	p := parse(t, path)
	if err := pprof.Symbolize(t.Context(), p, pprof.Files(program)); err != nil {
		t.Fatal(err)
	}
	var total, inC, nameless, atEntry int64
	for _, s := range p.Sample {
		total += s.Value[0]
		leaf := s.Location[0]
		if len(leaf.Line) == 0 || leaf.Line[0].Function.Name == "" {
			nameless += s.Value[0]
			continue
		}
		name := leaf.Line[0].Function.Name
		if name == "step" || name == "sum" {
			inC += s.Value[0]
		}
		if name == "step" && leaf.Address%64 == 0 {
			atEntry += s.Value[0]
		}
	}
	t.Logf("of %d samples, %d are in C, %d on the first instruction of step, and %d have no name", total, inC, atEntry, nameless)
	if total < 20 || inC < total*3/4 || nameless > 0 || p.CheckValid() != nil {
		t.Errorf("got\n%s", p)
	}
}
