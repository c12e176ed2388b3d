package demangle

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	lib "github.com/ianlancetaylor/demangle"

	"github.com/symkit/symkit/internal/dev/fixture"
)

// The expected name is llvm-cxxfilt-19's.
func TestReferencesAfterAScopeWithArguments(t *testing.T) {
	const name, want = "_Z1fDTsr1aIiEE1bE1c1dS0_S1_", "f(decltype(a<int>::b), c, d, c, d)"
	if got := New(Full).Name(name); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	// The weights hold only while the weigher counts as the library does.
	for _, encoding := range []string{"1fDTsr1aIiEE1bE1c1d", "1fDTsrN1n1aIiEE1bE1c1d"} {
		w := weigher{rest: encoding}
		w.encoding(true)
		last := "_Z" + encoding + reference(len(w.subs)-1)
		if got := lib.Filter(last); !strings.HasSuffix(got, ", d, d)") {
			t.Errorf("%s = %s, which does not repeat its last type", last, got)
		}
	}
	t.Log("the library counts scopes:", countsScopes(), countsNestedScopes())
}

// The library is copied and mended in two ways, as a later version might be.
func TestWithAMendedLibrary(t *testing.T) {
	fixture.NeedGo(t)
	const module = "github.com/ianlancetaylor/demangle"
	goTool := func(args ...string) string {
		out, err := exec.Command("go", args...).CombinedOutput()
		if err != nil {
			t.Fatalf("go %s: %v\n%s", args[0], err, out)
		}
		return strings.TrimSpace(string(out))
	}
	copyEdited := func(from, to string, edit func(string) string) {
		text, err := os.ReadFile(from)
		if err == nil {
			err = os.WriteFile(to, []byte(edit(string(text))), 0o666)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	original, mended := goTool("list", "-m", "-f", "{{.Dir}}", module), filepath.Join(dir, "library")
	if err := os.CopyFS(mended, os.DirFS(original)); err != nil {
		t.Fatal(err)
	}
	modfile := filepath.Join(dir, "go.mod")
	copyEdited("../../go.mod", modfile, strings.Clone)
	copyEdited("../../go.sum", filepath.Join(dir, "go.sum"), strings.Clone)
	goTool("mod", "edit", "-replace", module+"="+mended, modfile)

	for counts, condition := range map[string]string{"false false": "false", "false true": "nested"} {
		copyEdited(filepath.Join(original, "demangle.go"), filepath.Join(mended, "demangle.go"), strings.NewReplacer(
			"var s AST\n\t\t\tif st.str[0] == 'N' {", "var s AST\nnested := st.str[0] == 'N'\nif nested {",
			"\t\t\t\t\tst.subs.add(n)\n\t\t\t\t\tn = st.template(n)", "if "+condition+" { st.subs.add(n) }\nn = st.template(n)",
		).Replace)
		out := goTool("test", "-modfile", modfile, "-vet=off", "-v", "-run", "AfterAScope|WeigherNumbers|CostlyNames|FormMatchesLLVM", ".")
		if !strings.Contains(out, "counts scopes: "+counts) {
			t.Errorf("the probes did not find %s:\n%s", counts, out)
		}
	}
}
