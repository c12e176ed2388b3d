package wasmdebug

import (
	"cmp"
	"debug/dwarf"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/resolvertest"
	"github.com/symkit/symkit/wasmmap"
)

// benchInput returns the module in $SYMKIT_BENCH_WASM, or else a fixture, and in
// random order its calls that have a line. A source map beside it is used too.
func benchInput(b *testing.B) (module []byte, opts []Option, offsets []uint64) {
	path := cmp.Or(os.Getenv("SYMKIT_BENCH_WASM"), fixture.Path(b, "wasm/dwarf4.wasm"))
	module, err := os.ReadFile(path)
	if err != nil {
		b.Fatal(err)
	}
	if text, err := os.ReadFile(path + ".map"); err == nil {
		opts = append(opts, SourceMap(given(text)))
	}
	m := open(b, module, opts...)
	for _, offset := range callsOf(b, m.wasm) {
		if frames, err := m.Resolve(nil, offset); err == nil && frames[0].Line > 0 {
			offsets = append(offsets, offset)
		}
	}
	if len(offsets) == 0 {
		b.Fatal("no call has a line: ", m.Problems())
	}
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(offsets), func(i, j int) { offsets[i], offsets[j] = offsets[j], offsets[i] })
	return module, opts, offsets
}

func BenchmarkModule(b *testing.B) {
	module, opts, offsets := benchInput(b)
	b.Logf("%d bytes, %d calls with lines", len(module), len(offsets))
	resolvertest.Benchmark(b, func() (symbolize.Resolver, error) { return New(module, opts...) }, offsets)
}

// BenchmarkDebugDWARF is the peer of BenchmarkModule/warm.
func BenchmarkDebugDWARF(b *testing.B) {
	module, _, offsets := benchInput(b)
	m := open(b, module)
	if !hasDWARF(m.wasm) {
		b.Skip("the module has no DWARF")
	}
	w := newWalker(b, m.wasm)
	lookup := func(i int) (line, depth int) {
		code, _ := m.wasm.CodeOffset(wasmmap.ModuleOffset(offsets[i%len(offsets)]))
		return w.lookup(uint64(code))
	}
	for i := range min(len(offsets), 20) {
		frames := resolve(b, m, offsets[i])
		if line, depth := lookup(i); line != frames[0].Line || depth != len(frames) {
			b.Fatalf("at %#x the peer has line %d and %d frames, and we have %v", offsets[i], line, depth, frames)
		}
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		lookup(i)
	}
}

// A walker seeks the unit, and scans its entries and line table, on each lookup.
type walker struct{ data *dwarf.Data }

func newWalker(b *testing.B, wasm *wasmmap.Module) *walker {
	s := func(name string) []byte { return wasm.CustomSection(".debug_" + name) }
	data, err := dwarf.New(s("abbrev"), nil, nil, s("info"), s("line"), nil, s("ranges"), s("str"))
	if err != nil {
		b.Fatal(err)
	}
	for _, name := range []string{"addr", "line_str", "rnglists", "str_offsets"} {
		data.AddSection(".debug_"+name, s(name))
	}
	return &walker{data: data}
}

func (w *walker) covers(e *dwarf.Entry, pc uint64) bool {
	ranges, _ := w.data.Ranges(e)
	for _, r := range ranges {
		if 0 < r[0] && r[0] <= pc && pc < r[1] {
			return true
		}
	}
	return false
}

func (w *walker) lookup(pc uint64) (line, depth int) {
	r := w.data.Reader()
	unit, err := r.SeekPC(pc)
	if err != nil {
		return 0, 0
	}
	for level, function := 1, 0; level > function; {
		e, _ := r.Next()
		if e == nil {
			break
		}
		switch e.Tag {
		case 0:
			level--
		case dwarf.TagSubprogram, dwarf.TagInlinedSubroutine:
			if !w.covers(e, pc) {
				r.SkipChildren()
				continue
			}
			if depth++; depth == 1 {
				function = level
			}
		}
		if e.Children {
			level++
		}
	}
	return w.line(unit, pc), depth
}

func (w *walker) line(unit *dwarf.Entry, pc uint64) int {
	lines, _ := w.data.LineReader(unit)
	var row, previous dwarf.LineEntry
	for dead, first := false, true; lines != nil && lines.Next(&row) == nil; previous, first = row, row.EndSequence {
		if first {
			dead = row.Address == 0
		} else if !dead && previous.Address <= pc && pc < row.Address {
			return previous.Line
		}
	}
	return 0
}
