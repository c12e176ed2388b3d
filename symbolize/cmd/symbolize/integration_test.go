//go:build integration && linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
)

// These tests need llvm-19, clang-19 with its runtime libraries, and gperftools
// (Debian: llvm-19 clang-19 libclang-rt-19-dev libgoogle-perftools4).

// "go tool pprof" reads binaries itself and never starts llvm-symbolizer. This
// is the program that it is made from, which does.
const pprofPackage = "github.com/google/pprof@v0.0.0-20251114195745-4902fdda35c8"

func execute(env []string, program string, args ...string) (string, error) {
	cmd := exec.Command(program, args...)
	cmd.Env = append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func mustExecute(t *testing.T, env []string, program string, args ...string) string {
	t.Helper()
	out, err := execute(env, program, args...)
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", program, strings.Join(args, " "), err, out)
	}
	return out
}

// install builds the command as llvm-symbolizer, alone in a new folder. With
// that folder as PATH, no other symbolizer can answer in its place.
func install(t *testing.T) (folder string) {
	folder = t.TempDir()
	mustExecute(t, nil, "go", "build", "-o", filepath.Join(folder, "llvm-symbolizer"), ".")
	return folder
}

func compile(t *testing.T, source string, flags ...string) (program string) {
	program = filepath.Join(t.TempDir(), "program")
	mustExecute(t, nil, "clang-19", append([]string{"-g", "-O1", "-o", program, source}, flags...)...)
	return program
}

// stack returns a pattern for consecutive frames. The source marks the line
// expected in each function with a comment that holds the function's name.
func stack(t *testing.T, source, frame string, functions ...string) (pattern string) {
	for _, function := range functions {
		before, _, ok := strings.Cut(read(t, source), "// "+function+"\n")
		if !ok {
			t.Fatalf("%s marks no line of %s", source, function)
		}
		pattern += fmt.Sprintf(frame, function, regexp.QuoteMeta(source), strings.Count(before, "\n")+1)
	}
	return pattern
}

func expect(t *testing.T, output, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(output) || strings.Contains(output, "symbolize: ") {
		t.Errorf("want no errors and a match for %s in:\n%s", pattern, output)
	}
}

func TestAddressSanitizerReport(t *testing.T) {
	const source = "testdata/overflow.c"
	folder, program := install(t), compile(t, source, "-fsanitize=address")
	env := []string{"PATH=" + folder, "ASAN_OPTIONS=", "ASAN_SYMBOLIZER_PATH=" + filepath.Join(folder, "llvm-symbolizer")}
	frames := stack(t, source, ` +#\d+ 0x\w+ in %s \S*%s:%d:\d+\n`, "poke", "fill", "main")

	report, _ := execute(env, program)
	expect(t, report, `(?s)heap-buffer-overflow.*`+frames+`.*allocated by.* in malloc `)
	report, _ = execute(env, program, "global")
	expect(t, report, `(?s)global-buffer-overflow.*`+frames+`.*global variable 'shelf'`)
}

func TestPprofSession(t *testing.T) {
	const source = "testdata/spin.c"
	folder, program := install(t), compile(t, source, "-Wl,--no-as-needed", "-l:libprofiler.so.0")
	work := t.TempDir()
	profile := filepath.Join(work, "cpu.prof")
	mustExecute(t, []string{"CPUPROFILE=" + profile}, program)
	mustExecute(t, []string{"GOBIN=" + work}, "go", "install", pprofPackage)

	traces := mustExecute(t, []string{"PATH=" + folder, "PPROF_TOOLS=", "PPROF_TMPDIR=" + work},
		filepath.Join(work, "pprof"), "-symbolize=local", "-traces", "-lines", program, profile)
	const frame = `.* %s \S*%s:%d\b.*`
	expect(t, traces, stack(t, source, frame+`\(inline\)\n`, "churn")+stack(t, source, frame+`\n`, "spin", "main"))
}

