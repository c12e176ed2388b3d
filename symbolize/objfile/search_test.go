package objfile_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/objfile"
)

// buildIDPath is where a debug folder keeps the debug file of a fixture.
func buildIDPath(t *testing.T, name string) string {
	note, err := fixture.ELF(t, name).Section(".note.gnu.build-id").Data()
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf(".build-id/%x/%x.debug", note[16:17], note[17:])
}

// searched returns the outcome of looking at path.
func searched(t *testing.T, f *objfile.File, path string) error {
	t.Helper()
	searches := f.Info().Searches
	i := slices.IndexFunc(searches, func(s objfile.Search) bool { return s.Path == path })
	if i < 0 {
		t.Fatalf("%s is not among %v", path, searches)
	}
	return searches[i].Err
}

// tempDir has no symbolic link in its path, as that of macOS does.
func tempDir(t *testing.T) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func symlink(t *testing.T, target, dir, name string) {
	path := put(t, dir, name, nil)
	os.Remove(path)
	err := os.Symlink(target, path)
	if err == nil { // Wine says so, and makes none
		_, err = os.Lstat(path)
	}
	if err != nil {
		t.Skip("this system has no symbolic links for us: ", err)
	}
}

func TestFindsDebugFiles(t *testing.T) {
	leaf := fixture.Mark(t, "gcc5.elf", "leaf")
	for _, c := range []struct{ program, debugAt string }{
		{"stripped.elf", "usr/lib/debug/" + buildIDPath(t, "gcc5.elf")},
		{"linked.elf", "bin/gcc5.debug"},
		{"linked-no-id.elf", "bin/gcc5.debug"},
		{"linked.elf", "bin/.debug/gcc5.debug"},
		{"linked.elf", "usr/lib/debug/bin/gcc5.debug"},
		{"linked.elf", "usr/lib/debug/gcc5.debug"},
	} {
		root := tempDir(t)
		program, debug := put(t, root, "bin/app", fixture.Read(t, c.program)), put(t, root, c.debugAt, fixture.Read(t, "gcc5.debug"))
		f := openPath(t, program, objfile.Root(root))
		expect(t, f, leaf, inlinedChain...)
		want := []objfile.Source{{Name: "dwarf", Path: debug}, {Name: "symtab", Path: debug}}
		if got := f.Info().Sources; searched(t, f, debug) != nil || !slices.Equal(got, want) {
			t.Errorf("got sources %v, want %v", got, want)
		}
	}
}

func TestDebugDirsServeAFileWithoutAPath(t *testing.T) {
	dir := tempDir(t)
	put(t, dir, buildIDPath(t, "gcc5.elf"), fixture.Read(t, "gcc5.debug"))
	f, err := objfile.OpenBytes(fixture.Read(t, "stripped.elf"), objfile.DebugDirs(filepath.Join(dir, "absent"), dir))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	expect(t, f, fixture.Mark(t, "gcc5.elf", "leaf"), inlinedChain...)
}

func TestDebugFileLiesBesideTheTargetOfALink(t *testing.T) {
	dir := tempDir(t)
	symlink(t, fixture.Path(t, "linked.elf"), dir, "app")
	t.Chdir(dir)
	f := openPath(t, "app")
	t.Chdir(t.TempDir())
	expect(t, f, fixture.Mark(t, "gcc5.elf", "leaf"), inlinedChain...)
}

