package pprof_test

import (
	"testing"

	"github.com/google/pprof/profile"

	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/pprof"
)

func TestFileOptionsReachTheFiles(t *testing.T) {
	p := new(profile.Profile)
	l := loadLeaf(t, p, "gcc5.elf")
	if err := pprof.Symbolize(t.Context(), p, pprof.FileOptions(objfile.NamesOnly())); err != nil {
		t.Fatal(err)
	}
	if len(l.Line) != 1 || l.Line[0].Function.Name != "outer" || l.Line[0].Line != 0 {
		t.Errorf("got%s\nwant only the name outer", describe(l))
	}
}
