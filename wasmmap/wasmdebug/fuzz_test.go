package wasmdebug

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/quick"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/wasmmap"
)

// probe checks what holds for any input: an answer is whole, belongs to the
// function that was asked about, and is the same in a batch.
func probe(t *testing.T, m *Module) {
	var offsets []uint64
	for offset := range uint64(0x100) {
		offsets = append(offsets, offset)
	}
	results, err := symbolize.Batch(t.Context(), m, offsets)
	if err != nil {
		t.Fatal(err)
	}
	for _, offset := range offsets {
		frames, err := m.Resolve(nil, offset)
		if (err == nil) == (len(frames) == 0) || !slices.Equal(frames, results[offset].Frames) {
			t.Fatalf("at %#x: %v, %v; in a batch %v", offset, frames, err, results[offset])
		}
		f, _ := m.wasm.FuncAt(wasmmap.ModuleOffset(offset))
		for i, frame := range frames {
			if frame.Entry != uint64(f.Start) || frame.Line < 0 || frame.Column < 0 || frame.Inlined == (i == len(frames)-1) {
				t.Fatalf("at %#x, in the function at %#x: %v", offset, f.Start, frames)
			}
		}
	}
	for i := range 4 {
		if frames, err := m.Locate(nil, index(wasmmap.FuncIndex(i))); err == nil && (len(frames) != 1 || frames[0].Line != 0) {
			t.Fatalf("function %d: %v", i, frames)
		}
		m.GoPCs().Resolve(nil, entryPC(i))
	}
	if slices.Contains(m.Problems(), nil) {
		t.Fatal("a problem is nil")
	}
}

func probeChain(t *testing.T, module, debug, sourceMap []byte) {
	m, err := New(module, DebugFile(given(debug)), SourceMap(given(sourceMap)))
	if err == nil {
		probe(t, m)
	} else if !errors.Is(err, wasmmap.ErrFormat) {
		t.Fatal(err)
	}
}

func FuzzChain(f *testing.F) {
	for _, name := range fixture.Glob(f, "wasm/*.wasm") {
		f.Add(read(f, name), []byte(nil), read(f, "dwarf4.wasm.map"))
		f.Add(read(f, "stripped.wasm"), read(f, name), []byte(nil))
	}
	f.Add(withData(read(f, "names.wasm"), 0x100, 0x104, 1<<31), []byte(nil), []byte(nil))
	f.Fuzz(probeChain)
}

func TestChainSurvivesChangedBytes(t *testing.T) {
	property := func(seed uint64) bool {
		r := rand.New(rand.NewPCG(seed, 0))
		inputs := [][]byte{read(t, "dwarf5.wasm"), read(t, "debug-only.wasm"), read(t, "dwarf4.wasm.map")}
		for _, input := range inputs {
			for range r.IntN(8) {
				input[r.IntN(len(input))] = byte(r.Uint32())
			}
		}
		probeChain(t, inputs[0], inputs[1], inputs[2])
		return true
	}
	if err := quick.Check(property, seeded()); err != nil {
		t.Error(err)
	}
}

func FuzzSourceMap(f *testing.F) {
	module, text := read(f, "stripped.wasm"), read(f, "dwarf4.wasm.map")
	f.Add(text)
	f.Add(gzipped(text))
	f.Add([]byte(`{"sourceRoot":"r","names":["n"],"sources":["a",null],"mappings":"mEAAAA,E,FCCC;"}`))
	f.Fuzz(func(t *testing.T, text []byte) { probe(t, open(t, module, SourceMap(given(text)))) })
}

func FuzzInstructions(f *testing.F) {
	all, _ := open(f, read(f, "instructions.wasm")).wasm.Func(0)
	f.Add(all.Body)
	for _, text := range newerInstructions {
		f.Add([]byte("\x00" + text))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		for in := instructionsOf(body); in.next(); {
			// An instruction is the same alone, and is not whole without its last byte.
			alone := append([]byte{0}, body[in.at:in.c.Pos]...)
			whole, cut := instructionsOf(alone), instructionsOf(alone[:len(alone)-1])
			if !whole.next() || whole.c.Left() > 0 || cut.next() {
				t.Fatalf("% x", alone[1:])
			}
		}
	})
}
