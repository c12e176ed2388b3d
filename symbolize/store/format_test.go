package store_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/store"
	"github.com/symkit/symkit/symbolize/symtab"
)

// An ownFile is of a format that a user has added.
type ownFile struct {
	layout objfile.Layout
	names  symbolize.Resolver
}

var ownID = debugfind.Identity{BuildID: []byte("own build")}

func (ownFile) Identity() (debugfind.Identity, error)     { return ownID, nil }
func (f ownFile) Layout() objfile.Layout                  { return f.layout }
func (ownFile) Section(string) (*io.SectionReader, error) { return nil, fs.ErrNotExist }

func (f ownFile) Providers() []objfile.Provider {
	open := func(context.Context, *objfile.Target) (symbolize.Resolver, error) { return f.names, nil }
	return []objfile.Provider{{Name: "own", Open: open}}
}

func (f ownFile) addTo(t *testing.T, s *store.Store) error {
	format := objfile.Format{Name: "own", Open: func(io.ReaderAt, int64) (objfile.Container, error) { return f, nil }}
	_, err := s.Add(t.Context(), strings.NewReader("own"), 3, objfile.Formats(format))
	return err
}

func oneFunctionAt(addr uint64) symbolize.Resolver {
	return symtab.New("own", []symtab.Symbol{{Name: "f", Addr: addr, Size: 1}})
}

// These are the rows of the table in docs/sources.md.
func TestOwnFormatAnswersWhatItsLayoutConverts(t *testing.T) {
	const base, relative, offset = 0x4000, 0x110, 0x10
	segments := []objfile.Segment{{Addr: base + 0x100, MemSize: 0x100, FileSize: 0x100}}
	linked := oneFunctionAt(base + relative)
	for name, c := range map[string]struct {
		file ownFile
		want [3]error // for a link-time address, a relative one and an offset
	}{
		"relative": {ownFile{objfile.Layout{Relative: true}, oneFunctionAt(relative)}, [3]error{objfile.ErrNoLayout, nil, objfile.ErrNoLayout}},
		"empty":    {ownFile{objfile.Layout{}, linked}, [3]error{nil, objfile.ErrNoLayout, objfile.ErrNoLayout}},
		"base":     {ownFile{objfile.Layout{Base: base}, linked}, [3]error{nil, nil, objfile.ErrNoLayout}},
		"segments": {ownFile{objfile.Layout{Base: base, Segments: segments}, linked}, [3]error{}},
	} {
		s := cacheIn(t, t.TempDir())
		must(t, c.file.addTo(t, s))
		x := indexOf(s, ownID)
		var got [3]error
		_, got[0] = x.Resolve(nil, base+relative)
		_, got[1] = x.Relative().Resolve(nil, relative)
		_, got[2] = x.AddrOfOffset(offset)
		if got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestOwnFormatNeedsRangesToBeAdded(t *testing.T) {
	file := ownFile{names: symbolize.ResolverFunc(oneFunctionAt(1).Resolve)}
	if err := file.addTo(t, cacheIn(t, t.TempDir())); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("got %v, want %v", err, errors.ErrUnsupported)
	}
}

func TestUploadAnswersForAModuleOnlyWithoutItsFile(t *testing.T) {
	p, s := newProgram(t, "gcc5.elf"), cacheIn(t, t.TempDir())
	mustAdd(t, s, "gcc5.debug")
	p.expect(t, s.ModuleOf(store.Build{Key: p.key}))
	stripped := func(context.Context) (*objfile.File, error) {
		return objfile.OpenBytes(fixture.Read(t, "stripped.elf"), objfile.NoSearch())
	}
	expectError(t, s.ModuleOf(store.Build{Key: p.key, Open: stripped}), p.leaf, symbolize.ErrNotFound)
}
