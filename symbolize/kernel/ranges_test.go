package kernel_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/kernel"
)

func TestRangesFollowTheList(t *testing.T) {
	k, err := kernel.Read(strings.NewReader(`ffffffff81000000 T _stext
ffffffff81000000 T first
ffffffff81000010 d table
ffffffff81000020 t second
ffffffff81000050 T _etext
`))
	if err != nil {
		t.Fatal(err)
	}
	list := func() (got []string) {
		for r := range symbolize.Ranges(k, 0, math.MaxUint64) {
			if r.Err != nil {
				return append(got, r.Err.Error())
			}
			got = append(got, fmt.Sprintf("%x-%x %s", uint8(r.Start), uint8(r.End), r.Frames[0].Function))
		}
		return got
	}
	if got, want := list(), []string{"0-10 first", "20-50 second"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if k.Close(); !slices.Equal(list(), []string{"file already closed"}) {
		t.Errorf("after Close got %q", list())
	}
}