func TestBadDebugFileFailsNothing(t *testing.T) {
	right := fixture.Read(t, "gcc5.debug")
	isMismatch := func(err error) bool { return errors.Is(err, objfile.ErrMismatch) }
	for name, c := range map[string]struct {
		program string
		debug   []byte
		is      func(error) bool
	}{
		"other build ID": {"linked.elf", fixture.Read(t, "gcc4.debug"), isMismatch},
		"other checksum": {"linked-no-id.elf", append(bytes.Clone(right), 0), isMismatch},
		"text":           {"linked.elf", []byte("404"), func(err error) bool { return errors.Is(err, objfile.ErrFormat) }},
		"cut":            {"linked.elf", right[:len(right)/2], func(err error) bool { return strings.Contains(fmt.Sprint(err), "cut short") }},
		"stripped too":   {"linked.elf", fixture.Read(t, "stripped.elf"), func(err error) bool { return strings.Contains(fmt.Sprint(err), "no debug") }},
	} {
		t.Run(name, func(t *testing.T) {
			dir, leaf := tempDir(t), fixture.Mark(t, "gcc5.elf", "leaf")
			program, bad := put(t, dir, "app", fixture.Read(t, c.program)), put(t, dir, "gcc5.debug", c.debug)
			f := openPath(t, program)
			expectMiss(t, f, leaf, symbolize.ErrNoDebugFile)
			if err := searched(t, f, bad); !c.is(err) {
				t.Errorf("refused with %v", err)
			}
			next := filepath.Join(".debug", "gcc5.debug")
			if err := searched(t, f, filepath.Join(dir, next)); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("got %v where there is no file", err)
			}
			put(t, dir, next, right)
			expect(t, openPath(t, program), leaf, inlinedChain...)
		})
	}
}

func TestDamagedDebugFileStillGivesSymbols(t *testing.T) {
	dir, debug := tempDir(t), fixture.Read(t, "gcc5.debug")
	s := fixture.ELF(t, "gcc5.debug").Section(".debug_abbrev")
	clear(debug[s.Offset:][:s.Size])
	put(t, dir, "gcc5.debug", debug)
	f := openPath(t, put(t, dir, "app", fixture.Read(t, "linked.elf")))
	expect(t, f, fixture.Mark(t, "gcc5.elf", "leaf"), "outer")
	if problems := fmt.Sprint(f.Info().Problems); !strings.Contains(problems, "abbreviation") {
		t.Errorf("the problems are %s", problems)
	}
}

func TestFinder(t *testing.T) {
	leaf, offline := fixture.Mark(t, "gcc5.elf", "leaf"), errors.New("offline")
	with := func(path string, err error) *objfile.File {
		return open(t, "stripped.elf", objfile.Finder(func(id []byte) (string, error) {
			if want := buildIDPath(t, "gcc5.elf"); fmt.Sprintf(".build-id/%x/%x.debug", id[:1], id[1:]) != want {
				t.Errorf("asked for %x, want that of %s", id, want)
			}
			return path, err
		}))
	}
	expect(t, with(fixture.Path(t, "gcc5.debug"), nil), leaf, inlinedChain...)
	stale := fixture.Path(t, "gcc4.debug")
	if err := searched(t, with(stale, nil), stale); !errors.Is(err, objfile.ErrMismatch) {
		t.Errorf("a stale file gave %v", err)
	}
	f := with("", offline)
	_, miss := f.Resolve(nil, leaf)
	for _, want := range []error{symbolize.ErrStripped, debugfind.ErrTryAgain, offline} {
		if !errors.Is(miss, want) {
			t.Errorf("the miss %q does not say %q", miss, want)
		}
	}
	if !errors.Is(searched(t, f, ""), offline) {
		t.Errorf("the finder's error is lost: %v", f.Info().Searches)
	}
}

func TestSearchStaysInsideRoot(t *testing.T) {
	outside, leaf := tempDir(t), fixture.Mark(t, "gcc5.elf", "leaf")
	root, debug := filepath.Join(outside, "root"), put(t, outside, "gcc5.debug", fixture.Read(t, "gcc5.debug"))
	put(t, root, "opt/app", fixture.Read(t, "linked.elf"))
	symlink(t, "/opt/app", root, "bin/app")
	symlink(t, debug, root, "opt/gcc5.debug")
	symlink(t, "../../gcc5.debug", root, "bin/gcc5.debug")
	symlink(t, "gcc5.debug", root, "opt/.debug/gcc5.debug") // a loop
	program := filepath.Join(root, "bin/app")
	expectMiss(t, openPath(t, program, objfile.Root(root)), leaf, symbolize.ErrNoDebugFile)

	put(t, root, "gcc5.debug", fixture.Read(t, "gcc5.debug")) // where ../../ leads from within
	expect(t, openPath(t, program, objfile.Root(root)), leaf, inlinedChain...)
}

