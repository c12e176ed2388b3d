package main

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
)

const shop = "testdata/shop.elf"

type outcome struct {
	out, messages string
	status        int
}

func call(input string, args ...string) outcome { return callAs("symbolize", input, args...) }

func callAs(program, input string, args ...string) outcome {
	var out, messages strings.Builder
	status := run(&console{in: strings.NewReader(input), out: &out, messages: &messages, role: roleOf(program)}, args)
	return outcome{out: out.String(), messages: messages.String(), status: status}
}

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func write(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

// llvmAtStart is llvm-symbolizer's answer for address 0x1000 of shop.
func llvmAtStart(t *testing.T) string {
	_, answers, _ := strings.Cut(read(t, "testdata/answers.txt"), "\n")
	first, _, _ := strings.Cut(answers, "\n\n")
	return first + "\n\n"
}

// withoutUnknowns blanks what a Frame cannot hold: the file in which a function
// is declared, and the start of an inlined call.
func withoutUnknowns(llvm string) string {
	for _, edit := range [][2]string{
		{`("StartFileName": ?)"[^"]*"`, `$1""`},
		{`("StartAddress": ?)"[^"]*"([^}]*\},\s*\{)`, `$1""$2`},
		{`  Function start filename: .*\n`, ``},
		{`  Function start address: .*\n(  Line: .*\n  Column: .*\n[^\n])`, `$1`},
	} {
		llvm = regexp.MustCompile(edit[0]).ReplaceAllString(llvm, edit[1])
	}
	return llvm
}

func TestOutputMatchesLLVM(t *testing.T) {
	t.Chdir("testdata")
	cases := strings.Split("\n"+read(t, "answers.txt"), "\n$ ")[1:]
	if len(cases) == 0 {
		t.Fatal("no answers to compare with")
	}
	cases[len(cases)-1] = strings.TrimSuffix(cases[len(cases)-1], "\n")
	for _, text := range cases {
		flags, llvm, _ := strings.Cut(text, "\n")
		want := outcome{out: withoutUnknowns(llvm + "\n")}
		if got := call(read(t, "requests.txt"), strings.Fields(flags)...); got != want {
			t.Errorf("%s: status %d, messages %q, output:\n%s\nwant:\n%s", flags, got.status, got.messages, got.out, want.out)
		}
	}
}

func TestRequestsNameTheirFiles(t *testing.T) {
	spaced := write(t, "a shop", read(t, shop))
	input := fmt.Sprintf("%s 0x1000\nCODE \"%s\" 0x1000\n'%[2]s'\t4096 ignored\n", shop, spaced)
	if got, want := call(input), (outcome{out: strings.Repeat(llvmAtStart(t), 3)}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestMoreFilesThanStayOpen(t *testing.T) {
	var input strings.Builder
	for i := range 2 * (maxOpenModules + 5) {
		fmt.Fprintf(&input, "%s%s 0x1000\n", strings.Repeat("./", i%(maxOpenModules+5)), shop)
	}
	if got := call(input.String()); got != (outcome{out: strings.Repeat(llvmAtStart(t), 2*(maxOpenModules+5))}) {
		t.Errorf("status %d: %s", got.status, got.messages)
	}
}

func TestBadLinesKeepAnswersInStep(t *testing.T) {
	for _, line := range []string{
		"main", "4a10", "-1", "0x", "0x10000000000000000", "CODE", `"unclosed 0x1000`, `"missing" 0x1000`,
		"\x00\x1b[2J\xff", strings.Repeat("9", 2<<20),
	} {
		input := "0x1000\n" + line + "\n0x1000\n"
		got := call(input, "--obj", shop)
		if want := llvmAtStart(t) + "??\n??:0:0\n\n" + llvmAtStart(t); got.out != want {
			t.Errorf("%.30q: got\n%s", line, got.out)
		}
		checkFailure(t, got, exitBadInput, map[bool]string{true: "missing", false: "line 2"}[strings.Contains(line, "missing")])

		answers := slices.Collect(strings.Lines(call(input, "--obj", shop, "--output-style=JSON").out))
		if len(answers) != 3 || !json.Valid([]byte(answers[1])) || !strings.Contains(answers[1], `"Error"`) {
			t.Errorf("%.30q: got JSON %q", line, answers)
		}
	}
}

func checkFailure(t *testing.T, got outcome, status int, mention string) {
	t.Helper()
	if got.status != status || strings.Count(got.messages, "\n") != 1 || !strings.Contains(got.messages, mention) {
		t.Errorf("got status %d and %q; want status %d and one line with %q", got.status, got.messages, status, mention)
	}
}

func TestMessagesAreLimited(t *testing.T) {
	checkFailure(t, call(strings.Repeat("missing 0x10\n", 100)), exitBadInput, "missing")
	if got := call(strings.Repeat("junk\n", 1000)); strings.Count(got.messages, "\n") != maxReports+1 {
		t.Errorf("got messages:\n%s", got.messages)
	}
}

func TestBadFiles(t *testing.T) {
	for _, path := range []string{
		"missing", t.TempDir(), write(t, "empty", ""), "testdata/shop.cc", write(t, "cut", read(t, shop)[:40]),
	} {
		got := call("", "--obj", path, "0x1000")
		if checkFailure(t, got, exitBadInput, path); got.out != "" {
			t.Errorf("%s: printed %q", path, got.out)
		}
	}
	checkFailure(t, call("", "--obj", "two\nlines"), exitBadInput, `two\x0alines`)
}

func TestBadUsage(t *testing.T) {
	for _, arg := range []string{"--bogus", "-Cz", "--obj", "--output-style=XML", "--adjust-vma=x", "--no-inlines=x", "--functions=long"} {
		name, _, _ := strings.Cut(arg, "=")
		checkFailure(t, call("", arg), exitBadUsage, name)
	}
}

func TestSpellingsOfFlags(t *testing.T) {
	for _, args := range []string{
		"-obj F 0x1000", "--e=F 0x1000", "-eF 0x1000", "-Ce=F 0x1000", "-e F -f 0x1000", "-e F --functions linkage 0x1000",
		"-e F --output-style llvm -- 0x1000", "--no-inlines -i --no-demangle -C -e F 0x1000",
	} {
		if got := call("", strings.Fields(strings.Replace(args, "F", shop, 1))...); got != (outcome{out: llvmAtStart(t)}) {
			t.Errorf("%s: got %+v", args, got)
		}
	}
}

func TestHelpAndVersion(t *testing.T) {
	for flag, want := range map[string]string{"--help": "--obj, -e, --exe FILE", "--version": "symkit"} {
		if got := call("", flag); got.status != exitOK || !strings.Contains(got.out, want) {
			t.Errorf("%s: got %+v", flag, got)
		}
	}
}

func TestTextAsPeopleSaveIt(t *testing.T) {
	const windows = "\uFEFF0x1000\r\n\r\n \t0X1000\u00a0\r\n  \r\n"
	var wide []byte
	for _, unit := range utf16.Encode([]rune(windows)) {
		wide = binary.LittleEndian.AppendUint16(wide, unit)
	}
	for _, input := range []string{windows, string(wide), "\n0x1000\r0x1000"} {
		if got := call(input, "--obj", shop); got != (outcome{out: strings.Repeat(llvmAtStart(t), 2)}) {
			t.Errorf("%q: got %+v", input, got)
		}
	}
}

// A command that waited for more input before it answered would hang here.
func TestAnswersBeforeItWaits(t *testing.T) {
	in, requests := io.Pipe()
	answers, out := io.Pipe()
	status := make(chan int)
	go func() { status <- run(&console{in: in, out: out, messages: io.Discard}, []string{"--obj", shop}) }()
	want, reader := llvmAtStart(t), bufio.NewReader(answers)
	for _, chunk := range []string{"0x1000\n", "0x1000\n\n", "0x1000\r\n0x1", "000\n"} {
		io.WriteString(requests, chunk)
		got := make([]byte, len(want))
		if io.ReadFull(reader, got); string(got) != want {
			t.Errorf("after %q: got %q", chunk, got)
		}
	}
	requests.Close()
	if got := <-status; got != exitOK {
		t.Errorf("status %d", got)
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("disk full") }

func TestFailedOutputIsAnError(t *testing.T) {
	for _, args := range [][]string{{"-e", shop}, {"-e", shop, "0x1000"}} {
		var messages strings.Builder
		status := run(&console{in: strings.NewReader("0x1000\n"), out: fullDisk{}, messages: &messages}, args)
		checkFailure(t, outcome{messages: messages.String(), status: status}, exitBadInput, "disk full")
	}
}

func FuzzRequests(f *testing.F) {
	for _, line := range []string{"0x1000", "DATA 8196", "FRAME 1 x", "CODE\t\x7f\xff"} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		// Quotes would have the fuzzer open files of its choosing.
		line = strings.NewReplacer("\n", "", "\r", "", `"`, "", "'", "").Replace(line)
		out := call("0x10\n"+line+" x\n", "--obj", shop, "--output-style=JSON").out
		if answers := slices.Collect(strings.Lines(out)); len(answers) != 2 || !json.Valid([]byte(answers[1])) {
			t.Errorf("%q gave %q", line, answers)
		}
	})
}
