package debugfind_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/internal/candidates"
)

// A blob is a file in memory that knows whether it was closed.
type blob struct {
	*strings.Reader
	closed bool
}

func (b *blob) Close() error {
	b.closed = true
	return nil
}

func offer(b *blob, path string) debugfind.Finder {
	return debugfind.FinderFunc(func(context.Context, debugfind.Request) (*debugfind.File, error) {
		return &debugfind.File{Reader: b, Size: b.Size(), Path: path}, nil
	})
}

func fail(err error) debugfind.Finder {
	return debugfind.FinderFunc(func(context.Context, debugfind.Request) (*debugfind.File, error) { return nil, err })
}

func takeOnly(path string) func(*debugfind.File) (bool, error) {
	return func(f *debugfind.File) (bool, error) {
		if f.Path != path {
			return false, debugfind.ErrMismatch
		}
		return true, nil
	}
}

func TestSearchStopsAtTheFirstFileThatIsTaken(t *testing.T) {
	stale, again, right := &blob{Reader: strings.NewReader("")}, &blob{Reader: strings.NewReader("")}, &blob{Reader: strings.NewReader("")}
	unasked := debugfind.FinderFunc(func(context.Context, debugfind.Request) (*debugfind.File, error) {
		t.Error("a later finder was asked")
		return nil, nil
	})
	var s candidates.Search
	finder := debugfind.Chain(fail(nil), offer(stale, "stale"), offer(again, "stale"), offer(right, "right"), unasked)
	if !s.Run(t.Context(), finder, takeOnly("right")) || !stale.closed || !again.closed || right.closed {
		t.Errorf("closed: %t, %t, %t", stale.closed, again.closed, right.closed)
	}
	if want := []candidates.Attempt{{Path: "stale", Err: debugfind.ErrMismatch}, {Path: "right"}}; !slices.Equal(s.Attempts, want) {
		t.Errorf("got %v, want %v", s.Attempts, want)
	}
}

func TestSearchTellsWhyItFailed(t *testing.T) {
	offline, stale := errors.New("offline"), offer(&blob{Reader: strings.NewReader("")}, "stale")
	missing, folder := debugfind.Path("", filepath.Join(t.TempDir(), "none")), debugfind.Path("", t.TempDir())
	causes := []error{fs.ErrNotExist, debugfind.ErrMismatch, debugfind.ErrTryAgain, offline}
	for name, c := range map[string]struct {
		finder debugfind.Finder
		want   []error
	}{
		"nothing":            {debugfind.Chain(), causes[:1]},
		"not there":          {debugfind.Chain(missing, fail(fs.ErrNotExist)), causes[:1]},
		"no file":            {debugfind.Chain(missing, folder), nil},
		"refused":            {debugfind.Chain(missing, stale), causes[1:2]},
		"refused and failed": {debugfind.Chain(fail(offline), stale), causes[1:]},
		"timed out":          {fail(context.DeadlineExceeded), []error{fs.ErrNotExist, debugfind.ErrTryAgain}},
	} {
		s := candidates.Search{Request: debugfind.Request{Identity: debugfind.Identity{BuildID: long}}}
		s.Run(t.Context(), c.finder, takeOnly("right"))
		for _, cause := range causes {
			if errors.Is(s.Err(), cause) != slices.Contains(c.want, cause) {
				t.Errorf("%s: %q is wrong about %q", name, s.Err(), cause)
			}
		}
	}
}

func TestPathStaysInsideItsRoot(t *testing.T) {
	outside := t.TempDir()
	root := filepath.Join(outside, "root")
	if err := errors.Join(os.Mkdir(root, 0o777), os.WriteFile(filepath.Join(outside, "secret"), nil, 0o666)); err != nil {
		t.Fatal(err)
	}
	for file, err := range debugfind.Path(root, "../secret").Find(t.Context(), debugfind.Request{}) {
		if !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("got %v and %v", file, err)
		}
	}
}
