package main

import (
	"bytes"
	"crypto/sha256"
	"debug/macho"
	"debug/pe"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/symkit/symkit/internal/dev/fixture"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func buildIDOf(t *testing.T, name string) string {
	note, err := fixture.ELF(t, name).Section(".note.gnu.build-id").Data()
	must(t, err)
	return fmt.Sprintf("%x", note[16:])
}

// fileUnder puts a fixture into the debug folder dir, under a build ID.
func fileUnder(t *testing.T, dir, id, name string) (folder string) {
	path := filepath.Join(dir, ".build-id", id[:2], id[2:]+".debug")
	must(t, os.MkdirAll(filepath.Dir(path), 0o777))
	must(t, os.WriteFile(path, fixture.Read(t, name), 0o666))
	return dir
}

// thinMachO returns the UUID of one architecture's library, and an address in it.
func thinMachO(t *testing.T, arch string) (uuid string, frameless uint64) {
	file, err := macho.NewFile(bytes.NewReader(fixture.Read(t, "macho/"+arch)))
	must(t, err)
	const uuidCommand = 0x1b
	load := slices.IndexFunc(file.Loads, func(l macho.Load) bool { return l.Raw()[0] == uuidCommand })
	symbol := slices.IndexFunc(file.Symtab.Syms, func(s macho.Symbol) bool { return s.Name == "_frameless" })
	return fmt.Sprintf("%x", file.Loads[load].Raw()[8:]), file.Symtab.Syms[symbol].Value
}

func leafIn(t *testing.T, name string) string {
	return fmt.Sprintf("%#x", fixture.Mark(t, name, "leaf"))
}

var brief = []string{"--output-style=GNU", "--pretty-print", "--basenames"}

// expectLeaf checks the answer for the address from leafIn against the program's source.
func expectLeaf(t *testing.T, input string, args ...string) {
	t.Helper()
	var frames []string
	for _, f := range [][2]string{{"leaf", "leaf"}, {"middle", "middle-calls"}, {"outer", "outer-calls"}} {
		file, line := fixture.Line(t, f[1])
		frames = append(frames, fmt.Sprintf("%s at %s:%d\n", f[0], filepath.Base(file), line))
	}
	want := outcome{out: strings.Join(frames, " (inlined by) ")}
	if got := call(input, append(args, brief...)...); got != want {
		t.Errorf("%q %v: got %+v, want %q", input, args, got, want.out)
	}
}

// In aarch64.elf a link-time address is neither a file offset nor a relative one.
func TestByBuildID(t *testing.T) {
	id, leaf := buildIDOf(t, "aarch64.elf"), leafIn(t, "aarch64.elf")
	dir := "--debug-file-directory=" + fileUnder(t, t.TempDir(), id, "aarch64.elf")
	expectLeaf(t, "", dir, "--build-id", id, leaf)
	expectLeaf(t, leaf, dir, "--build-id", id, "--no-search")
	path := fixture.Path(t, "aarch64.elf")
	for _, module := range []string{"BUILDID:" + id, "CODE BUILDID: " + strings.ToUpper(id), `FILE:"` + path + `"`, `CODE FILE: "` + path + `"`} {
		expectLeaf(t, module+" "+leaf, dir)
	}
	orders := fixture.Symbol(t, "aarch64.elf", "orders")
	want := fmt.Sprintf(`{"Address":"%#x","Data":{"Name":"orders","Size":"%#x","Start":"%#[1]x"},"ModuleName":"%[3]s"}`+"\n", orders.Value, orders.Size, strings.ToUpper(id))
	if got := call(fmt.Sprint("DATA BUILDID:", id, " ", orders.Value), dir, "--output-style=JSON"); got != (outcome{out: want}) {
		t.Errorf("got %+v, want %s", got, want)
	}
}

