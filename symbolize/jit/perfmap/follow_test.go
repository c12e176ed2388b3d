package perfmap_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/jit/perfmap"
	"github.com/symkit/symkit/symbolize/resolvertest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path string, mode int, text string) {
	t.Helper()
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|mode, 0o666)
	must(t, err)
	_, err = f.WriteString(text)
	must(t, errors.Join(err, f.Close()))
}

func age(t *testing.T, path string) {
	must(t, os.Chtimes(path, time.Time{}, time.Now().Add(-time.Hour)))
}

// follow returns a map that is refreshed only on request, after the first time.
func follow(t *testing.T) (path string, file *perfmap.File) {
	path = filepath.Join(t.TempDir(), "perf-1.map")
	file = perfmap.Follow(path)
	file.SetInterval(-1)
	return path, file
}

func TestContract(t *testing.T) {
	path, file := follow(t)
	write(t, path, 0, dialects)
	resolvertest.Check(t, file, []uint64{0x1000, 0x18b4001}, []uint64{0, 0x1020})
	resolvertest.CheckNoAllocs(t, file, []uint64{0x1000, 0})
	file.SetInterval(0)
	resolvertest.Check(t, file, []uint64{0x1000, 0x18b4001}, []uint64{0, 0x1020})
}

func TestGrowth(t *testing.T) {
	path, file := follow(t)
	if _, err := file.Resolve(nil, 0x1000); !errors.Is(err, symbolize.ErrNotFound) || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("before the file exists: %v", err)
	}
	write(t, path, os.O_APPEND, "1000 20 old\n1000 4")
	age(t, path)
	expect(t, file, map[uint64]string{0x1000: ""})
	must(t, file.Refresh())
	write(t, path, os.O_APPEND, "0 ne")
	must(t, file.Refresh())
	expect(t, file, map[uint64]string{0x1000: "old", 0x1030: ""})

	file.SetInterval(0)
	write(t, path, os.O_APPEND, "w\n2000 10 last")
	age(t, path)
	expect(t, file, map[uint64]string{0x1000: "new", 0x1030: "new", 0x2000: "last"})
	write(t, path, os.O_APPEND, " but one\n")
	expect(t, file, map[uint64]string{0x2000: "last but one"})

	must(t, os.Remove(path))
	expect(t, file, map[uint64]string{0x1000: "new"})
	must(t, errors.Join(file.Problems()...))
}

func TestOldBytesAreNotReadAgain(t *testing.T) {
	path, file := follow(t)
	blanks := strings.Repeat("\n", 1000)
	write(t, path, 0, blanks+"1000 20 seen\n"+blanks)
	must(t, file.Refresh())
	write(t, path, 0, blanks+"1000 20 edit\n"+blanks+"2000 20 new\n")
	must(t, file.Refresh())
	expect(t, file, map[uint64]string{0x1000: "seen", 0x2000: "new"})
}

func TestReplacement(t *testing.T) {
	blanks := strings.Repeat("\n", 1000)
	for name, replace := range map[string]func(path string){
		"shorter":           func(path string) { write(t, path, os.O_TRUNC, "2000 20 new\n") },
		"longer":            func(path string) { write(t, path, os.O_TRUNC, "2000 20 new\n"+blanks+blanks+blanks) },
		"of the same size":  func(path string) { write(t, path, os.O_TRUNC, blanks+"2000 20 new\n\n\n\n\n"+blanks) },
		"with the same top": func(path string) { write(t, path, os.O_TRUNC, blanks+blanks+"2000 20 new\n"+blanks) },
		"renamed": func(path string) {
			write(t, path+".new", 0, blanks+"2000 20 new\n"+blanks+blanks)
			must(t, os.Rename(path+".new", path))
		},
	} {
		path, file := follow(t)
		write(t, path, 0, blanks+"1000 20 old\nbad\n"+blanks)
		age(t, path)
		expect(t, file, map[uint64]string{0x1000: "old"})
		replace(path)
		must(t, file.Refresh())
		if nameAt(file, 0x1000) != "" || nameAt(file, 0x2000) != "new" || len(file.Problems()) > 0 {
			t.Errorf("a file %s was not noticed", name)
		}
	}
}

func TestFollowIn(t *testing.T) {
	root := t.TempDir()
	must(t, os.Mkdir(filepath.Join(root, "tmp"), 0o777))
	write(t, filepath.Join(root, "tmp", "perf-7.map"), 0, "1000 20 inside\n")
	expect(t, perfmap.FollowIn(root, perfmap.Path(7)), map[uint64]string{0x1000: "inside"})
	if _, err := perfmap.Follow(root).Resolve(nil, 0); err == nil || errors.Is(err, symbolize.ErrNotFound) {
		t.Errorf("a directory gave %v", err)
	}
}
