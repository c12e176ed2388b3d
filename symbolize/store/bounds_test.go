package store_test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/objfile"
)

func TestBoundsAreReplacedWhenSymbolsArrive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, debugFile := newProgram(t, "gcc5.elf"), ""
		find := func([]byte) (string, error) {
			if debugFile == "" {
				return "", fs.ErrNotExist
			}
			return debugFile, nil
		}
		m := newStore(t).Module(p.key, func() (*objfile.File, error) {
			return objfile.Open(fixture.Path(t, "stripped.elf"), objfile.FunctionBounds(), objfile.Finders(debugfind.ByBuildID(find)))
		})
		if frames, err := m.Resolve(nil, p.leaf); err != nil || frames[0].Source != symbolize.BoundsSource {
			t.Fatalf("got %v and %v", frames, err)
		}
		debugFile = fixture.Path(t, "gcc5.debug")
		time.Sleep(time.Minute)
		p.expect(t, m)
	})
}

func TestBoundsChangeNoCacheEntry(t *testing.T) {
	p := newProgram(t, "gcc5.elf")
	entry := func(opts ...objfile.Option) []byte {
		dir := t.TempDir()
		index := cacheIn(t, dir).Index(p.id, func() (*objfile.File, error) { return objfile.Open(fixture.Path(t, "stripped.elf"), opts...) })
		expectError(t, index, p.leaf, symbolize.ErrNotFound)
		names, _ := filepath.Glob(filepath.Join(dir, "*.partial.gsym"))
		if len(names) != 1 {
			t.Fatalf("got the partial entries %v", names)
		}
		data, err := os.ReadFile(names[0])
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	if !bytes.Equal(entry(), entry(objfile.FunctionBounds())) {
		t.Error("the entries differ")
	}
}
