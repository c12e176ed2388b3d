package store_test

import (
	"errors"
	"io/fs"
	"testing"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/store"
)

func TestListingKeepsTheModuleOpen(t *testing.T) {
	ps, s := programs(t, 2), newStore(t, store.MaxOpen(1))
	m, count := ps[0].in(s), 0
	for r := range symbolize.Ranges(m, 0, ps[0].leaf+1) {
		must(t, r.Err)
		ps[1].expect(t, ps[1].in(s))
		if r.Start <= ps[0].leaf && ps[0].leaf < r.End {
			ps[0].check(t, r.Result)
			count++
		}
	}
	ps[0].expectOpens(t, 1)
	s.Close()
	for r := range symbolize.Ranges(m, 0, 1) {
		if count++; !errors.Is(r.Err, fs.ErrClosed) {
			t.Errorf("after Close got %+v", r)
		}
	}
	if count != 2 {
		t.Errorf("got %d ranges, want that of leaf and one after Close", count)
	}
}
