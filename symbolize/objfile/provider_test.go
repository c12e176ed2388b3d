package objfile_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/objfile"
)

// A sideTable is an outsider's source, which names one address.
type sideTable struct {
	addr   uint64
	closed bool
}

func (s *sideTable) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	if addr != s.addr {
		return dst, symbolize.ErrNotFound
	}
	return append(dst, symbolize.Frame{Function: "side", Source: "side"}), nil
}

func (s *sideTable) Memory() int64     { return 1 << 30 }
func (s *sideTable) Problems() []error { return []error{errSide} }

func (s *sideTable) Close() error {
	s.closed = true
	return nil
}

var errSide = errors.New("a bad row")

func TestOutsidersProviderIsTreatedAsOursAre(t *testing.T) {
	dir, table := tempDir(t), &sideTable{addr: fixture.Mark(t, "gcc5.elf", "leaf")}
	beside := put(t, dir, "app.side", noteID(t, "gcc5.elf").BuildID)
	provider := objfile.Provider{Name: "side", HasLines: true, Open: func(ctx context.Context, target *objfile.Target) (symbolize.Resolver, error) {
		id, _ := target.Identity()
		if text, err := target.Section(".text"); err != nil || uint64(text.Size()) != fixture.ELF(t, "gcc5.elf").Section(".text").Size {
			t.Errorf("the code is not offered: %v", err)
		}
		return table, target.Find(ctx, debugfind.Request{Name: "../" + id.Name + ".side", Identity: id}, func(found *debugfind.File) error {
			own, _ := io.ReadAll(io.NewSectionReader(found.Reader, 0, found.Size))
			return debugfind.Match(id, debugfind.Identity{BuildID: own})
		})
	}}
	f := openPath(t, put(t, dir, "app", fixture.Read(t, "stripped.elf")), objfile.Providers(provider), objfile.DebugDirs())
	if f.Memory() > 1<<20 {
		t.Error("it is open before a lookup")
	}
	expect(t, f, table.addr, "side")
	expectMiss(t, f, table.addr+1, symbolize.ErrBetweenSymbols)
	info := f.Info()
	if info.Sources[0] != (objfile.Source{Name: "side", Path: beside}) || !info.HasLines || !slices.Contains(info.Problems, errSide) {
		t.Errorf("got %+v", info)
	}
	if f.Memory() < 1<<30 || f.Incomplete() {
		t.Errorf("got %d bytes; incomplete: %t", f.Memory(), f.Incomplete())
	}
	f.Close()
	if !table.closed {
		t.Error("it was left open")
	}

	other := openPath(t, put(t, dir, "other", fixture.Read(t, "stripped.elf")), objfile.Providers(provider), objfile.DebugDirs())
	expectMiss(t, other, table.addr, symbolize.ErrStripped)
}

func TestInfoAndMemoryFollowAnEditedChain(t *testing.T) {
	table := new(sideTable)
	f := open(t, "gcc5.elf", objfile.EditChain(func([]objfile.Link) []objfile.Link {
		return []objfile.Link{{Name: "side", Resolver: table}}
	}))
	if got := f.Info().Sources; !slices.Equal(got, []objfile.Source{{Name: "side"}}) || f.Memory() < 1<<30 {
		t.Errorf("got %v and %d bytes", got, f.Memory())
	}
	f.Close()
	if table.closed {
		t.Error("the caller's link was closed")
	}
}
