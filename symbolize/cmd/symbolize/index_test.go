package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/symkit/symkit/internal/dev/fixture"
)

func indexOf(t *testing.T, path string) string {
	t.Helper()
	out := filepath.Join(t.TempDir(), "out.gsym")
	if got := call("", "index", "-o", out, path); got != (outcome{}) {
		t.Fatalf("indexing %s: %+v", path, got)
	}
	return out
}

func TestIndexAnswersAsLLVMButForColumns(t *testing.T) {
	index := indexOf(t, shop)
	want := regexp.MustCompile(`:\d+\n`).ReplaceAllString(llvmAtStart(t), ":0\n")
	for _, got := range []outcome{call("", "--obj", index, "0x1000"), call(`"` + index + `" 0x1000`)} {
		if got != (outcome{out: want}) {
			t.Errorf("got %+v, want %q", got, want)
		}
	}
}

func TestInfoOfAnIndex(t *testing.T) {
	index := indexOf(t, fixture.Path(t, "linked.elf")) // through its debug file
	note, _ := fixture.ELF(t, "gcc5.elf").Section(".note.gnu.build-id").Data()
	_, line := fixture.Line(t, "leaf")
	got := call("", "info", index, fmt.Sprint(fixture.Mark(t, "gcc5.elf", "leaf")))
	for _, want := range []string{"GSYM, version 1\n", "Functions: ", "with lines\n", fmt.Sprintf("%x", note[16:]), "leaf at", fmt.Sprintf(":%d, from gsym", line)} {
		if got.status != exitOK || !strings.Contains(got.out, want) {
			t.Errorf("got %+v, want %q in it", got, want)
		}
	}
	whole := read(t, index)
	if got := call("", "info", write(t, "cut", whole[:len(whole)-20])); strings.Count(got.out, "damaged") != 1 || strings.Contains(got.out, "none has lines") {
		t.Errorf("a cut file gave %+v", got)
	}
}

func TestUnknownGSYMVersion(t *testing.T) {
	data := []byte(read(t, indexOf(t, shop)))
	data[4] = 77
	path := write(t, "later.gsym", string(data))
	for _, how := range []string{"--obj", "info"} {
		if got := call("", how, path, "0"); got.status != exitBadInput || !regexp.MustCompile(`later.gsym.*GSYM version.* 77`).MatchString(got.messages) {
			t.Errorf("%s: got %+v", how, got)
		}
	}
}

func TestIndexRefusals(t *testing.T) {
	out := write(t, "gcc5.debug", read(t, fixture.Path(t, "gcc5.debug")))
	in, before := filepath.Join(filepath.Dir(out), "linked.elf"), read(t, out)
	if err := os.WriteFile(in, fixture.Read(t, "linked.elf"), 0o666); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		want string
		args []string
	}{
		{"needs -o", []string{in}},
		{"needs -o", []string{"-o", out, in, in}},
		{"is an input", []string{"-o", out, out}},
		{"is an input", []string{"-o", out, in}},
		{"not a regular file", []string{"-o", filepath.Dir(out), in}},
		{"nothing to index", []string{"-o", out, fixture.Path(t, "stripped.elf")}},
		{"absent", []string{"-o", out, "absent"}},
	} {
		got := call("", append([]string{"index"}, c.args...)...)
		if got.status == exitOK || !strings.Contains(got.messages, c.want) || read(t, out) != before {
			t.Errorf("%v: got %+v, want %q", c.args, got, c.want)
		}
	}
}

func TestIndexWithoutLinesSaysSo(t *testing.T) {
	got := call("", "index", "-o", write(t, "out", ""), fixture.Path(t, "sizeless-exports.elf"))
	if got.status != exitOK || !strings.Contains(got.messages, "no lines") {
		t.Errorf("got %+v", got)
	}
}

func TestIndexIsKilledOrInterrupted(t *testing.T) {
	inputs := []string{shop, fixture.Path(t, "gcc5.elf")}
	if out := fixture.ChildTask(); out != "" {
		// Between two runs an interrupt would end the process, but only after the next had begun.
		signal.Notify(make(chan os.Signal, 1), os.Interrupt)
		fmt.Println("ready")
		for i := 0; call("", "index", "-o", out, inputs[i%2]).status == exitOK; i++ {
			if _, err := os.Stat(out + ".stop"); err == nil {
				break // the interrupt came too late to fail the command
			}
		}
		return
	}
	old, newer := read(t, indexOf(t, inputs[0])), read(t, indexOf(t, inputs[1]))
	random := rand.New(rand.NewPCG(5, 6))
	for round := range 30 {
		out, signal := write(t, "out", old), os.Kill
		if round%2 == 1 && runtime.GOOS != "windows" {
			signal = os.Interrupt
		}
		child := fixture.StartChild(t, out)
		time.Sleep(time.Duration(random.Int64N(int64(20 * time.Millisecond))))
		child.Process.Signal(signal)
		os.WriteFile(out+".stop", nil, 0o666)
		child.Wait()
		if got := read(t, out); got != old && got != newer {
			t.Fatalf("%v left %d bytes", signal, len(got))
		}
		if left, _ := filepath.Glob(out + "*.tmp"); signal == os.Interrupt && left != nil {
			t.Errorf("an interrupt left %v", left)
		}
	}
}
