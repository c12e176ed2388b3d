package wasmdebug

import (
	"bytes"
	"math"
	"testing"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/gsym"
	"github.com/symkit/symkit/wasmmap"
)

func TestModuleCanBeIndexed(t *testing.T) {
	var file bytes.Buffer
	if _, err := gsym.Write(t.Context(), &file, open(t, read(t, "dwarf4.wasm"))); err != nil {
		t.Fatal(err)
	}
	index, err := gsym.OpenBytes(file.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	got, err := index.Resolve(nil, trapAt)
	want := trapFrames(t, leafStart)
	if err != nil || len(got) != len(want) {
		t.Fatalf("got %+v and error %v, want %+v", got, err, want)
	}
	for i := range want {
		if got[i].Function != want[i].Function || got[i].Line != want[i].Line {
			t.Errorf("got %+v, want %+v", got[i], want[i])
		}
	}
}

func TestMemoryGrowsWithEachSource(t *testing.T) {
	debug := read(t, "dwarf4.wasm")
	for name, c := range map[string]struct {
		opt   Option
		least int
	}{
		"debug file": {DebugFile(given(debug)), len(debug)},
		"source map": {SourceMap(given(read(t, "dwarf4.wasm.map"))), 1},
		"symbol map": {SymbolMap(wasmmap.SymbolMapFromBytes(read(t, "dwarf4.symbols"))), 1},
	} {
		bare, m := open(t, read(t, "stripped.wasm")), open(t, read(t, "stripped.wasm"), c.opt)
		if n := m.Memory(); n != 0 {
			t.Errorf("%s: %d bytes before any lookup", name, n)
		}
		for _, m := range []*Module{bare, m} {
			for range symbolize.Ranges(m, 0, math.MaxUint64) {
			}
		}
		if more := m.Memory() - bare.Memory(); more < int64(c.least) {
			t.Errorf("%s adds %d bytes, want at least %d", name, more, c.least)
		}
	}
}
