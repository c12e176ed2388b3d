package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/dotnet"
	"github.com/symkit/symkit/symbolize/jit/nettrace"
)

// A printedFrame is a line of what App.cs prints.
type printedFrame struct{ request, name, position string }

func printedStacks(text string) (stacks [][]printedFrame) {
	for paragraph := range strings.SplitSeq(strings.TrimSpace(text), "\n\n") {
		var stack []printedFrame
		for line := range strings.SplitSeq(paragraph, "\n") {
			f := strings.Split(line, "\t")
			stack = append(stack, printedFrame{f[0], f[1], fmt.Sprintf("%s:%s:%s", cmp.Or(f[2], "??"), f[3], f[4])})
		}
		stacks = append(stacks, stack)
	}
	return stacks
}

func checkAssembly(t *testing.T, path, printed string) {
	t.Helper()
	var requests, want []string
	for _, stack := range printedStacks(printed) {
		for _, f := range stack {
			requests, want = append(requests, f.request), append(want, f.name+"\n"+f.position)
		}
	}
	result := call(strings.Join(requests, "\n"), "--obj", path)
	got := strings.Split(strings.TrimSpace(result.out), "\n\n")
	if result.status != 0 || len(got) != len(want) || len(want) < 30 {
		t.Fatalf("got %d answers to %d requests, and %q", len(got), len(want), result.messages)
	}
	for i := range got {
		if got[i] != want[i] {
			t.Fatalf("%s: got %q, want %q", requests[i], got[i], want[i])
		}
	}
	t.Logf("%d frames agree", len(got))
}

var typeArguments = regexp.MustCompile(`\[.*\]`)

// sampledStacks returns the callers of Probe in App.cs, with the trace's lines.
func sampledStacks(t *testing.T, path string) map[string]bool {
	t.Helper()
	trace, err := nettrace.Read(strings.NewReader(read(t, path)), nettrace.Lines(dotnet.FromPDBs(filepath.Dir(path))))
	if err != nil {
		t.Fatal(err)
	}
	stacks := map[string]bool{}
	for sample := range trace.Samples() {
		var stack string
		for _, f := range sample.Stack {
			if strings.HasPrefix(f.Function, "Shop.") {
				stack += fmt.Sprintf("%s %s:%d:%d;", typeArguments.ReplaceAllString(f.Function, ""), cmp.Or(f.File, "??"), f.Line, f.Column)
			}
		}
		if strings.HasPrefix(stack, "Shop.Program.Probe ") {
			stacks[stack[strings.Index(stack, ";")+1:]] = true
		}
	}
	if problems := trace.Problems(); len(problems) > 0 {
		t.Error(problems)
	}
	return stacks
}

// checkTrace wants the samples to have each stack that App.cs printed.
func checkTrace(t *testing.T, path, printed string) {
	t.Helper()
	sampled := sampledStacks(t, path)
	for _, frames := range printedStacks(printed) {
		var stack string
		for _, f := range frames {
			stack += f.name + " " + f.position + ";"
		}
		// In a Debug build, the call of a finally block has no IL offset. The runtime
		// makes that 0, and so blames the method's opening brace. We give no line.
		if f := frames[0]; f.name == "Shop.Program.Handlers" && strings.HasSuffix(f.request, "+0x0") && !sampled[stack] {
			stack = strings.Replace(stack, f.position, "??:0:0", 1)
		}
		if !sampled[stack] {
			t.Errorf("no sample has %s", stack)
		}
	}
	if t.Failed() {
		t.Log(sampled)
	}
}

func checkHotMethod(t *testing.T, path string) {
	t.Helper()
	got := call("", "fold", path)
	hottest, most := "", 0
	for line := range strings.Lines(got.out) {
		i := strings.LastIndexByte(line, ' ')
		count, _ := strconv.Atoi(strings.TrimSpace(line[i:]))
		if count > most && !strings.HasSuffix(line[:i], "[native]") {
			hottest, most = line[:i], count
		}
	}
	if hottest != "Shop.Program.Main;Shop.Program.Hot" || got.status != 0 {
		t.Errorf("the hottest stack is %q, with the messages %q", hottest, got.messages)
	}
}

