package wasmdebug

import (
	"encoding/binary"
	"errors"
	"math/rand"
	"path"
	"runtime"
	"slices"
	"testing"
	"testing/quick"

	"github.com/google/go-cmp/cmp"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/wasmmap"
)

// Facts about dwarf4.wasm and its kin, from Node and llvm-objdump.
const (
	codeStart = 0x40

	middleStart, middleCall = 0x42, 0x47
	leafStart, trapAt       = 0x5d, 0x67
	runStart, runCall       = 0x78, 0x7d

	middleIndex, leafIndex, runIndex = 0, 1, 2

	checkSymbol  = "_ZN4demoL5checkEi"
	leafSymbol   = "_ZN4demo3BoxIiE4leafEiPKc"
	middleSymbol = "_ZN4demo6middleEi"
	middleName   = "demo::middle(int)"
)

func read(t testing.TB, name string) []byte { return fixture.Read(t, "wasm/"+name) }

func given(data []byte) func() ([]byte, error) { return func() ([]byte, error) { return data, nil } }

func open(t testing.TB, module []byte, opts ...Option) *Module {
	t.Helper()
	m, err := New(module, opts...)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func index(i wasmmap.FuncIndex) wasmmap.Location { return wasmmap.Location{Index: i, HasIndex: true} }

func locate(t testing.TB, m *Module, at wasmmap.Location) []symbolize.Frame {
	t.Helper()
	frames, err := m.Locate(nil, at)
	if err != nil {
		t.Fatalf("at %+v: %v", at, err)
	}
	return frames
}

func resolve(t testing.TB, r symbolize.Resolver, addr uint64) []symbolize.Frame {
	t.Helper()
	frames, err := r.Resolve(nil, addr)
	if err != nil {
		t.Fatalf("at %#x: %v", addr, err)
	}
	return frames
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// wantProblems checks that m has one problem for each of want.
func wantProblems(t testing.TB, m *Module, want ...error) {
	t.Helper()
	if got := m.Problems(); !slices.EqualFunc(got, want, errors.Is) {
		t.Errorf("problems %v, want %v", got, want)
	}
}

// A position is what all sources of lines agree on.
type position struct {
	Function, File string
	Line           int
}

func marked(t testing.TB, function, mark string) position {
	file, line := fixture.Line(t, mark)
	return position{function, file, line}
}

func positions(frames []symbolize.Frame) (ps []position) {
	for _, f := range frames {
		ps = append(ps, position{f.Function, path.Base(f.File), f.Line})
	}
	return ps
}

const header = "\x00asm\x01\x00\x00\x00"

func sized(data []byte) []byte { return append(binary.AppendUvarint(nil, uint64(len(data))), data...) }

func wasmSection(id byte, payload []byte) []byte { return append([]byte{id}, sized(payload)...) }

func custom(name string, payload []byte) []byte {
	return wasmSection(0, append(sized([]byte(name)), payload...))
}

// emptyUnit is what makes wazero keep code offsets.
var emptyUnit = custom(".debug_info", []byte{7, 0, 0, 0, 4, 0, 0, 0, 0, 0, 4})

func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func seeded() *quick.Config { return &quick.Config{MaxCount: 300, Rand: rand.New(rand.NewSource(1))} }

// callsOf returns the module offset of every call, which is what stacks hold.
func callsOf(t testing.TB, wasm *wasmmap.Module) (offsets []uint64) {
	bodies := functionsOf(wasm)
	for place := range bodies.count {
		f := bodies.at(place)
		in := instructionsOf(f.Body)
		for in.next() {
			if in.op == opCall || in.op == opCallIndirect {
				offsets = append(offsets, uint64(f.Start)+uint64(in.at))
			}
		}
		if in.failed() || in.op != 0x0b {
			t.Fatalf("function %d does not decode at %#x", f.Index, in.at)
		}
	}
	return offsets
}
