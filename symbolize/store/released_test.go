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
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/store"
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

// storesOf returns a store on the cache of the second release, and one on its bucket.
func storesOf(t *testing.T) []*store.Store {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(fixture.Path(t, "released-2/cache"))))
	return []*store.Store{cacheIn(t, dir), bucketOf(t, "released-2/bucket").replica(t)}
}

// The IDs and addresses are those of recipes/released.sh.
func TestReleasedEntriesAnswerByEachID(t *testing.T) {
	const buildID = "11111111111111111111111111111111aaaaaaaa"
	raw, _ := hex.DecodeString(buildID)
	hash, _ := hex.DecodeString("4707612029e2af671f38b6cb546fef0b")
	for _, s := range storesOf(t) {
		for _, id := range []debugfind.Identity{
			{BuildID: raw}, {CodeID: buildID}, {BreakpadID: "111111111111111111111111111111110"},
			{GoBuildID: "few-code"}, {FileHash: hash}, {Key: "release 7"},
		} {
			x := indexOf(s, id)
			if frames, err := x.Relative().Resolve(nil, 0x1020); err != nil || frames[0].Function != "f2" {
				t.Errorf("%v: got %v and %v", id, frames, err)
			}
			if addr, err := x.AddrOfOffset(0x1020); addr != 0x401020 {
				t.Errorf("%v: got %#x and %v", id, addr, err)
			}
		}
	}
}

// This entry is from a Breakpad file of a program for x86-64, which may be linked at 0x200000.
func TestReleasedRelativeEntryKeepsItsLayout(t *testing.T) {
	for _, s := range storesOf(t) {
		x := indexOf(s, debugfind.Identity{BreakpadID: "95DB9A98045E39ACDD4B55E9CF9C1B4A0"})
		for _, r := range []symbolize.Resolver{x, x.Relative()} {
			if frames, err := r.Resolve(nil, 0x102a); err != nil || len(frames) != 3 || frames[0].Line != 11 {
				t.Errorf("got %v and %v", frames, err)
			}
		}
		if _, err := x.Resolve(nil, 0x200000); err != objfile.ErrNoLayout {
			t.Errorf("got %v, want %v", err, objfile.ErrNoLayout)
		}
	}
}

func TestReleasedEntriesIgnoreTheSameBits(t *testing.T) {
	for _, s := range storesOf(t) {
		for id, addr := range map[string]uint64{"3333333333333333": 0x20001, "4444444444444444": 0xb400000000020000} {
			raw, _ := hex.DecodeString(id)
			frames, err := indexOf(s, debugfind.Identity{BuildID: raw}).Resolve(nil, addr)
			if err != nil || frames[0].Function != "f0" || frames[0].Entry != 0x20000 {
				t.Errorf("%s: got %v and %v", id, frames, err)
			}
		}
	}
}

func TestReleasedObjectOfManyBlocksOpensWhole(t *testing.T) {
	id, _ := hex.DecodeString("22222222222222222222222222222222bbbbbbbb")
	x := indexOf(bucketOf(t, "released-2/bucket").replica(t), debugfind.Identity{BuildID: id})
	var addrs []uint64
	for n := range uint64(2100) {
		addrs = append(addrs, 0x401000+16*n)
	}
	for _, from := range []int{2099, 0} { // a small batch goes by the landmarks
		results, err := symbolize.Batch(t.Context(), x, addrs[from:])
		must(t, err)
		for i, r := range results {
			if want := fmt.Sprint("f", from+i); r.Err != nil || r.Frames[0].Function != want {
				t.Fatalf("got %v, want %s", r, want)
			}
		}
	}
}
