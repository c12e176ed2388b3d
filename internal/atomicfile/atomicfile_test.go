package atomicfile_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/symkit/symkit/internal/atomicfile"
	"github.com/symkit/symkit/internal/dev/fixture"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// text writes s in pieces, so that a kill can come between them.
func text(s string) func(io.Writer) error {
	return func(w io.Writer) error {
		for line := range strings.Lines(s) {
			if _, err := io.WriteString(w, line); err != nil {
				return err
			}
		}
		return nil
	}
}

func expect(t *testing.T, path, want string, neighbours int) {
	t.Helper()
	got, err := os.ReadFile(path)
	files, _ := os.ReadDir(filepath.Dir(path))
	if string(got) != want || len(files) != 1+neighbours {
		t.Errorf("got %q, %v and the files %v, want %q", got, err, files, want)
	}
}

func TestCreateAndReplace(t *testing.T) {
	for _, name := range []string{"out", "x" + strings.Repeat("é", 120)} {
		path := filepath.Join(t.TempDir(), name)
		for _, s := range []string{"the first", "next", ""} {
			must(t, atomicfile.Write(path, text(s)))
			expect(t, path, s, 0)
		}
	}
}

func TestFailureAndPanicLeaveTheOldFile(t *testing.T) {
	path, full := filepath.Join(t.TempDir(), "out"), errors.New("disk full")
	must(t, os.WriteFile(path, []byte("old"), 0o666))
	err := atomicfile.Write(path, func(w io.Writer) error { return errors.Join(text("half")(w), full) })
	if !errors.Is(err, full) {
		t.Errorf("got %v", err)
	}
	func() {
		defer func() { recover() }()
		atomicfile.Write(path, func(io.Writer) error { panic(full) })
	}()
	expect(t, path, "old", 0)
}

func TestBadTargets(t *testing.T) {
	dir := t.TempDir()
	for _, path := range []string{dir, filepath.Join(dir, "absent", "out")} {
		err := atomicfile.Write(path, text("new"))
		if err == nil || !strings.Contains(err.Error(), path) || strings.Contains(err.Error(), ".tmp") {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func TestModeAndLinksStay(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("no modes, and links need a privilege")
	}
	dir := t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	must(t, os.MkdirAll(at("a/b"), 0o777))
	must(t, os.Symlink("a/b", at("folder")))
	must(t, os.Symlink("../out", at("a/b/link")))
	must(t, atomicfile.Write(at("folder/link"), text("through a dangling link")))
	for _, mode := range []os.FileMode{0o600, 0o777, 0o444} {
		must(t, os.Chmod(at("a/out"), mode))
		must(t, atomicfile.Write(at("folder/link"), text(mode.String())))
		expect(t, at("a/out"), mode.String(), 1)
		if info, _ := os.Stat(at("a/out")); info.Mode() != mode {
			t.Errorf("got mode %v, want %v", info.Mode(), mode)
		}
	}
	must(t, os.Symlink("loop", at("loop")))
	if atomicfile.Write(at("loop"), text("")) == nil {
		t.Error("a loop of links gave no error")
	}
}

func TestKilledWriter(t *testing.T) {
	versions := []string{strings.Repeat("old\n", 300), strings.Repeat("newer\n", 500)}
	if path := fixture.ChildTask(); path != "" {
		if _, err := os.Stat(path); err != nil { // the first kill is sure to come during a write
			atomicfile.Write(path, func(w io.Writer) error {
				text(versions[1])(w)
				fmt.Println("writing")
				time.Sleep(time.Hour)
				return nil
			})
		}
		fmt.Println("ready")
		for i := 1; ; i++ {
			must(t, atomicfile.Write(path, text(versions[i%2])))
		}
	}
	path, random := filepath.Join(t.TempDir(), "out"), rand.New(rand.NewPCG(1, 2))
	stalled := fixture.StartChild(t, path)
	must(t, stalled.Process.Kill())
	stalled.Wait()
	if files, _ := os.ReadDir(filepath.Dir(path)); len(files) != 1 || files[0].Name() == "out" {
		t.Errorf("a kill during the first write left %v, want only a temporary file", files)
	}
	must(t, os.WriteFile(path, []byte(versions[0]), 0o666))
	for range 25 {
		child := fixture.StartChild(t, path)
		time.Sleep(time.Duration(random.Int64N(int64(20 * time.Millisecond))))
		must(t, child.Process.Kill())
		child.Wait()
		if got, err := os.ReadFile(path); string(got) != versions[0] && string(got) != versions[1] {
			t.Fatalf("got %d bytes and %v", len(got), err)
		}
	}
	files, _ := os.ReadDir(filepath.Dir(path))
	for _, file := range files {
		if target, ok := atomicfile.Leftover(file.Name()); ok == (file.Name() == "out") || ok && target != "out" {
			t.Errorf("Leftover(%q) = %q, %v", file.Name(), target, ok)
		}
	}
}
