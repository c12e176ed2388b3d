package pprof_test

import (
	"fmt"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/pprof"
)

func TestBoundsGiveWayToNames(t *testing.T) {
	p := new(profile.Profile)
	l := load(t, p, "stripped.elf", fixture.Mark(t, "gcc5.elf", "leaf"))
	symbolizeAll(t, p, pprof.FileOptions(objfile.FunctionBounds()))
	want := fmt.Sprintf("stripped.elf+%#x", fixture.Symbol(t, "gcc5.elf", "outer").Value)
	if len(l.Line) != 1 || l.Line[0].Function.Name != want || l.Mapping.HasFunctions {
		t.Fatalf("got%s in %+v, want %s in a mapping without functions", describe(l), l.Mapping, want)
	}
	symbolizeAll(t, p, pprof.Files(fixture.Path(t, "gcc5.elf")))
	checkLeaf(t, l)
}
