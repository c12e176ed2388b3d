package main

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/symkit/symkit/internal/dev/fixture"
)

// foldedWeight adds up the lines of out that match pattern.
func foldedWeight(t *testing.T, out, pattern string) (sum int) {
	t.Helper()
	var stacks []string
	wanted := regexp.MustCompile(pattern)
	for line := range strings.Lines(out) {
		i := strings.LastIndexByte(line, ' ')
		n, err := strconv.Atoi(strings.TrimSpace(line[i+1:]))
		if err != nil {
			t.Fatal(err)
		}
		if stacks = append(stacks, line[:i]); wanted.MatchString(line[:i]) {
			sum += n
		}
	}
	if !slices.IsSorted(stacks) {
		t.Error("the stacks are not sorted")
	}
	return sum
}

func TestFoldTicks(t *testing.T) {
	log := "shared-library,C:\\\\libc.so.6,0x9000,0xa000,0\n" +
		"code-creation,JS,13,1,0x1000,16,main a.js:3:1,0x90,*\n" +
		"code-creation,JS,13,1,0x2000,16,x;\n\x1b[2J\u2028 b\\x3b.js:7:1,0xa0,*\n" +
		"tick,0x2000,2,0,0x0,0,0x1004\n" +
		"code-move,0x2000,0x3000\n" +
		"tick,0x3000,3,0,0x0,0,0x1008\n" +
		"tick,0x2000,4,0,0x0,0\n" +
		"tick,0x9000,5,0,0x0,1,0x1004\n"
	want := "[unknown] 1\n" +
		"main a.js:3;[libc.so.6];[garbage collector] 1\n" +
		`main a.js:3;x\x3b\x0a\x1b[2J\xe2\x80\xa8 b\x3b.js:7 2` + "\n"
	if got := call("", "fold", write(t, "log", log)); got != (outcome{out: want}) {
		t.Errorf("got %+v", got)
	}
	got := call("", "fold", write(t, "log", log+"tick,oops\n"))
	if got.out != want || got.status != exitBadInput || !strings.Contains(got.messages, "line 10") {
		t.Errorf("with a bad line: %+v", got)
	}

	long := "code-creation,RegExp,3,1,0x1000,16," + strings.Repeat("a", 5000) + "\ntick,0x1000,2,0,0x0,0\n"
	if got := call("", "fold", write(t, "log", long)); got.out != ("RegExp: " + strings.Repeat("a", 5000))[:1024]+"... 1\n" {
		t.Errorf("a long name: %+v", got)
	}
}

func TestFoldNativeTicks(t *testing.T) {
	const base = 0x7f00_0000_0000
	library := fixture.ELF(t, "gcc5.elf")
	text := library.Section(".text")
	outer := base + fixture.Symbol(t, "gcc5.elf", "outer").Value - text.Addr + text.Offset
	end := (base + text.Offset + text.Size + 0xfff) &^ 0xfff
	root := t.TempDir()
	if err := os.WriteFile(filepath.Join(root, "libchain.so"), fixture.Read(t, "gcc5.elf"), 0o644); err != nil {
		t.Fatal(err)
	}
	logOf := func(path string, end uint64) string {
		return write(t, "log", fmt.Sprintf("shared-library,%s,%#x,%#x,0\n", path, uint64(base), end)+
			"code-creation,JS,12,1,0x1000,16,main a.js:3:1,0x90,o+\n"+
			"code-creation,JS,13,1,0x2000,16,callback a.js:7:1,0xa0,*'\n"+
			fmt.Sprintf("tick,%#x,2,0,0x0,0,0x1004\ntick,0x2000,3,0,0x0,0,%#[1]x,0x1004\n", outer+1)+
			fmt.Sprintf("tick,%#x,4,0,0x0,0\n", uint64(base)))
	}
	const named = "[libchain.so] 1\nmain a.js:3;outer 1\nmain a.js:3;outer;callback a.js:7 1\n"
	if got := call("", "fold", "--root", root, logOf("/libchain.so", end)); got != (outcome{out: named}) {
		t.Errorf("got %+v", got)
	}
	cases := map[string][]string{
		"another size": {"--root", root, logOf("/libchain.so", end+0x7000)},
		"gone":         {"--root", root, logOf("/gone/libchain.so", end)},
	}
	if path.IsAbs(root) {
		old := logOf(root+"/libchain.so", end)
		if got := call("", "fold", old); got != (outcome{out: named}) {
			t.Errorf("without a root: got %+v", got)
		}
		if err := os.Chtimes(old, time.Time{}, time.Now().Add(-time.Hour)); err != nil {
			t.Fatal(err)
		}
		cases["newer than the log"] = []string{old}
	}
	for cause, args := range cases {
		got := call("", append([]string{"fold"}, args...)...)
		if got.out != strings.ReplaceAll(named, "outer", "[libchain.so]") || got.status != exitOK || strings.Count(got.messages, "\n") != 1 || !strings.Contains(got.messages, cause) {
			t.Errorf("%s: got %+v", cause, got)
		}
	}
}

