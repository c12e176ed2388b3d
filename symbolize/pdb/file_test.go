package pdb_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/pdb"
	"github.com/symkit/symkit/symbolize/resolvertest"
)

func open(t testing.TB, data []byte) *pdb.File {
	t.Helper()
	f, err := pdb.OpenReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// The DWARF of the same objects has linkage names, of which these are the parts.
var qualified = strings.NewReplacer(
	"??$square@H@shapes@@YAHH@Z", "shapes::square", "?area@shapes@@YAHH@Z", "shapes::area",
	"?volume@Box@shapes@@QEBAHXZ", "shapes::Box::volume", "?volume@Box@shapes@@QBEHXZ", "shapes::Box::volume")

func TestAgreesWithDWARF(t *testing.T) {
	for arch, base := range map[string]uint64{"x86_64": 0x180000000, "aarch64": 0x180000000, "i686": 0x10000000} {
		f := open(t, fixture.Read(t, "pdb/"+arch+".pdb"))
		var hits []uint64
		inlined := 0
		for line := range bytes.Lines(fixture.Read(t, "pdb/"+arch+".llvm")) {
			var want struct {
				Address string
				Symbol  []struct {
					FunctionName, FileName string
					Line, Column           int
				}
			}
			if err := json.Unmarshal(line, &want); err != nil {
				t.Fatal(err)
			}
			if want.Symbol[0].Line == 0 { // padding, or code for which CodeView keeps the line before
				continue
			}
			addr, _ := strconv.ParseUint(want.Address, 0, 64)
			got, err := f.Resolve(nil, addr-base)
			same := len(got) == len(want.Symbol)
			for i := 0; same && i < len(got); i++ {
				w := want.Symbol[i]
				name := qualified.Replace(w.FunctionName)
				if arch == "i686" {
					name = strings.TrimPrefix(name, "_")
				}
				// Clang writes no columns for inlined code, and of two rows that start a function LLVM takes the one without.
				same = got[i].Function == name && got[i].File == w.FileName && got[i].Line == w.Line && (got[i].Inlined || w.Column == 0 || got[i].Column == w.Column)
			}
			if !same {
				t.Errorf("%s at %#x: got %+v and %v, want %+v", arch, addr, got, err, want.Symbol)
			}
			hits, inlined = append(hits, addr-base), inlined+len(got)-1
		}
		if inlined == 0 || len(f.Problems()) > 0 {
			t.Errorf("%s: %d inlined frames, and the problems %v", arch, inlined, f.Problems())
		}
		resolvertest.Check(t, f, hits, []uint64{0, 0xFFF, 0x2000, 1<<32 + 0x1000, math.MaxUint64})
		resolvertest.CheckNoAllocs(t, f, hits)
	}
}

// describe gives the frames at addr in one line.
func describe(f *pdb.File, addr uint64) string {
	frames, err := f.Resolve(nil, addr)
	if errors.Is(err, symbolize.ErrNotFound) {
		return "miss"
	} else if err != nil {
		return err.Error()
	}
	var text string
	for _, frame := range frames {
		text += fmt.Sprintf("%s:%d ", frame.Function, frame.Line)
	}
	return text + fmt.Sprintf("%#x", frames[0].Entry)
}

// checkRanges requires of any file that its ranges are what lookups give.
func checkRanges(t *testing.T, data []byte) {
	f, err := pdb.OpenReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return
	}
	next := uint64(0)
	for r := range f.ResolveRanges(0, math.MaxUint64) {
		if r.Start < next || r.End <= r.Start {
			t.Fatalf("the range %+v follows %#x", r, next)
		}
		next = r.End
		for _, addr := range []uint64{r.Start, r.End - 1} {
			if got, err := f.Resolve(nil, addr); !slices.Equal(got, r.Frames) && !errors.Is(err, symbolize.ErrBudget) {
				t.Fatalf("at %#x: got %+v and %v, but the range is %+v", addr, got, err, r)
			}
		}
	}
}

func TestDamageKeepsRangesTrue(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 4000 {
		streams := made(i%2 == 0)
		for range 1 + i%3 {
			if s := streams[random.IntN(len(streams))]; len(s) > 0 {
				s[random.IntN(len(s))] = byte(random.Uint32())
			}
		}
		checkRanges(t, msf(streams))
	}
}

func TestDamagedContainers(t *testing.T) {
	for _, whole := range [][]byte{msf(made(false)), msfz(made(false), 1), msfz(made(false), 2)} {
		for i := range whole {
			data := slices.Clone(whole)
			data[i] ^= 1 << (i % 8)
			checkRanges(t, data)
		}
	}
}

func FuzzFile(f *testing.F) {
	f.Add(fixture.Read(f, "pdb/x86_64.pdb"))
	f.Add(msf(made(false)))
	f.Add(msf(made(true)))
	f.Add(msfz(made(false), 1))
	f.Fuzz(checkRanges)
}
