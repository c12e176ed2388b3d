package demangle

import (
	"testing"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/symtab"
)

func TestWrapForwardsRanges(t *testing.T) {
	r := New(Full).Wrap(symtab.New("test", []symtab.Symbol{{Name: "_Z1fv", Addr: 16, Size: 8}}))
	count := 0
	for got := range symbolize.Ranges(r, 0, 64) {
		if count++; got.Err != nil || got.Start != 16 || got.End != 24 || got.Frames[0].Function != "f()" {
			t.Errorf("got %+v", got)
		}
	}
	if count != 1 {
		t.Errorf("got %d ranges", count)
	}
}