func TestBadBuildIDs(t *testing.T) {
	dir := "--debug-file-directory=" + fileUnder(t, t.TempDir(), "abcd", "gcc5.elf")
	for request, mention := range map[string]string{
		"BUILDID:abcd 1": "another build", "BUILDID:abc 1": "build ID 0abc", "BUILDID:../x 1": "not a build ID", "BUILDID:abcd": "want a file",
	} {
		got := call(request, dir)
		checkFailure(t, got, exitBadInput, mention)
		if got.out != "??\n??:0:0\n\n" {
			t.Errorf("%s: printed %q", request, got.out)
		}
	}
	checkFailure(t, call("", dir, "--build-id=1234", "1"), exitBadInput, "build ID 1234")
	checkFailure(t, call("", "--build-id=xy"), exitBadUsage, "not a build ID")
	checkFailure(t, call("", "--build-id=abcd", "--obj", shop), exitBadUsage, "only one")
	checkFailure(t, call("FILE:"+shop+" 0x1000", "--obj", shop), exitBadInput, "line 1")
}

func TestBuildIDThroughDebuginfod(t *testing.T) {
	id, leaf := buildIDOf(t, "gcc5.elf"), leafIn(t, "gcc5.elf")
	mux := http.NewServeMux()
	mux.HandleFunc("/buildid/"+id+"/debuginfo", func(w http.ResponseWriter, _ *http.Request) { w.Write(fixture.Read(t, "gcc5.debug")) })
	server := httptest.NewServer(mux)
	defer server.Close()
	t.Setenv("DEBUGINFOD_URLS", server.URL)
	t.Setenv("DEBUGINFOD_CACHE_PATH", t.TempDir())
	checkFailure(t, call("", "--build-id", id, leaf), exitBadInput, id)
	expectLeaf(t, "", "--debuginfod", "--build-id", id, leaf)
	expectLeaf(t, "BUILDID:"+id+" "+leaf, "--debuginfod")
	expectLeaf(t, leaf, "--debuginfod", "--obj", fixture.Path(t, "stripped.elf"))
}

func TestUUIDChoosesTheSlice(t *testing.T) {
	for _, arch := range []string{"arm64", "x86_64"} {
		uuid, addr := thinMachO(t, arch)
		dir := fileUnder(t, t.TempDir(), uuid, "macho/universal.dwarf")
		got := call("", append(brief, "--debug-file-directory", dir, "--build-id", uuid, fmt.Sprint(addr))...)
		if !strings.HasPrefix(got.out, "frameless at portable.c:") || got.status != exitOK {
			t.Errorf("%s: got %+v", arch, got)
		}
	}
}

func TestPackageInsideTheProgram(t *testing.T) {
	const name = "rare/embedded-package.elf"
	expectLeaf(t, leafIn(t, name), "--no-search", "--obj", fixture.Path(t, name))
}

func TestWasmTakesCodeOffsets(t *testing.T) {
	// These are llvm-symbolizer's answers.
	want := outcome{out: "demo::middle(int) at trap.cpp:16\ndemo::middle(int) at trap.cpp:15\n"}
	module := fixture.Path(t, "wasm/dwarf4.wasm")
	for _, path := range []string{module, indexOf(t, module)} {
		if got := call("0x3\n0x8\n", append(brief, "--obj", path)...); got != want {
			t.Errorf("%s: got %+v", path, got)
		}
	}
	if got := call("", "info", module); !strings.Contains(got.out, "Format:      wasm\n") || strings.Contains(got.out, "none has lines") {
		t.Errorf("got %+v", got)
	}
}

func TestGSYMCanBeIndexed(t *testing.T) {
	index := indexOf(t, fixture.Path(t, "llvm-gcc5.gsym"))
	expectLeaf(t, leafIn(t, "gcc5.elf"), "--obj", index)
	checkFailure(t, call("", "index", "-o", index, index), exitBadInput, "is an input")
}

