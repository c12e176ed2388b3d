package pprof_test

import (
	"context"
	"debug/elf"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/breakpad"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/pprof"
	"github.com/symkit/symkit/symbolize/store"
)

func expectNamed(t *testing.T, s *store.Store, p *profile.Profile, want string) {
	t.Helper()
	err := pprof.Symbolize(t.Context(), p, pprof.Store(s))
	if lines := p.Location[0].Line; len(lines) == 0 || lines[len(lines)-1].Function.Name != want {
		t.Errorf("got %v and error %v, want %s", lines, err, want)
	}
}

func TestSharedFileOfRelativeAddresses(t *testing.T) {
	const name = "powerpc.elf" // which is linked at a fixed address
	ids, err := objfile.Identify(fixture.Path(t, name))
	if err != nil {
		t.Fatal(err)
	}
	segments, outer := fixture.ELF(t, name).Progs, fixture.Symbol(t, name, "outer").Value
	base := segments[slices.IndexFunc(segments, func(p *elf.Prog) bool { return p.Type == elf.PT_LOAD })].Vaddr
	text := fmt.Sprintf("MODULE Linux ppc %s app\nINFO CODE_ID %x\nFUNC %x 4 0 right\nFUNC %x 4 0 wrong\n", ids[0].DebugID(), ids[0].BuildID, outer-base, outer)
	s := store.New()
	defer s.Close()
	sym := s.ModuleOf(store.Build{Key: store.IdentityKey(ids[0]), Open: func(context.Context) (*objfile.File, error) {
		return objfile.OpenBytes([]byte(text), objfile.Formats(breakpad.Format))
	}})
	if _, err := sym.Relative().Resolve(nil, outer-base); err != nil {
		t.Fatal(err)
	}
	p := new(profile.Profile)
	load(t, p, name, outer)
	expectNamed(t, s, p, "right")
}

func TestIndexOfAWindowsImage(t *testing.T) {
	const start = 0x7ff000000000
	path := fixture.Path(t, "pe/msvc.dll") // whose code is at 0x1000 in the image, and at 0x400 in the file
	ids, err := objfile.Identify(path)
	if err != nil {
		t.Fatal(err)
	}
	id := ids[0]
	text := fmt.Sprintf("MODULE windows x86_64 %s %s\nFUNC 1000 4 0 right\n", id.DebugID(), id.DebugName)
	sym := debugfind.FinderFunc(func(context.Context, debugfind.Request) (*debugfind.File, error) {
		return &debugfind.File{Reader: strings.NewReader(text), Size: int64(len(text))}, nil
	})
	s := store.New(store.Cache(t.TempDir(), 1<<20))
	defer s.Close()
	index := s.IndexOf(store.Build{Key: store.BuildIDKey(id.BuildID), Open: func(context.Context) (*objfile.File, error) {
		return objfile.Open(path, objfile.Formats(breakpad.Format), objfile.Finders(sym))
	}})
	if _, err := index.Relative().Resolve(nil, 0x1000); err != nil {
		t.Fatal(err)
	}
	m := &profile.Mapping{ID: 1, Start: start, Limit: start + 1<<20, File: "gone.dll", BuildID: hex.EncodeToString(id.BuildID)}
	l := &profile.Location{ID: 1, Mapping: m, Address: start + 0x1000}
	expectNamed(t, s, &profile.Profile{Mapping: []*profile.Mapping{m}, Location: []*profile.Location{l}}, "right")
}
