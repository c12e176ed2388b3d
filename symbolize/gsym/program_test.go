package gsym_test

import (
	"bytes"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"sort"
	"testing"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/gsym"
)

// A program is an outside resolver whose answers are made up, and so known.
type program []symbolize.Range

func (p program) from(addr uint64) program {
	return p[sort.Search(len(p), func(i int) bool { return p[i].End > addr }):]
}

func (p program) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	if p = p.from(addr); len(p) == 0 || p[0].Start > addr {
		return dst, symbolize.ErrNotFound
	}
	return append(dst, p[0].Frames...), p[0].Err
}

func (p program) ResolveRanges(start, end uint64) iter.Seq[symbolize.Range] {
	return func(yield func(symbolize.Range) bool) {
		for _, r := range p.from(start) {
			if r.Start, r.End = max(r.Start, start), min(r.End, end); r.Start >= r.End || !yield(r) {
				return
			}
		}
	}
}

func span(start, end uint64, frames ...symbolize.Frame) symbolize.Range {
	for i := range frames {
		frames[i].Inlined, frames[i].Source = i < len(frames)-1, gsym.Source
	}
	return symbolize.Range{Start: start, End: end, Result: symbolize.Result{Frames: frames}}
}

var paths = []string{
	"", "a.c", "/a.c", "/src/a.c", "/src/b.h", "/src//c.h", "src/", "/", `C:\src\a.c`, `C:\a.c`, `C:/src\a.c`, `C:\src/a.c`, "/é/\xff.c",
}

// randomProgram has gaps of all sizes, cold parts, nameless code and, with
// enough ranges in a function, some that need several records.
func randomProgram(random *rand.Rand, functions, ranges int) (p program) {
	addr := random.Uint64() >> (1 + random.IntN(63))
	for f := range functions {
		if random.IntN(3) == 0 {
			addr += random.Uint64() >> (20 + random.IntN(44))
		}
		entry := []uint64{addr, addr, 0, addr + 1, addr + 5000, addr - min(addr, 1<<29)}[random.IntN(6)]
		stack := []symbolize.Frame{{Function: fmt.Sprint("f", f), Entry: entry}}
		if f%7 == 3 {
			stack[0].Function = ""
		}
		for range 1 + random.IntN(ranges) {
			stack = slices.Clone(stack[random.IntN(min(len(stack), 3)):])
			for {
				if at := &stack[0]; random.IntN(4) == 0 {
					at.File, at.Line = paths[random.IntN(len(paths))], int(random.Int32()>>random.IntN(32))
				} else {
					at.Line = min(max(at.Line%(1<<30)+random.IntN(16)-6, 0), 1<<30)
				}
				if random.IntN(2) == 0 || len(stack) > 20 {
					break
				}
				stack = slices.Insert(stack, 0, symbolize.Frame{Function: fmt.Sprint("g", random.IntN(5)), Entry: entry})
			}
			end := addr + 1 + random.Uint64N(1<<random.IntN(10))
			p, addr = append(p, span(addr, end, stack...)), end
		}
	}
	return p
}

func write(t testing.TB, r symbolize.Resolver, opts ...gsym.Option) []byte {
	t.Helper()
	var out bytes.Buffer
	summary, err := gsym.Write(t.Context(), &out, r, opts...)
	if err != nil || summary.Size != int64(out.Len()) {
		t.Fatalf("wrote %d bytes, with %+v and error %v", out.Len(), summary, err)
	}
	return out.Bytes()
}

func open(t testing.TB, data []byte) *gsym.File {
	t.Helper()
	f, err := gsym.OpenBytes(data)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// sameAt compares what GSYM can hold.
func sameAt(t testing.TB, got, want symbolize.Resolver, addr uint64) {
	t.Helper()
	wanted, wantErr := want.Resolve(nil, addr)
	for i := range wanted {
		wanted[i].Column, wanted[i].StartLine, wanted[i].Source = 0, 0, gsym.Source
	}
	if frames, err := got.Resolve(nil, addr); !slices.Equal(frames, wanted) || (err == nil) != (wantErr == nil) {
		t.Fatalf("at %#x: got %+v and error %v\nwant %+v and error %v", addr, frames, err, wanted, wantErr)
	}
}
