package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
)

func TestRolesMatchLLVM(t *testing.T) {
	t.Chdir("testdata")
	t.Setenv("PERF_BUILDID_DIR", "")
	cases := strings.Split("\n"+strings.TrimSuffix(read(t, "roles-answers.txt"), "\n"), "\n$ ")[1:]
	if len(cases) == 0 {
		t.Fatal("no answers to compare with")
	}
	for _, text := range cases {
		command, llvm, _ := strings.Cut(text, "\n")
		words := strings.Fields(command)
		got := callAs(words[0], read(t, "roles-requests.txt"), words[1:]...)
		if want := withoutUnknowns(llvm + "\n"); got.out != want || got.status != exitOK {
			t.Errorf("%s: status %d, output:\n%s\nwant:\n%s", command, got.status, got.out, want)
		}
	}
}

func TestNamesOfRoles(t *testing.T) {
	for name, want := range map[string]role{
		"symbolize": asItself, "/opt/addr2line/symbolize": asItself, "bin/llvm-symbolizer-19": asLLVMSymbolizer, "LLVM-Symbolizer.exe": asLLVMSymbolizer,
		"addr2line": asAddr2line, "llvm-addr2line": asAddr2line, "/bin/aarch64-linux-gnu-addr2line": asAddr2line,
	} {
		if got := roleOf(name); got != want {
			t.Errorf("%s: got %d, want %d", name, got, want)
		}
	}
}

func TestMissingModuleDoesNotFailLLVMsRun(t *testing.T) {
	input := "linux-vdso.so.1 0x10\n" + shop + " 0x1000\n"
	for program, status := range map[string]int{"symbolize": exitBadInput, "llvm-symbolizer": exitOK} {
		got := callAs(program, input, "--functions=linkage", "--inlining", "--demangle")
		checkFailure(t, got, status, "linux-vdso.so.1")
		if got.out != "??\n??:0:0\n\n"+llvmAtStart(t) {
			t.Errorf("%s: printed %q", program, got.out)
		}
		checkFailure(t, callAs(program, "", "--obj=missing", "1"), exitBadInput, "missing")
	}
}

// perf takes an address of only zeros for the end of an answer, and skips two more lines.
func TestPerfGetsItsMarker(t *testing.T) {
	t.Setenv("PERF_BUILDID_DIR", t.TempDir())
	object := fixture.Path(t, "x86_64.rel") // which has code at 0
	for flags, want := range map[string]string{"-aif": "0x0\n??\n??:0\n", "-if": "??\n??:0\n"} {
		if got := callAs("addr2line", ",\n", "-e", object, flags); got != (outcome{out: want}) {
			t.Errorf("%s: got %+v", flags, got)
		}
	}
}

func TestOptionsFromTheEnvironment(t *testing.T) {
	spaced := write(t, "a shop", read(t, shop))
	t.Setenv("LLVM_SYMBOLIZER_OPTS", `--no-inlines  --obj="`+spaced+`"`)
	t.Setenv("LLVM_ADDR2LINE_OPTS", "-s -e "+shop)
	for _, program := range []string{"symbolize", "llvm-symbolizer"} {
		if got := callAs(program, "0x1000", "--inlines"); got != (outcome{out: llvmAtStart(t)}) {
			t.Errorf("%s: got %+v", program, got)
		}
	}
	if got := callAs("addr2line", "1000"); got != (outcome{out: "shop.cc:9\n"}) {
		t.Errorf("got %+v", got)
	}
	if got := call("", "info", shop); got.status != exitOK {
		t.Errorf("a subcommand got %+v", got)
	}
	t.Setenv("LLVM_SYMBOLIZER_OPTS", "--bogus")
	checkFailure(t, call(""), exitBadUsage, "LLVM_SYMBOLIZER_OPTS: unknown flag --bogus")
}

func TestArgumentFiles(t *testing.T) {
	inner := write(t, "inner", "\uFEFF-e\r\n\r\n"+shop+"\r\n")
	outer := write(t, "outer", `"@`+inner+`" 0x1000`)
	if got := call("", "@"+outer, "0x1000"); got != (outcome{out: llvmAtStart(t) + llvmAtStart(t)}) {
		t.Errorf("got %+v", got)
	}
	t.Setenv("LLVM_SYMBOLIZER_OPTS", `"@`+inner+`"`)
	if got := call("0x1000"); got != (outcome{out: llvmAtStart(t)}) {
		t.Errorf("from the environment, got %+v", got)
	}
	checkFailure(t, call("", "@missing"), exitBadInput, `"@missing" is not`)

	t.Setenv("LLVM_SYMBOLIZER_OPTS", "")
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("loop", []byte("@./loop"), 0o666))
	for i := range 40 {
		must(t, os.WriteFile(strconv.Itoa(i), fmt.Appendf(nil, "@%d @%[1]d", i+1), 0o666))
	}
	for arg, mention := range map[string]string{"@loop": "includes itself", "@0": "more than 1000 files", "@.": "@.:"} {
		checkFailure(t, call("", arg), exitBadInput, mention)
	}
}

