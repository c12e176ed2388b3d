package breakpad_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/costtest"
	"github.com/symkit/symkit/symbolize/breakpad"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/objfile"
)

const (
	elfBuildID = "983da642fedfdd106e829e05f3b94a93317765d2"
	elfDebugID = "42A63D98DFFE10DD6E829E05F3B94A930"
)

func TestDirFindsABuild(t *testing.T) {
	const guid, uuid = "34060D222DBB44E5AA72243CE8326C2F", "C07A97C552673DA3880EFF6B25150CE0"
	dir := symbolStore(t,
		module+"FUNC 0 1 0 linux\n",
		"MODULE windows x86 "+guid+"1a app.pdb\nFUNC 0 1 0 windows\n",
		"MODULE windows x86 "+guid+"1b app.pdb\nFUNC 0 1 0 relinked\n",
		"MODULE mac arm64 "+uuid+"0 Viewer\nFUNC 0 1 0 mac\n",
	)
	write(t, "", dir, "README")
	for _, c := range []struct {
		build debugfind.Identity
		want  string
	}{
		{debugfind.Identity{Name: "app", BuildID: unhex(elfBuildID)}, "linux"},
		{debugfind.Identity{Name: "renamed", BuildID: unhex(elfBuildID)}, "linux"},
		{debugfind.Identity{BuildID: unhex(elfBuildID)}, "linux"},
		{debugfind.Identity{BreakpadID: strings.ToLower(elfDebugID)}, "linux"},
		{debugfind.Identity{Name: "app.exe", DebugName: "app.pdb", BreakpadID: guid + "1A"}, "windows"},
		{debugfind.Identity{BuildID: unhex(guid + "0000001b")}, "relinked"},
		{debugfind.Identity{BuildID: unhex(uuid)}, "mac"},
		{debugfind.Identity{Name: "app", BuildID: unhex(guid)}, ""},
	} {
		f, err := objfile.OpenBuild(t.Context(), c.build, nil, withFormat, objfile.DebugDirs(), objfile.Finders(breakpad.Dir(dir)))
		if err != nil {
			if c.want != "" || !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("%+v: %v", c.build, err)
			}
			continue
		}
		checkAnswers(t, f, map[uint64]string{0: c.want + " :0"})
		f.Close()
	}
}

// offered returns the paths of the files that a folder offers, and its last error.
func offered(ctx context.Context, dir string, req debugfind.Request) (paths []string, failure error) {
	for file, err := range breakpad.Dir(dir).Find(ctx, req) {
		failure = err
		if file != nil {
			paths = append(paths, file.Path)
			file.Close()
		}
	}
	return paths, failure
}

func TestDirOffersOnlyDebugFilesOnce(t *testing.T) {
	dir := symbolStore(t, module)
	req := debugfind.Request{Kind: debugfind.Debug, Name: "app", Identity: debugfind.Identity{Name: "app", BreakpadID: elfDebugID}}
	if paths, err := offered(t.Context(), dir, req); len(paths) != 1 || err != nil {
		t.Errorf("got %q and error %v", paths, err)
	}
	if _, err := offered(t.Context(), filepath.Join(dir, "missing"), req); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing folder gave error %v", err)
	}
	if _, err := offered(costtest.EndsAfter(0), dir, req); err != context.Canceled {
		t.Errorf("an ended context gave error %v", err)
	}
	req.Kind = debugfind.Binary
	if paths, _ := offered(t.Context(), dir, req); paths != nil {
		t.Errorf("asked for a binary, it offered %q", paths)
	}
}

func TestNoRequestLeadsOutOfDir(t *testing.T) {
	parent := t.TempDir()
	dir := filepath.Join(parent, "symbols")
	must(t, os.Mkdir(dir, 0o777))
	write(t, module, parent, elfDebugID, "...sym")
	write(t, module, parent, "outside", "app.sym")
	outside := filepath.Dir(filepath.Dir(write(t, module, parent, "outside", elfDebugID, "link.sym")))
	if err := os.Symlink(outside, filepath.Join(dir, "link")); err != nil {
		t.Log(err) // Windows needs a privilege
	}
	for _, name := range []string{"app", "link", "..", ".", "../outside", `..\outside`, outside, "a\x00"} {
		for _, id := range []string{elfDebugID, "../../outside", elfDebugID + "/../../../outside"} {
			req := debugfind.Request{Kind: debugfind.Debug, Name: name, Identity: debugfind.Identity{Name: name, DebugName: name, BreakpadID: id}}
			if paths, _ := offered(t.Context(), dir, req); paths != nil {
				t.Errorf("name %q and ID %q gave %q", name, id, paths)
			}
		}
	}
}
