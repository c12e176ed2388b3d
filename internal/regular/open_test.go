package regular

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOpensAFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte("abc"), 0o600); err != nil {
		t.Fatal(err)
	}
	f, info, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	if data, err := io.ReadAll(f); string(data) != "abc" || info.Size() != 3 {
		t.Errorf("got %q, %v and size %d", data, err, info.Size())
	}
	if _, _, err := Open(path + ".absent"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gives %v", err)
	}
}

func wantRefusal(t *testing.T, path string, err error, what string) {
	t.Helper()
	if failure, ok := errors.AsType[*fs.PathError](err); !ok || failure.Path != path || !strings.Contains(err.Error(), what) {
		t.Errorf("got %v, want a PathError that calls %s %s", err, path, what)
	}
}

func TestRefusesADirectory(t *testing.T) {
	path := t.TempDir()
	_, _, err := Open(path)
	wantRefusal(t, path, err, "a directory")

	f, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	_, err = Stat(f)
	wantRefusal(t, path, err, "a directory")
}