func recordedTrace(t *testing.T) string {
	unpacked, err := gzip.NewReader(bytes.NewReader(fixture.Read(t, "dotnet/app.nettrace.gz")))
	if err != nil {
		t.Fatal(err)
	}
	data, err := io.ReadAll(unpacked)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestAssemblies(t *testing.T) {
	printed := string(fixture.Read(t, "dotnet/stacks.txt"))
	checkAssembly(t, fixture.Path(t, "dotnet/App.dll"), printed)
	checkAssembly(t, fixture.Path(t, "dotnet/embedded/App.dll"), printed)

	first := printedStacks(printed)[0][0]
	named, whole := first.name+"\n??:0:0\n\n", first.name+"\n"+first.position+"\n\n"
	const unknown = "??\n??:0:0\n\n"
	app, alone := fixture.Path(t, "dotnet/App.dll"), write(t, "App.dll", string(fixture.Read(t, "dotnet/App.dll")))
	cut := filepath.Dir(write(t, "App.pdb", string(fixture.Read(t, "dotnet/App.pdb")[:3000])))
	for _, c := range []struct {
		args []string
		want outcome
	}{
		{[]string{"--obj", alone, first.request}, outcome{named, `"App.pdb" was not found`, 0}},
		{[]string{"--obj", alone, "--debug-file-directory", filepath.Dir(app), first.request}, outcome{whole, "", 0}},
		{[]string{"--obj", alone, "--debug-file-directory", cut, first.request}, outcome{named, "App.pdb: damaged Portable PDB at offset 0xbb8", exitBadInput}},
		{[]string{"--obj", app, "--no-search", first.request}, outcome{named, "", 0}},
		{[]string{`"` + app + `" ` + first.request}, outcome{whole, "", 0}},
		{[]string{"--obj", app, "0x06009999+0"}, outcome{unknown, "", 0}},
		{[]string{"--obj", shop, first.request}, outcome{unknown, "not a .NET assembly", exitBadInput}},
	} {
		got := call("", c.args...)
		if got.out != c.want.out || got.status != c.want.status || !strings.Contains(got.messages, c.want.messages) || c.want.messages == "" && got.messages != "" {
			t.Errorf("%q: got %+v, want %+v", c.args, got, c.want)
		}
	}
}

func TestNettrace(t *testing.T) {
	data := recordedTrace(t)
	path := write(t, "app.nettrace", data)
	checkHotMethod(t, path)

	trace, err := nettrace.Read(strings.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	var start string
	for code := range trace.Map(trace.PIDs()[0]).All() {
		if code.Name == "Shop.Program.Größe" {
			start = fmt.Sprint(code.Start)
		}
	}
	// The method is one statement, so all its code has the line that the runtime printed.
	printed := string(fixture.Read(t, "dotnet/stacks.txt"))
	position := regexp.MustCompile(`Größe\t(.*)\t(.*)\t(.*)`).FindStringSubmatch(printed)[1:]
	symbols := filepath.Dir(fixture.Path(t, "dotnet/App.pdb"))
	if got := call("", "--jit", path, "--debug-file-directory", symbols, "-p", start); !strings.HasPrefix(got.out, "Shop.Program.Größe at "+strings.Join(position, ":")) || got.status != 0 {
		t.Errorf("got %+v, want %s", got, position)
	}
	checkFailure(t, call("", "--jit", path, "--jit-pid", "0", start), exitBadInput, "no code of process 0")

	// Without its rundown, the trace still has the code that was compiled.
	cut := write(t, "cut.nettrace", data[:len(data)/2])
	where := fmt.Sprintf("offset %#x: the file is cut short", len(data)/2)
	for want, args := range map[string][]string{"Shop.Program.Größe": {"--jit", cut, start}, "Main;Shop.Program.Hot ": {"fold", cut}} {
		if got := call("", args...); !strings.Contains(got.out, want) || !strings.Contains(got.messages, where) || got.status != exitBadInput {
			t.Errorf("%s: got the status %d and %q, want %s and %s", args[0], got.status, got.messages, want, where)
		}
	}
}

func TestLinesOfRecordedTrace(t *testing.T) {
	path := write(t, "app.nettrace", recordedTrace(t))
	if err := os.WriteFile(filepath.Join(filepath.Dir(path), "App.pdb"), fixture.Read(t, "dotnet/App.pdb"), 0o666); err != nil {
		t.Fatal(err)
	}
	checkTrace(t, path, string(fixture.Read(t, "dotnet/stacks.txt")))
}
