package breakpad_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"testing"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/breakpad"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/proc"
	"github.com/symkit/symkit/symbolize/store"
)

// large describes a module in which 0x401000 is "high" if it is linked at 0, and
// "low" if it is linked at 0x400000.
func large(name string) string {
	return fmt.Sprintf("MODULE Linux x86_64 %s %s\nINFO CODE_ID %s\nFUNC 1000 10 0 low\nFUNC 401000 10 0 high\n", elfDebugID, name, elfBuildID)
}

func checkName(t *testing.T, what any, frames []symbolize.Frame, err error, want string) {
	t.Helper()
	if want == "" && !errors.Is(err, objfile.ErrNoLayout) || want != "" && (err != nil || frames[0].Function != want) {
		t.Errorf("%+v: got %v and error %v, want %q", what, frames, err, want)
	}
}

func TestLinkTimeAddressNeedsTheBase(t *testing.T) {
	for _, c := range []struct {
		name           string
		addr, relative uint64
		want           string
	}{
		{"app", 0x401000, 0, ""},
		{"app", 0x401000, 0x1000, "low"},
		{"app", 0x401000, 0x401000, "high"},
		{"app", 0x1000, 0, "low"},
		{"libapp.so", 0x401000, 0, "high"},
		{"libapp.so.6", 0x401000, 0, "high"},
	} {
		offline := proc.NewOffline(proc.FileOptions(withFormat), proc.Finders(breakpad.Dir(symbolStore(t, large(c.name)))))
		defer offline.Close()
		loc := proc.Location{BuildID: elfBuildID, Addr: c.addr, Relative: c.relative}
		frames, err := offline.Resolve(nil, loc)
		checkName(t, c, frames, err, c.want)
		results, err := offline.Batch(t.Context(), []proc.Location{loc})
		must(t, err)
		checkName(t, c, results[0].Frames, results[0].Err, c.want)
	}
}

func TestIndexKnowsWhichAddressesNeedTheBase(t *testing.T) {
	for name, want := range map[string]string{"app": "", "libapp.so": "high"} {
		s := store.New(store.Cache(t.TempDir(), 1<<20))
		defer s.Close()
		index := s.IndexOf(store.Build{Key: store.BuildIDKey(unhex(elfBuildID)), Open: func(context.Context) (*objfile.File, error) {
			return objfile.OpenBytes([]byte(large(name)), withFormat)
		}})
		frames, err := index.Resolve(nil, 0x401000)
		checkName(t, name, frames, err, want)
		ranges := slices.Collect(index.ResolveRanges(0, math.MaxUint64))
		if len(ranges) != 2 || s.Stats().Indexed != 1 {
			t.Fatalf("%s: got %v and %+v", name, ranges, s.Stats())
		}
		if ranges[0].Start != 0x1000 || ranges[0].Err != nil {
			t.Errorf("%s: got %v", name, ranges[0])
		}
		checkName(t, name, ranges[1].Frames, ranges[1].Err, want)
	}
}

func TestFileInPlaceOfAFolderIsNotThere(t *testing.T) {
	dir := t.TempDir()
	file := write(t, "", dir, "app")
	for _, folder := range []string{dir, file} {
		build := debugfind.Identity{Name: "app", BuildID: unhex(elfBuildID)}
		_, err := objfile.OpenBuild(t.Context(), build, nil, objfile.DebugDirs(folder), objfile.Finders(breakpad.Dir(folder)))
		if !errors.Is(err, fs.ErrNotExist) || err.Error() != "found no file with build ID "+elfBuildID {
			t.Errorf("%s: got error %v", folder, err)
		}
	}
}
