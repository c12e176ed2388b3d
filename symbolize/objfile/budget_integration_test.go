//go:build integration

package objfile_test

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/gsym"
	"github.com/symkit/symkit/symbolize/objfile"
)

func shell(t *testing.T, script string) {
	t.Helper()
	fixture.Run(t, "bash", "-ec", script)
}

func expectNoProblems(t *testing.T, f *objfile.File) {
	t.Helper()
	summary, err := gsym.Write(t.Context(), io.Discard, f)
	if err != nil || len(summary.Problems) > 0 {
		t.Errorf("indexing gave %v and the problems %v", err, summary.Problems)
	}
}

// After llvm-link and the assembler, all units share one line table.
func TestBudgetAdmitsOneLineTableForAllUnits(t *testing.T) {
	t.Chdir(t.TempDir())
	const units, functions, lines = 150, 10, 22
	for u := range units {
		var source []byte
		for i := range functions {
			source = fmt.Appendf(source, "int f%d_%d(int x) {\n%s return x; }\n", u, i, strings.Repeat(" x = x * 3 + 1;\n", lines-2))
		}
		put(t, ".", fmt.Sprint("u", u, ".c"), source)
	}
	shell(t, "clang-19 -g -flto -c u*.c; llvm-link-19 u*.o -o all.bc; clang-19 -g -S all.bc -o all.s; clang-19 -shared all.s -o all.so")
	f := openPath(t, "all.so")
	for _, s := range functionSymbols(t, "all.so") {
		var u, i int
		if n, _ := fmt.Sscanf(s.Name, "f%d_%d", &u, &i); n < 2 {
			continue
		}
		frames, err := f.Resolve(nil, s.Value)
		if err != nil || frames[0].Line != 1+i*lines || path.Base(frames[0].File) != fmt.Sprint("u", u, ".c") {
			t.Fatalf("%s: got %+v and %v", s.Name, frames, err)
		}
	}
	expectNoProblems(t, f)
}

// Their abbreviations shrink thousands of times.
func TestBudgetAdmitsManyEqualUnits(t *testing.T) {
	t.Chdir(t.TempDir())
	put(t, ".", "u.c", []byte(`typedef struct { int a; char b[4]; union { long d; const char *e; }; } T;
static inline int in(T *t) { for (int i = 0; i < 4; i++) t->a += t->b[i]; return t->a; }
__attribute__((used)) static int f(T *t, int (*g)(int)) { volatile int z = in(t); return g(z) + 1; }
`))
	shell(t, `gcc -g -O1 -c u.c
		for _ in $(seq 16); do cp u.o v.o; ld.lld-19 -r u.o v.o -o w.o; mv w.o u.o; done
		ld.lld-19 -shared u.o -o u.so --compress-debug-sections=zstd
		llvm-objcopy-19 --only-keep-debug --strip-all-gnu --keep-section='.debug_*' u.so u.debug`)
	symbols := functionSymbols(t, "u.so")
	for _, name := range []string{"u.so", "u.debug"} {
		f := openPath(t, name)
		frames, err := f.Resolve(nil, symbols[len(symbols)-1].Value)
		if err != nil || frames[len(frames)-1].Function != "f" || frames[0].Line != 3 {
			t.Errorf("%s: got %+v and %v", name, frames, err)
		}
		expectNoProblems(t, f)
	}
}

var budgetRoots = flag.String("budget.roots", "/usr/lib/debug", "folders in which no file may reach its budget, separated as in PATH")

func TestNoInstalledFileReachesItsBudget(t *testing.T) {
	var count int
	var most [2]struct {
		share float64
		path  string
	}
	check := func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		f, err := objfile.Open(path)
		if err == nil {
			defer f.Close()
			count++
			_, err = gsym.Write(t.Context(), io.Discard, f)
			err = errors.Join(append(f.Info().Problems, err)...)
			account := budget.Of(f)
			memory, work := account.Used()
			for i, share := range []float64{float64(memory) / float64(account.MemoryLimit()), float64(work) / float64(account.WorkLimit())} {
				if share > most[i].share {
					most[i].share, most[i].path = share, path
				}
			}
		}
		if errors.Is(err, symbolize.ErrBudget) || strings.Contains(fmt.Sprint(err), "the limit of") {
			t.Errorf("%s: %v", path, err)
		}
		return nil
	}
	for _, root := range filepath.SplitList(*budgetRoots) {
		if err := filepath.WalkDir(root, check); err != nil || count == 0 {
			t.Fatalf("%d files below %s, error %v", count, root, err)
		}
	}
	t.Logf("%d files; the greatest share of memory is %.3f in %s, and of work %.3f in %s", count, most[0].share, most[0].path, most[1].share, most[1].path)
}
