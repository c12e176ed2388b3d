package main

import (
	"slices"
	"testing"
	"time"

	"github.com/symkit/symkit/symbolize/proc"
)

func TestOnlyReturnAddressesAreMovedBack(t *testing.T) {
	space := proc.New([]proc.Mapping{{Start: 0x1000, End: 0x2000, Path: "/gone", Executable: true}})
	defer space.Close()
	r := newRecorder(space, time.Millisecond)
	r.add([]uint64{0x1000, 0x2000})
	r.add([]uint64{0x1000, 0x2000})
	p := r.finish()
	if err := p.CheckValid(); err != nil || len(p.Sample) != 1 || !slices.Equal(p.Sample[0].Value, []int64{2, 2e6}) {
		t.Fatalf("got %v and\n%s", err, p)
	}
	for i, want := range []uint64{0x1000, 0x1fff} {
		if l := p.Sample[0].Location[i]; l.Address != want || l.Mapping != p.Mapping[0] {
			t.Errorf("got %+v, want %#x in the mapping", l, want)
		}
	}
}