func TestSplitArguments(t *testing.T) {
	for _, c := range []struct {
		system, text string
		want         []string
	}{
		{"linux", " a\\ b\t'c \"d'\"e\" \"\"\n\\-f 'open", []string{"a b", `c "de`, "", "-f", "open"}},
		{"windows", `-e "C:\my app\a.exe" it's \"`, []string{"-e", `C:\my app\a.exe`, "it's", `"`}},
	} {
		if got := splitArguments(c.text, c.system); !slices.Equal(got, c.want) {
			t.Errorf("%q: got %q", c.text, got)
		}
	}
}

func FuzzSplitArguments(f *testing.F) {
	f.Add(`a "b`, `\'`)
	f.Fuzz(func(t *testing.T, a, b string) {
		quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace
		if got := splitArguments(`"`+quote(a)+`" "`+quote(b)+`"`, "linux"); !slices.Equal(got, []string{a, b}) {
			t.Errorf("got %q", got)
		}
		splitArguments(a, "windows")
	})
}

func TestArchitectureAfterTheFile(t *testing.T) {
	for arch, other := range map[string]string{"arm64": "x86_64", "x86_64": "arm64"} {
		_, addr := thinMachO(t, arch)
		thin, universal := fixture.Path(t, "macho/"+arch+".dwarf"), fixture.Path(t, "macho/universal.dwarf")
		want := call(fmt.Sprint(addr), "--obj", thin)
		if !strings.HasPrefix(want.out, "frameless\n") {
			t.Fatalf("%s: got %+v", arch, want)
		}
		for _, module := range []string{thin, thin + ":" + arch, thin + ":" + other, universal + ":" + arch} {
			inRequest := call(fmt.Sprintf(`CODE "%s" %d`, module, addr), "--default-arch", other)
			inFlag := call(fmt.Sprint(addr), "--obj", module, "--default-arch", other)
			if inRequest != want || inFlag != want {
				t.Errorf("%s: got %+v and %+v", module, inRequest, inFlag)
			}
		}
		checkFailure(t, call("", "--obj", universal+":ppc"), exitBadInput, "but not ppc")
	}
	copied := write(t, "copy", read(t, shop))
	checkFailure(t, call("", "index", "-o", copied, copied+":x86_64"), exitBadInput, "is an input")
	checkFailure(t, call("", "--obj", shop+":old"), exitBadInput, shop+":old")
	if got := call("0x1000", "--obj", write(t, "shop:arm64", read(t, shop))); got != (outcome{out: llvmAtStart(t)}) {
		t.Errorf("a name with a colon got %+v", got)
	}
}

func TestFurtherPlacesForDebugFiles(t *testing.T) {
	dir := fileUnder(t, t.TempDir(), buildIDOf(t, "gcc5.elf"), "gcc5.debug")
	expectLeaf(t, leafIn(t, "gcc5.elf"), "--obj", fixture.Path(t, "stripped.elf"), "--fallback-debug-path="+dir)
	t.Setenv("LLVM_SYMBOLIZER_OPTS", `"--debug-file-directory=`+dir+`"`)
	expectLeaf(t, leafIn(t, "gcc5.elf"), "--obj", fixture.Path(t, "stripped.elf"))

	alone := write(t, "program", string(fixture.Read(t, "split-clang5.elf")))
	expectLeaf(t, leafIn(t, "split-clang5.elf"), "--obj", alone, "--dwp="+fixture.Path(t, "split-clang5.package"))
}

func TestSourceStaysTextAndInsideTheRoot(t *testing.T) {
	root := t.TempDir()
	must(t, os.Mkdir(filepath.Join(root, "src"), 0o777))
	must(t, os.WriteFile(filepath.Join(root, "src", "shop.cc"), []byte(strings.Repeat("\r\n", 20)+"\ta\x1b\r\n"), 0o666))
	args := []string{"--obj", shop, "--root", root, "--print-source-context-lines=1", "-f=none", "0x1021"}
	const frame = "/src/shop.cc:21:58\n"
	if got := call("", args...); got != (outcome{out: frame + "21 >: \ta\\x1b\n\n"}) {
		t.Errorf("got %+v", got)
	}
	if got := call("", append(args, "--no-search")...); got != (outcome{out: frame + "\n"}) {
		t.Errorf("with --no-search, got %+v", got)
	}
}

func TestOffsetPastASymbolIsUnknown(t *testing.T) {
	if got := call("_ZN4shop5totalEi+0x21", "--obj", shop); got != (outcome{out: "??\n??:0:0\n\n"}) {
		t.Errorf("got %+v", got)
	}
}