// symFile returns the path of what dump_syms wrote for gcc5.elf, in a Breakpad store.
func symFile(t *testing.T) string {
	paths, _ := filepath.Glob(fixture.Path(t, "breakpad/gcc5.elf/*/gcc5.elf.sym"))
	if len(paths) != 1 {
		t.Fatalf("found %v", paths)
	}
	return paths[0]
}

func TestBreakpad(t *testing.T) {
	sym, leaf, stripped := symFile(t), leafIn(t, "gcc5.elf"), fixture.Path(t, "stripped.elf")
	expectLeaf(t, leaf, "--obj", sym)
	expectLeaf(t, leaf, "--obj", sym, "--relative-address")
	expectLeaf(t, leaf, "--obj", indexOf(t, sym))
	dir := fixture.Path(t, "breakpad")
	expectLeaf(t, leaf, "--debug-file-directory", dir, "--obj", stripped)
	expectLeaf(t, leaf, "--debug-file-directory", dir, "--build-id", buildIDOf(t, "gcc5.elf"))
	expectLeaf(t, leaf, "--root", filepath.Dir(dir), "--debug-file-directory", "/"+filepath.Base(dir), "--obj", stripped)
	if got := call("", "info", sym); !strings.Contains(got.out, "Format:      Breakpad\n") || strings.Contains(got.out, "none has lines") {
		t.Errorf("got %+v", got)
	}
}

func TestBreakpadByBuildIDGuessesNoBase(t *testing.T) {
	args := []string{"--debug-file-directory", fixture.Path(t, "breakpad"), "--build-id", buildIDOf(t, "gcc5.elf")}
	if got := call("0x401000", args...); !strings.Contains(got.messages, "--relative-address") {
		t.Errorf("got %+v", got)
	}
	if got := call("0x401000", append(args, "--relative-address")...); got.messages != "" {
		t.Errorf("got %+v", got)
	}
}

func TestNoSearch(t *testing.T) {
	leaf, linked := leafIn(t, "gcc5.elf"), fixture.Path(t, "linked.elf")
	expectLeaf(t, leaf, "--obj", linked)
	if got := call(leaf, "--obj", linked, "--no-search"); got != (outcome{out: "??\n??:0:0\n\n"}) {
		t.Errorf("got %+v", got)
	}
	if got := call("", "info", "--no-search", linked); got.status != exitOK || strings.Contains(got.out, "Looked for") {
		t.Errorf("got %+v", got)
	}
}

func TestSearchFlagsReachProfiles(t *testing.T) {
	offset := fixture.Mark(t, "gcc5.elf", "leaf") // which is its address too
	mapping := &profile.Mapping{ID: 1, Start: 1 << 20, Limit: 2 << 20, File: fixture.Path(t, "stripped.elf"), BuildID: buildIDOf(t, "gcc5.elf")}
	p := &profile.Profile{Mapping: []*profile.Mapping{mapping}, Location: []*profile.Location{{ID: 1, Mapping: mapping, Address: mapping.Start + offset}}}
	var data strings.Builder
	must(t, p.Write(&data))
	for flag, frames := range map[string]int{"--no-search=false": 3, "--no-search": 0} {
		path := write(t, "profile", data.String())
		got := call("", "pprof", flag, "--debug-file-directory", fixture.Path(t, "breakpad"), "-o", path, path)
		filled, err := profile.ParseData([]byte(read(t, path)))
		must(t, err)
		if lines := filled.Location[0].Line; len(lines) != frames || got.status != exitOK {
			t.Errorf("%s: got %v and %+v", flag, lines, got)
		}
	}
}

func TestCopiesOfABuildAnswerForThemselves(t *testing.T) {
	leaf := leafIn(t, "gcc5.elf")
	input := fmt.Sprintf("\"%s\" %s\n\"%s\" %[2]s\n", fixture.Path(t, "gcc5.elf"), leaf, fixture.Path(t, "stripped.elf"))
	if got := call(input, brief...); !strings.HasPrefix(got.out, "leaf at") || !strings.HasSuffix(got.out, "\n?? at ??:0\n") {
		t.Errorf("got %+v", got)
	}
}

