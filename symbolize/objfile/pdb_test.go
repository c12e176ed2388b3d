package objfile_test

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/objfile"
)

func TestPDB(t *testing.T) {
	image, alone := open(t, "pdb/x86_64.dll"), open(t, "pdb/x86_64.pdb")
	for f, addr := range map[*objfile.File]uint64{image: 0x180001005, alone: 0x1005} {
		frames, err := f.Resolve(nil, addr)
		if err != nil || frames[0].Function != "before" || frames[0].Line != 23 || frames[0].Entry != addr-5 || frames[0].Source != "pdb" {
			t.Errorf("%s: got %+v and %v", f.Format(), frames, err)
		}
		if info := f.Info(); !info.HasLines || len(info.Problems) > 0 || f.Incomplete() {
			t.Errorf("got %+v", info)
		}
	}
	want, _ := image.Identity()
	has, _ := alone.Identity()
	if err := debugfind.Match(want, has); err != nil || has.DebugID() != want.DebugID() || has.Arch != "x86_64" || !alone.Layout().Relative {
		t.Errorf("got %+v and %v, want %+v", has, err, want)
	}
}

func TestPDBMustMatch(t *testing.T) {
	data, right := fixture.Read(t, "pdb/x86_64.dll"), fixture.Read(t, "pdb/x86_64.pdb")
	older := slices.Clone(data)
	older[bytes.Index(older, []byte("RSDS"))+20]++
	for name, c := range map[string]struct {
		image, pdb []byte
		refusal    error
	}{
		"right":      {data, right, nil},
		"other GUID": {data, fixture.Read(t, "pdb/aarch64.pdb"), objfile.ErrMismatch},
		"other age":  {older, right, objfile.ErrMismatch},
	} {
		dir, elsewhere := t.TempDir(), t.TempDir()
		put(t, elsewhere, "x86_64.pdb", c.pdb)
		f, err := objfile.Open(put(t, dir, "renamed.dll", c.image), objfile.DebugDirs(elsewhere))
		if err != nil {
			t.Fatal(err)
		}
		defer f.Close()
		if !slices.ContainsFunc(f.Info().Searches, func(s objfile.Search) bool { return s.For == "pdb" && errors.Is(s.Err, c.refusal) }) {
			t.Errorf("%s: got %+v", name, f.Info().Searches)
		}
		if c.refusal != nil {
			expectMiss(t, f, f.ImageBase()+0x10, symbolize.ErrNeedsPDB)
		} else {
			expectMiss(t, f, f.ImageBase()+0x10, symbolize.ErrBetweenSymbols)
		}
	}
}
