package dwarfidx_test

import (
	"fmt"
	"testing"

	"github.com/symkit/symkit/dwarfidx"
)

// Every unit claims all the code, and has one function of its own. Only one
// unit need answer, but none with another's function.
func TestOverlappingUnits(t *testing.T) {
	const units, start, size = 2000, 0x1000, 16
	f := newFile(v5)
	for i := range uint64(units) {
		at := start + size*i
		f.addUnit(code(tagUnit, start, start+size*units).add(code(tagFunction, at, at+size).with(named(fmt.Sprint("f", i)))))
	}
	f.writeUnits()
	checkAnything(t, func() *dwarfidx.Index { return f.index() }, sample(start))
	answered := 0
	for r := range f.index().ResolveRanges(start, start+size*units) {
		if r.Err != nil {
			continue
		}
		if answered++; r.Frames[0].Function != fmt.Sprint("f", (r.Start-start)/size) || r.End-r.Start != size {
			t.Errorf("got %+v", r)
		}
	}
	if t.Log(answered, "functions answer"); answered == 0 {
		t.Error("no unit answers")
	}
}
