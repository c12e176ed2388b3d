package store_test

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
)

// The first release wrote this folder, and it is never made again. The values
// are those of readelf, nm and llvm-symbolizer for the two programs as they were
// then, so that no fixture that can be rebuilt has a part in this.
func TestReleasedCacheOpensWhole(t *testing.T) {
	sizes := map[string]uint64{"fail": 3, "outer": 14, "parent": 6, "_start": 44, "helper": 11}
	for _, c := range []struct {
		id       string
		complete bool
		at102a   []string
	}{
		{"989adb955e04ac39dd4b55e9cf9c1b4a540285f3", true, []string{"leaf /src/chain.h:11", "middle /src/chain.c:7", "outer /src/chain.c:12"}},
		{"be39dab0725f0b7b013de158d1cb54f7b2c60595", false, []string{"outer :0"}},
	} {
		dir := t.TempDir()
		must(t, os.CopyFS(dir, os.DirFS(fixture.Path(t, "cache"))))
		id, err := hex.DecodeString(c.id)
		must(t, err)
		asked := false
		x := cacheIn(t, dir).Index(id, func() (*objfile.File, error) {
			asked = true
			return nil, errors.New("the program is gone")
		})
		frames, err := x.Resolve(nil, 0x102a)
		must(t, err)
		var got []string
		for _, f := range frames {
			got = append(got, fmt.Sprintf("%s %s:%d", f.Function, f.File, f.Line))
		}
		if !slices.Equal(got, c.at102a) || asked == c.complete {
			t.Errorf("%s: got %q, want %q; asked for a better source: %t", c.id, got, c.at102a, asked)
		}
		covered := map[string]uint64{}
		for r := range symbolize.Ranges(x, 0, math.MaxUint64) {
			must(t, r.Err)
			covered[r.Frames[len(r.Frames)-1].Function] += r.End - r.Start
		}
		for name, size := range sizes {
			if covered[name] != size {
				t.Errorf("%s: %s has %d bytes, want %d", c.id, name, covered[name], size)
			}
		}
	}
}
