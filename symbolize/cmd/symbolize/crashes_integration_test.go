//go:build integration && linux

package main

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/symkit/symkit/internal/dev/fixture"
)

// traced rewrites a real report, and checks that a second run changes nothing.
func traced(t *testing.T, report, pattern string, flags ...string) string {
	t.Helper()
	args := append([]string{"trace"}, flags...)
	got := call(report, args...)
	if got.status != 0 || !regexp.MustCompile(pattern).MatchString(got.out) {
		t.Errorf("status %d, and no match for %s in\n%s%s", got.status, pattern, got.out, got.messages)
	}
	if again := call(got.out, args...); again.out != got.out {
		t.Errorf("a second run differs:\n%s", cmp.Diff(got.out, again.out))
	}
	return got.out
}

func llvmMarkup(t *testing.T, text string, flags ...string) string {
	cmd := exec.Command("llvm-symbolizer-19", flags...)
	cmd.Stdin = strings.NewReader(text)
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

func TestTraceOfAddressSanitizer(t *testing.T) {
	const source = "testdata/overflow.c"
	program := compile(t, source, "-fsanitize=address")
	report, _ := execute([]string{"ASAN_OPTIONS=symbolize=0"}, program)
	got := traced(t, report, stack(t, source, ` +#\d 0x\w+ in %s \S*%s:%d:\d+\n`, "poke", "fill", "main"))

	own, _ := execute([]string{"ASAN_SYMBOLIZER_PATH=/usr/lib/llvm-19/bin/llvm-symbolizer"}, program)
	ours := regexp.MustCompile(`(?m) in \w+ \S*overflow.c:.*$|^SUMMARY: .*\S`)
	if diff := cmp.Diff(ours.FindAllString(own, -1), ours.FindAllString(got, -1)); diff != "" {
		t.Errorf("(-sanitizer +ours):\n%s", diff)
	}

	markup, _ := execute([]string{"ASAN_OPTIONS=enable_symbolizer_markup=1"}, program)
	traced(t, markup, stack(t, source, ` +#\S+ +0x\w+ %s \S*%s:%d:\d+ \(\S+\)\n`, "poke", "fill", "main"))

	id := regexp.MustCompile(`:elf:(\w+)`).FindStringSubmatch(markup)[1]
	flags := []string{"--filter-markup", "--debug-file-directory", byBuildID(t, id, program)}
	// LLVM does not try the path of libc, and so finds none.
	others := regexp.MustCompile(`(?m)^.*(\[\[\[bt:|libc\.so\.6\+).*\n`)
	want, filtered := llvmMarkup(t, markup, flags...), call(markup, flags...).out
	if diff := cmp.Diff(others.ReplaceAllString(want, ""), others.ReplaceAllString(filtered, "")); diff != "" || !strings.Contains(want, " poke ") {
		t.Errorf("(-LLVM +ours):\n%s\nof\n%s", diff, want)
	}
}

func TestRecordedMarkupIsLLVMs(t *testing.T) {
	got := llvmMarkup(t, readMarkup(t, "testdata/markup.txt"), "--filter-markup", "--debug-file-directory", byBuildID(t, chainID(t), fixture.Path(t, "gcc5.elf")))
	if diff := cmp.Diff(got, readMarkup(t, "testdata/markup-answers.txt")); diff != "" {
		t.Errorf("(-LLVM +recorded):\n%s", diff)
	}
}

func TestTraceOfGlibc(t *testing.T) {
	const source = "testdata/backtrace.c"
	frame := `\S+ ?\[0x\w+\] => %s at \S*%s:%d:\d+.*\n`
	once := stack(t, source, frame, "handler") + `.* => __restore_rt.*\n` + stack(t, source, frame, "stumble", "walk", "main")
	for _, flags := range [][]string{{"-pie"}, {"-pie", "-rdynamic"}, {"-no-pie"}, {"-no-pie", "-rdynamic"}} {
		report := mustExecute(t, nil, compile(t, source, flags...))
		traced(t, report, once+`(?s:.*)`+once)
	}
}

func TestTraceOfCgo(t *testing.T) {
	const source = "testdata/cgocrash/crash.c"
	signal := stack(t, source, `PC=.* => %s at \S*%s:%d.*\n`, "poke", "fill") + "signal arrived"
	frames := stack(t, source, `%s\n\t\S*%s:%d pc=0x\w+\n`, "poke", "fill", "enter") + `runtime\.cgocall`
	for _, mode := range []string{"exe", "pie"} {
		program := filepath.Join(t.TempDir(), "crash")
		mustExecute(t, []string{"CGO_ENABLED=1"}, "go", "build", "-buildmode", mode, "-o", program, "./testdata/cgocrash")
		for arg, pattern := range map[string]string{"plain": signal, "unwind": signal + `(?s:.*)` + frames, "symbolize": frames} {
			report, _ := execute(nil, program, arg)
			traced(t, report, pattern, "--obj", program)
			moved := strings.ReplaceAll(report, "main.main()\n\t", "main.main()\n\t:1 +0x1 fp=0 sp=0 pc=0x7\n")
			if got := call(moved, "trace", "--obj", program); got.out != moved || !strings.Contains(got.messages, "another build") {
				t.Errorf("a report of another build gave\n%s%s", got.out, got.messages)
			}
		}
	}
}
