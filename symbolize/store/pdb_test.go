package store_test

import (
	"io/fs"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/store"
)

func TestCacheKeepsLinesOfPDB(t *testing.T) {
	dir, path := t.TempDir(), fixture.Path(t, "pdb/x86_64.dll")
	ids, err := objfile.Identify(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, open := range []func() (*objfile.File, error){
		func() (*objfile.File, error) { return objfile.Open(path) },
		func() (*objfile.File, error) { return nil, fs.ErrNotExist },
	} {
		s := store.New(store.Cache(dir, 1<<20))
		frames, err := s.Index(ids[0].BuildID, open).Resolve(nil, 0x180001005)
		if err != nil || frames[0].Function != "before" || frames[0].Line != 23 {
			t.Errorf("got %+v and %v", frames, err)
		}
		s.Close()
	}
}