func TestBuildsAndFormatsMatchLLVM(t *testing.T) {
	id, outer := buildIDOf(t, "aarch64.elf"), fmt.Sprint(fixture.Symbol(t, "aarch64.elf", "outer").Value)
	dir := fileUnder(t, t.TempDir(), id, "aarch64.elf")
	orders := fmt.Sprint(fixture.Symbol(t, "aarch64.elf", "orders").Value)
	t.Chdir(fixture.Path(t, ""))
	for _, args := range [][]string{
		{"BUILDID:" + id + " " + outer, "CODE BUILDID: " + id + " " + outer, "DATA BUILDID:" + id + " " + orders},
		{"FILE:aarch64.elf " + outer, `DATA FILE:"aarch64.elf" ` + orders},
		{"--build-id", id, outer, "DATA " + orders},
		{"--relative-address", "--obj=aarch64.elf", outer},
		{"--relative-address", "--obj=pe/clang-x86_64.dll", "0x1000", "0x1030"},
		{"--obj=wasm/dwarf4.wasm", "0x3", "0x8", "0x10"},
	} {
		args = append(args, "--no-debuginfod", "--output-style=JSON", "--debug-file-directory="+dir)
		want := withoutUnknowns(mustExecute(t, nil, "llvm-symbolizer-19", args...))
		if got := call("", args...); got != (outcome{out: want}) {
			t.Errorf("%q: got %+v, want %s", args, got, want)
		}
	}
}

// perf finds its addr2line through PATH. It needs linux-perf and libc6-dbg.
func TestPerfReportHasTheSameLines(t *testing.T) {
	ours, llvm, work := install(t), t.TempDir(), t.TempDir()
	must(t, os.Symlink("llvm-symbolizer", filepath.Join(ours, "addr2line")))
	llvmTool, err := exec.LookPath("llvm-addr2line-19")
	must(t, err)
	must(t, os.Symlink(llvmTool, filepath.Join(llvm, "addr2line")))
	gnuTool, err := exec.LookPath("addr2line")
	must(t, err)

	program, data := compile(t, "testdata/busy.c"), filepath.Join(work, "perf.data")
	env := []string{"HOME=" + work, "DEBUGINFOD_URLS="} // perf keeps a cache at home
	mustExecute(t, env, "perf", "record", "--no-buildid-cache", "-e", "cpu-clock:u", "-F", "2000", "-o", data, program)
	report := func(folder string, flags ...string) []string {
		args := append([]string{"report", "-i", data, "--stdio", "--quiet", "--show-nr-samples", "--full-source-path", "--sort", "srcline"}, flags...)
		lines := strings.Split(mustExecute(t, append(env, "PATH="+folder), "perf", args...), "\n")
		for i, line := range lines {
			lines[i] = strings.Join(strings.Fields(line), " ")
		}
		return slices.Sorted(slices.Values(lines))
	}
	// GNU's writes a relative compilation directory twice, as libc has, so it is a guide only in the program.
	for folder, flags := range map[string][]string{llvm: nil, filepath.Dir(gnuTool): {"--dsos", "program"}} {
		got, want := report(ours, flags...), report(folder, flags...)
		if !slices.Equal(got, want) || strings.Count(strings.Join(got, "\n"), "busy.c:") < 4 {
			t.Errorf("got\n%s\nwant, from %s,\n%s", strings.Join(got, "\n"), folder, strings.Join(want, "\n"))
		}
		t.Logf("compared %d rows with those from %s", len(got), folder)
	}
}

// Sanitizers can pass flags to their symbolizer only through the environment.
func TestSanitizerPassesOptions(t *testing.T) {
	const source, id = "testdata/overflow.c", "0123456789abcdef"
	folder, program, dir := install(t), compile(t, source, "-fsanitize=address", "-Wl,--build-id=0x"+id), t.TempDir()
	debug := filepath.Join(dir, ".build-id", id[:2], id[2:]+".debug")
	must(t, os.MkdirAll(filepath.Dir(debug), 0o777))
	mustExecute(t, nil, "objcopy", "--only-keep-debug", program, debug)
	mustExecute(t, nil, "strip", program)
	report, _ := execute([]string{
		"ASAN_OPTIONS=", "ASAN_SYMBOLIZER_PATH=" + filepath.Join(folder, "llvm-symbolizer"), "LLVM_SYMBOLIZER_OPTS=--debug-file-directory=" + dir,
	}, program)
	expect(t, report, stack(t, source, ` +#\d+ 0x\w+ in %s \S*%s:%d:\d+\n`, "poke", "fill", "main"))
}
