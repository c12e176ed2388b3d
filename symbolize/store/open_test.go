package store_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/store"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func copyOf(t *testing.T, name string) string {
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, fixture.Read(t, name), 0o644))
	return path
}

func open(t *testing.T, s *store.Store, path string) *store.Module {
	t.Helper()
	m, err := s.Open(path)
	must(t, err)
	return m
}

func TestOpenSharesByBuildID(t *testing.T) {
	other := copyOf(t, "gcc5.elf")
	s, p := newStore(t), newProgram(t, "gcc5.elf")
	for _, path := range []string{p.path, other} {
		m := open(t, s, path)
		if p.expect(t, m); m.Key() != p.key {
			t.Errorf("got the key %v, want %v", m.Key(), p.key)
		}
	}
	if got := s.Stats(); got.Opens != 1 || got.Shared != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestOpenSharesByIdentity(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a FileInfo has no inode")
	}
	path, twin := copyOf(t, "linked-no-id.elf"), copyOf(t, "linked-no-id.elf")
	must(t, os.Link(path, path+".link"))
	s := newStore(t)
	key := open(t, s, path).Key()
	if open(t, s, path+".link").Key() != key || open(t, s, twin).Key() == key || s.Stats().Modules != 2 {
		t.Errorf("want a link shared and a copy not, got %+v", s.Stats())
	}
	must(t, os.Chtimes(path, time.Time{}, time.Unix(1, 0)))
	if open(t, s, path).Key() == key {
		t.Error("a changed file has its old key")
	}
}

func TestFileReplacedAfterEviction(t *testing.T) {
	for _, name := range []string{"gcc5.elf", "linked-no-id.elf"} {
		path := copyOf(t, name)
		s, other := newStore(t, store.MaxOpen(1)), newProgram(t, "clang5.elf")
		m := open(t, s, path)
		other.expect(t, other.in(s))
		must(t, os.Rename(copyOf(t, "gcc4.elf"), path))
		expectError(t, m, other.leaf, objfile.ErrMismatch)
	}
}

func TestReopensAfterAChangeOfDirectory(t *testing.T) {
	s, ps := newStore(t, store.MaxOpen(1)), programs(t, 2)
	t.Chdir(filepath.Dir(ps[0].path))
	m := open(t, s, filepath.Base(ps[0].path))
	t.Chdir(t.TempDir())
	ps[1].expect(t, ps[1].in(s))
	ps[0].expect(t, m)
}

func TestOpenErrors(t *testing.T) {
	s := newStore(t)
	for path, want := range map[string]error{"absent": fs.ErrNotExist, "open.go": objfile.ErrFormat} {
		if _, err := s.Open(path); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", path, err, want)
		}
	}
	s.Close()
	if _, err := s.Open(fixture.Path(t, "gcc5.elf")); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}