func TestFoldRealLog(t *testing.T) {
	path := fixture.Path(t, "v8.log")
	out := call("", "fold", path).out
	if got, want := foldedWeight(t, out, ""), strings.Count(read(t, path), "\ntick,0x"); got != want {
		t.Errorf("%d ticks, want %d", got, want)
	}
	if foldedWeight(t, out, `;outer [^;]*:106;middle [^;]*:102;leaf /src/leaf.js:4$`) == 0 {
		t.Errorf("no inlined calls in %s", out)
	}
}

func TestFoldMono(t *testing.T) {
	path, report := fixture.Path(t, "mono/work.mlpd"), string(fixture.Read(t, "mono/work.report"))
	reported := func(pattern string) int {
		n, _ := strconv.Atoi(regexp.MustCompile(pattern).FindStringSubmatch(report)[1])
		return n
	}
	samples, bytes := call("", "fold", path), call("", "fold", "--allocations", path)
	if samples.messages+bytes.messages != "" {
		t.Error(samples.messages, bytes.messages)
	}
	for _, c := range []struct {
		out, pattern string
		want         int
	}{
		{samples.out, "", reported(`Unmanaged hits: *(\d+)`) + reported(`Managed hits: *(\d+)`)},
		{samples.out, `\[native\]$`, reported(`Unmanaged hits: *(\d+)`)},
		{bytes.out, "", reported(`Total memory allocated: (\d+)`)},
		{bytes.out, `Work:Main.*;Demo.Work:Keep.*;new Demo.Node$`, 200 * 32},
		{bytes.out, `Work:Second.*;Demo.Work:Waste.*;new Demo.Scrap$`, 300 * 24},
	} {
		if got := foldedWeight(t, c.out, c.pattern); got != c.want {
			t.Errorf("%q weighs %d, want %d", c.pattern, got, c.want)
		}
	}
	whole := read(t, path)
	if got := call("", "fold", write(t, "cut", whole[:len(whole)/2])); got.status != exitBadInput || !strings.Contains(got.messages, "cut short") {
		t.Errorf("a cut file: %d, %q", got.status, got.messages)
	}
}

func TestFoldMessages(t *testing.T) {
	noTicks := write(t, "log", "v8-version,11,3,244,8,0\n")
	for _, c := range []struct {
		args    []string
		message string
		status  int
	}{
		{nil, "needs one FILE", exitBadUsage},
		{[]string{"absent"}, "absent", exitBadInput},
		{[]string{shop}, "neither", exitBadInput},
		{[]string{"--allocations", noTicks}, "has no allocations", exitBadInput},
		{[]string{noTicks}, "node --prof", exitOK},
	} {
		if got := call("", append([]string{"fold"}, c.args...)...); got.out != "" || got.status != c.status || !strings.Contains(got.messages, c.message) {
			t.Errorf("%v: %+v", c.args, got)
		}
	}
}
