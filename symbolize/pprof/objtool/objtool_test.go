package objtool_test

import (
	"debug/elf"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/pprof/driver"
	"github.com/google/pprof/profile"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/pprof/objtool"
)

// The driver keeps its flags in globals, so each run needs its own process.
func TestMain(m *testing.M) {
	if os.Getenv("BE_PPROF") == "" {
		os.Exit(m.Run())
	}
	if err := driver.PProf(&driver.Options{Obj: objtool.New()}); err != nil {
		log.Fatal(err)
	}
}

// drive runs pprof on one sample at the mark "leaf" of a program linked by
// lld. It has no PATH, so no other tool can answer.
func drive(t *testing.T, buildID string, args ...string) string {
	const name, bias, page = "clang5.elf", 0x7f0000000000, 0xfff
	m := &profile.Mapping{ID: 1, File: fixture.Path(t, name), BuildID: buildID}
	for _, s := range fixture.ELF(t, name).Progs {
		if s.Type == elf.PT_LOAD && s.Flags&elf.PF_X != 0 {
			m.Start, m.Limit, m.Offset = bias+s.Vaddr&^page, bias+s.Vaddr+s.Memsz, s.Off&^page
		}
	}
	stack := []*profile.Location{{ID: 1, Mapping: m, Address: bias + fixture.Mark(t, name, "leaf")}}
	p := &profile.Profile{
		SampleType: []*profile.ValueType{{Type: "samples", Unit: "count"}},
		Sample:     []*profile.Sample{{Location: stack, Value: []int64{1}}}, Location: stack, Mapping: []*profile.Mapping{m},
	}
	dir := t.TempDir()
	file, err := os.Create(filepath.Join(dir, "in.pprof"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if err := p.Write(file); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(os.Args[0], append(args, "-symbolize=local", file.Name())...)
	cmd.Env = append(os.Environ(), "BE_PPROF=1", "PATH=", "PPROF_TOOLS=", "PPROF_TMPDIR="+dir, "PPROF_BINARY_PATH="+dir)
	out, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Sprintf("%s%v", out, err)
	}
	return string(out)
}

func TestDriverGetsLinesAndInlining(t *testing.T) {
	note, err := fixture.ELF(t, "clang5.elf").Section(".note.gnu.build-id").Data()
	if err != nil {
		t.Fatal(err)
	}
	var want string
	for _, frame := range [][3]string{{"leaf", "leaf", ` \(inline\)`}, {"middle", "middle-calls", ` \(inline\)`}, {"outer", "outer-calls"}} {
		file, line := fixture.Line(t, frame[1])
		want += fmt.Sprintf(`.* %s \S*%s:%d(:\d+)?%s\n`, frame[0], filepath.Base(file), line, frame[2])
	}
	if out := drive(t, fmt.Sprintf("%x", note[16:]), "-traces", "-lines"); !regexp.MustCompile(want).MatchString(out) {
		t.Errorf("want a match for %s in:\n%s", want, out)
	}
}

func TestDriverRefusesAnotherBuild(t *testing.T) {
	if out := drive(t, "abcd", "-traces"); !strings.Contains(out, "build ID mismatch") || strings.Contains(out, "outer") {
		t.Errorf("got:\n%s", out)
	}
}

func TestDriverListsSourceWithoutADisassembler(t *testing.T) {
	out := drive(t, "", "-list=leaf", "-source_path="+fixture.Path(t, "src"), "-trim_path=/src")
	if !regexp.MustCompile(`1 +1 +\d+:\s+MARK\(leaf\)`).MatchString(out) {
		t.Errorf("got:\n%s", out)
	}
}

// The fixture is so small that the driver's margins leave the mapping at both ends.
func TestDriverWritesSourceAsAPage(t *testing.T) {
	page := filepath.Join(t.TempDir(), "list.html")
	for function, mark := range map[string]string{"leaf": "leaf", "outer": "outer-calls"} {
		out := drive(t, "", "-weblist=^"+function+"$", "-output="+page, "-source_path="+fixture.Path(t, "src"), "-trim_path=/src")
		html, err := os.ReadFile(page)
		_, line := fixture.Line(t, mark)
		want := fmt.Sprintf(`> *%d</span> *<span class=\w+> +[1.] +1 +.*\w`, line)
		if err != nil || strings.Contains(out, "Failed") || !regexp.MustCompile(want).Match(html) {
			t.Errorf("got %v and %s; want a match for %s in:\n%s", err, out, want, html)
		}
	}
}

func ExampleNew() {
	// A pprof of your own is driver.PProf(&driver.Options{Obj: objtool.New()}).
	// The driver then does this for each mapping.
	file, err := objtool.New().Open("../../cmd/symbolize/testdata/shop.elf", 0, 0, 0, "")
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	frames, err := file.SourceLine(0x1021)
	fmt.Println(frames[0].Func, frames[0].Line, err)
	// Output: _start 21 <nil>
}
