package textio

import (
	"slices"
	"strings"
	"testing"
)

func TestDraftEditsEarlierLines(t *testing.T) {
	var places []Place
	d := &Draft{MaxLine: MaxLine, See: func(at Place, _, _ string) { places = append(places, at) }}
	d.Pause = func(last bool) error {
		if !last {
			return nil
		}
		return d.Release(slices.Values([]Edit{
			{At: places[0], Start: 0, End: 1, Text: "O"},
			{At: places[0], Start: 2, End: 6, Text: "-"},
			{At: places[0], Start: 3, End: 3, Text: "overlaps"},
			{At: places[1], Start: 0, End: 1, Text: "overlaps"},
			{At: places[2], Start: 0, End: 5, Text: "3"},
			{At: d.End(), Text: "."},
		}))
	}
	var out strings.Builder
	if err := d.Rewrite(&out, strings.NewReader("one\r\ntwo\nthree")); err != nil || out.String() != "On-wo\n3." {
		t.Errorf("got %q and %v", out.String(), err)
	}
}
