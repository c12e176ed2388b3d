package wasmdebug

import (
	"fmt"
	"slices"
	"testing"

	"github.com/symkit/symkit/wasmmap"
)

func inexact(i wasmmap.FuncIndex, offset wasmmap.ModuleOffset) wasmmap.Location {
	return wasmmap.Location{Index: i, HasIndex: true, ModuleOffset: offset, Inexact: true}
}

func TestInexactOffsets(t *testing.T) {
	const callSize = 6 // wasm-ld pads the index
	m := open(t, read(t, "dwarf4.wasm"))
	equal(t, locate(t, m, inexact(middleIndex, middleCall)), resolve(t, m, middleCall))
	equal(t, locate(t, m, inexact(middleIndex, middleCall+callSize)), resolve(t, m, middleCall))
	equal(t, locate(t, m, inexact(leafIndex, trapAt)), resolve(t, m, trapAt))
	for _, offset := range []wasmmap.ModuleOffset{3, middleCall + 1, runCall} {
		equal(t, locate(t, m, inexact(middleIndex, offset)), locate(t, m, index(middleIndex)))
	}
	if frames, err := m.Locate(nil, wasmmap.Location{ModuleOffset: middleCall + 1, Inexact: true}); err == nil {
		t.Errorf("got %v", frames)
	}
}

func TestInexactOffsetBetweenTwoCalls(t *testing.T) {
	const first = len(header) + 5
	module := slices.Concat([]byte(header), wasmSection(10, slices.Concat([]byte{1}, sized([]byte{0, opCall, 0, opCall, 0, 0x0b}))))
	for lines, want := range []int{7, 0} {
		text := fmt.Appendf(nil, `{"sources":["a"],"mappings":"%s,%s"}`, segment(first, 0, 6, 0), segment(2, 0, lines, 4))
		got := locate(t, open(t, module, SourceMap(given(text)), symbols([]byte("0:f\n"))), inexact(0, wasmmap.ModuleOffset(first+2)))[0]
		if got.Function != "f" || got.Line != want || got.Column != 0 {
			t.Errorf("calls %d lines apart: got %+v", lines, got)
		}
	}
}

func TestCheckOffset(t *testing.T) {
	m := open(t, read(t, "stripped.wasm"))
	for offset, want := range map[wasmmap.ModuleOffset]error{
		middleStart: nil, middleCall: nil, trapAt: nil, middleCall + 1: ErrModuleMismatch, 3: ErrModuleMismatch, 1 << 40: ErrModuleMismatch,
	} {
		if got := m.CheckOffset(offset); got != want {
			t.Errorf("%#x: got %v", offset, got)
		}
	}
}
