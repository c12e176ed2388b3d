package debuginfod

import (
	"errors"
	"io/fs"
	"net/http"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/objfile"
)

func TestClientIsAFinder(t *testing.T) {
	data, id := sample(t, "gcc5.debug")
	for name, c := range map[string]struct {
		handle   http.HandlerFunc
		want     error
		tryAgain bool
	}{
		"served":    {send(data), nil, false},
		"not there": {status(http.StatusNotFound), fs.ErrNotExist, false},
		"broken":    {status(http.StatusBadGateway), debugfind.ErrTryAgain, true},
	} {
		client := newClient(t, Config{Retries: -1}, serve(t, c.handle).URL)
		f, err := objfile.OpenBuild(t.Context(), debugfind.Identity{BuildID: id}, nil, objfile.DebugDirs(), objfile.Finders(client))
		if !errors.Is(err, c.want) || errors.Is(err, debugfind.ErrTryAgain) != c.tryAgain {
			t.Errorf("%s: got %v", name, err)
		}
		if err == nil {
			if frames, err := f.Resolve(nil, fixture.Mark(t, "gcc5.elf", "leaf")); len(frames) != 3 {
				t.Errorf("got %v and %v", frames, err)
			}
			f.Close()
		}
	}
}