func TestSupplementIsCheckedAndOptional(t *testing.T) {
	for form, other := range map[string]string{"gnu": "gcc4.debug", "standard": "dwz-gnu.shared"} {
		name, dir := "dwz-"+form+".elf", tempDir(t)
		program, wrong := put(t, dir, "app", fixture.Read(t, name)), put(t, dir, "dwz-"+form+".shared", fixture.Read(t, other))
		f, leaf := openPath(t, program), fixture.Mark(t, name, "leaf")
		frames, err := f.Resolve(nil, leaf)
		if _, line := fixture.Line(t, "leaf"); err != nil || len(frames) != 3 || frames[0].Line != line || frames[1].Function != "" || frames[2].Function != "outer" {
			t.Errorf("%s: got %+v and %v, want lines, and the symbol's name", form, frames, err)
		}
		if err := searched(t, f, wrong); !errors.Is(err, objfile.ErrMismatch) || len(f.Info().Problems) == 0 {
			t.Errorf("%s: refused with %v, problems %v", form, err, f.Info().Problems)
		}
		found := objfile.Finder(func([]byte) (string, error) { return fixture.Path(t, "dwz-"+form+".shared"), nil })
		expect(t, openPath(t, program, found), leaf, inlinedChain...)
	}
}

func TestSupplementIsSoughtAgainAfterAFailedRead(t *testing.T) {
	const name = "dwz-gnu.elf"
	link, shared := fixture.ELF(t, name).Section(".gnu_debugaltlink"), fixture.Path(t, "dwz-gnu.shared")
	flaky := errors.New("flaky")
	failure := flaky
	r := &watchedReader{data: fixture.Read(t, name), before: func(offset int64) error {
		if uint64(offset) == link.Offset {
			return failure
		}
		return nil
	}}
	f, err := objfile.OpenReader(r, int64(len(r.data)), objfile.DebugDirs(filepath.Dir(shared)))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	if problems := f.Info().Problems; !errors.Is(errors.Join(problems...), flaky) {
		t.Errorf("the problems are %v", problems)
	}
	failure = nil
	if err := searched(t, f, shared); err != nil {
		t.Error(err)
	}
}

func TestSplitDWARF(t *testing.T) {
	eachFixture(t, "split-*.elf", func(t *testing.T, name string) {
		stem, leaf, dir := strings.TrimSuffix(name, ".elf"), fixture.Mark(t, name, "leaf"), tempDir(t)
		program := put(t, dir, "app", fixture.Read(t, name))

		f := openPath(t, program)
		if problems := fmt.Sprint(f.Info().Problems); !strings.Contains(problems, stem+"-chain.dwo") {
			t.Errorf("without a .dwo file the problems are %s", problems)
		}
		expect(t, f, leaf, "outer@leaf")

		stale := put(t, dir, stem+"-chain.dwo", fixture.Read(t, stem+"-other.dwo"))
		f = openPath(t, program)
		if expect(t, f, leaf, "outer@leaf"); !errors.Is(searched(t, f, stale), objfile.ErrMismatch) {
			t.Errorf("a stale file gave %v", searched(t, f, stale))
		}

		put(t, dir, "app.dwp", fixture.Read(t, stem+".package"))
		f = openPath(t, program)
		expect(t, f, leaf, inlinedChain...)
		expect(t, f, fixture.Mark(t, name, "guarded"), "guarded@guarded")
		if frames := expect(t, f, fixture.Mark(t, name, "helper"), "helper@helper"); frames[0].StartLine == 0 || len(f.Info().Problems) > 0 {
			t.Errorf("got %+v with problems %v", frames, f.Info().Problems)
		}
	})
}

func TestRelativeDebugDirOutlivesAChangeOfDirectory(t *testing.T) {
	dir, leaf := tempDir(t), fixture.Mark(t, "gcc5.elf", "leaf")
	put(t, dir, "debug/"+buildIDPath(t, "gcc5.elf"), fixture.Read(t, "gcc5.debug"))
	program := put(t, dir, "app", fixture.Read(t, "stripped.elf"))
	t.Chdir(dir)
	f := openPath(t, program, objfile.DebugDirs("debug"))
	t.Chdir(t.TempDir())
	expect(t, f, leaf, inlinedChain...)
}