func TestRelativeAddresses(t *testing.T) {
	path := fixture.Path(t, "pe/clang-x86_64.dll")
	file, err := pe.Open(path)
	must(t, err)
	defer file.Close()
	relative := func(name string) uint64 {
		symbol := file.Symbols[slices.IndexFunc(file.Symbols, func(s *pe.Symbol) bool { return s.Name == name })]
		return uint64(file.Sections[symbol.SectionNumber-1].VirtualAddress + symbol.Value)
	}
	base := file.OptionalHeader.(*pe.OptionalHeader64).ImageBase
	got := call(fmt.Sprintln(relative("frameless"), "\nDATA", relative("counter")), append(brief, "--relative-address", "--obj", path)...)
	if want := fmt.Sprintf(`^frameless at portable.c:\d+\ncounter\n%d `, base+relative("counter")); !regexp.MustCompile(want).MatchString(got.out) {
		t.Errorf("got %+v, want %s", got, want)
	}
	expectLeaf(t, leafIn(t, "aarch64.elf"), "--relative-address", "--obj", fixture.Path(t, "aarch64.elf"))
	checkFailure(t, call("0x1000", "--relative-address", "--obj", indexOf(t, path)), exitBadInput, "layout")
}

func identities(t *testing.T, path string) (records []map[string]any) {
	t.Helper()
	got := call("", "info", "--json", path)
	if err := json.Unmarshal([]byte(got.out), &records); err != nil || got.status != exitOK {
		t.Fatalf("got %+v: %v", got, err)
	}
	return records
}

func TestInfoGivesTheIDs(t *testing.T) {
	path, id, data := fixture.Path(t, "gcc5.elf"), buildIDOf(t, "gcc5.elf"), fixture.Read(t, "gcc5.elf")
	debugID := filepath.Base(filepath.Dir(symFile(t)))
	hash := sha256.Sum256(binary.BigEndian.AppendUint64(slices.Concat(data[:4096], data[len(data)-4096:]), uint64(len(data))))
	record := identities(t, path)[0]
	for key, want := range map[string]string{
		"format": "ELF", "arch": "x86_64", "build_id": id, "go_build_id": "", "debug_id": debugID, "code_id": id, "file_hash": fmt.Sprintf("%x", hash[:16]),
	} {
		if record[key] != want {
			t.Errorf("%s: got %v, want %s", key, record[key], want)
		}
	}
	if source := record["sources"].([]any)[0].(map[string]any); source["name"] != "dwarf" || source["path"] != path {
		t.Errorf("got the source %v", source)
	}
	if got := call("", "info", path); !strings.Contains(got.out, "Debug ID:    "+debugID+"\nCode ID:     "+id+"\n") {
		t.Errorf("got %+v", got)
	}
	if index := identities(t, indexOf(t, path))[0]; index["format"] != "GSYM" || index["build_id"] != id || index["debug_id"] != "" {
		t.Errorf("got %v", index)
	}
	checkFailure(t, call("", "info", "--json", path, "1"), exitBadUsage, "--json")
	checkFailure(t, call("", "info", "--json", "testdata/shop.cc"), exitBadInput, "shop.cc")
}

func TestInfoListsEachSlice(t *testing.T) {
	records := identities(t, fixture.Path(t, "macho/universal.dwarf"))
	for _, arch := range []string{"arm64", "x86_64"} {
		uuid, _ := thinMachO(t, arch)
		isSlice := func(r map[string]any) bool {
			return r["arch"] == arch && r["build_id"] == uuid && len(r["sources"].([]any)) > 0
		}
		if len(records) != 2 || !slices.ContainsFunc(records, isSlice) {
			t.Errorf("%s is not among %v", arch, records)
		}
	}
}
