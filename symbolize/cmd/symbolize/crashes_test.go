package main

import (
	"debug/elf"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/symkit/symkit/internal/dev/fixture"
)

// byBuildID returns a debug folder that has a file under an ID.
func byBuildID(t *testing.T, id, file string) string {
	dir := t.TempDir()
	path := filepath.Join(dir, ".build-id", id[:2], id[2:]+".debug")
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(read(t, file)), 0o666); err != nil {
		t.Fatal(err)
	}
	return dir
}

func chainID(t *testing.T) string {
	file := fixture.ELF(t, "gcc5.elf")
	note, err := file.Section(".note.gnu.build-id").Data()
	if err != nil {
		t.Fatal(err)
	}
	return hex.EncodeToString(note[16:])
}

func readMarkup(t *testing.T, path string) string {
	return strings.NewReplacer("CHAINID", chainID(t), `\e`, "\x1b", `\r`, "\r").Replace(read(t, path))
}

func TestFilterMarkup(t *testing.T) {
	program := fixture.Path(t, "gcc5.elf")
	text, dir := readMarkup(t, "testdata/markup.txt"), byBuildID(t, chainID(t), program)
	got := call(text, "--filter-markup", "--debug-file-directory", dir)
	if diff := cmp.Diff(readMarkup(t, "testdata/markup-answers.txt"), got.out); diff != "" || got.status != 0 {
		t.Errorf("status %d (-LLVM +ours):\n%s", got.status, diff)
	}
	if !strings.Contains(got.messages, "line 8: mmap element: it overlaps") || !strings.Contains(got.messages, "no symbols for liby.so (build ID abcd)") {
		t.Errorf("messages:\n%s", got.messages)
	}
	if got := call(text, "--filter-markup", "--obj", program, "--basenames", "--no-demangle"); !strings.Contains(got.out, " chain.c:") || !strings.Contains(got.out, "_ZN1a1bEi") {
		t.Errorf("with flags:\n%s", got.out)
	}
	if got := call("text", "--filter-markup"); got.out != "text\n" {
		t.Errorf("without a line end: %+v", got)
	}
}

func TestTraceOfNativeFrames(t *testing.T) {
	addr := fixture.Mark(t, "gcc5.elf", "helper")
	_, line := fixture.Line(t, "helper")
	named := fmt.Sprintf(" => helper at /src/other.c:%d", line)
	program := fixture.Path(t, "gcc5.elf")
	archive := fixture.Zip(t, map[string]string{"lib/x86_64/libx.so": "gcc5.elf"})
	apk := write(t, "shop.apk", string(archive))
	inAPK := fmt.Sprintf("/data/base.apk (offset %#x)", strings.Index(string(archive), elf.ELFMAG))
	for _, test := range []struct {
		module, message string
		flags           []string
		status          int
	}{
		{module: program},
		{module: "/gcc5.elf", flags: []string{"--root", filepath.Dir(program)}},
		{module: "/data/gcc5.elf", flags: []string{"--obj", program}},
		{module: inAPK, flags: []string{"--obj", apk}},
		{module: "/data/base.apk!libx.so", flags: []string{"--obj", apk}},
		{module: program, flags: []string{"--module", wasmPath(t, "dwarf4.wasm")}},
		{module: program, flags: []string{"--no-search"}, message: "no symbols for gcc5.elf, 1 frame: the report gives no ID to find it by: give --obj"},
		{module: "/absent/libc.so (BuildId: 8d3f0c)", message: "no symbols for libc.so (build ID 8d3f0c), 1 frame"},
		{module: program + " (BuildId: 8d3f0c)", message: "another build", status: 1},
	} {
		frame := fmt.Sprintf("#00 pc %08x  %s", addr, test.module)
		got := call(frame, append([]string{"trace"}, test.flags...)...)
		isNamed := strings.HasPrefix(got.out, frame+named) && got.messages == ""
		isTold := got.out == frame && strings.Contains(got.messages, test.message)
		if got.status != test.status || test.message == "" && !isNamed || test.message != "" && !isTold {
			t.Errorf("%s with %v: %+v", test.module, test.flags, got)
		}
	}
	frame := fmt.Sprintf("#00 pc %08x  %s", addr, program)
	mixed := call(nodeTrace+frame, "trace", "--module", wasmPath(t, "dwarf4.wasm"))
	expectTrace(t, mixed, wholeTrap(t)+regexp.QuoteMeta(frame+named))
	if got := call("text\n", "trace"); got.out != "text\n" || got.status != 0 || !strings.Contains(got.messages, "no native frame") {
		t.Errorf("without frames: %+v", got)
	}
}

func TestTraceTellsOfNamesWithoutLines(t *testing.T) {
	program := write(t, "app", strings.ReplaceAll(string(fixture.Read(t, "gcc5.elf")), ".debug_", ".other_"))
	frame := fmt.Sprintf("#00 pc %08x  %s\n", fixture.Mark(t, "gcc5.elf", "helper"), program)
	got := call(frame+frame, "trace")
	if got.status != 0 || !strings.Contains(got.out, " => helper\n") || !strings.Contains(got.messages, "names but no lines for app, 2 frames") {
		t.Errorf("got %+v", got)
	}
}
