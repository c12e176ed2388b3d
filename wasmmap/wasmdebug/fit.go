package wasmdebug

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/wasmmap"
)

var (
	// ErrDebugFileMismatch means that the debug file describes other code than
	// the module's. That includes the module as it was before wasm-opt.
	ErrDebugFileMismatch = errors.New("the debug file is from another build")

	// ErrRuinedDWARF means that DWARF does not describe the code that it came
	// with. Clang runs wasm-opt unasked when it optimizes and finds it on PATH.
	ErrRuinedDWARF = errors.New("the DWARF does not fit its own code, as happens when wasm-opt runs without -g")

	errNoDWARF = errors.New("it holds no DWARF")
)

// compare tells by build ID and by code whether f belongs to wasm. Equal IDs
// prove nothing, since wasm-opt keeps them.
func (f *debugFile) compare(wasm *wasmmap.Module) error {
	ours, theirs := wasm.BuildID(), f.BuildID()
	if len(ours) > 0 && len(theirs) > 0 {
		if f.sameID = bytes.Equal(ours, theirs); !f.sameID {
			return fmt.Errorf("%w: its build ID is %.64x and the module's is %.64x", ErrDebugFileMismatch, theirs, ours)
		}
	}
	ran, kept := functionsOf(wasm), functionsOf(f.Module)
	if ran.count == 0 || kept.count == 0 {
		return nil
	}
	for place := range max(ran.count, kept.count) {
		a, errA := wasm.Func(ran.first + wasmmap.FuncIndex(place))
		b, errB := f.Func(kept.first + wasmmap.FuncIndex(place))
		if isDamage(errA) || isDamage(errB) {
			break // what is readable of both agrees
		}
		startA, _ := wasm.CodeOffset(a.Start)
		startB, _ := f.CodeOffset(b.Start)
		if a.Index != b.Index || startA != startB || !bytes.Equal(a.Body, b.Body) {
			return f.wrongBuild(fmt.Sprint("its code differs from the module's in function ", ran.first+wasmmap.FuncIndex(place)))
		}
	}
	f.sameCode = true
	return nil
}

func isDamage(err error) bool { return err != nil && !errors.Is(err, symbolize.ErrNotFound) }

func (f *debugFile) wrongBuild(sign string) error {
	if f.sameID {
		sign += ", though the build IDs agree, as they do after wasm-opt"
	}
	return fmt.Errorf("%w: %s", ErrDebugFileMismatch, sign)
}

// dwarfSamples bounds the units that a first lookup decodes to judge the DWARF.
const dwarfSamples = 16

// judge compares the DWARF's functions with the module's bodies. DWARF that came
// with the same code is believed once one fits. Without that, all samples must.
func (t *dwarfTable) judge(ctx context.Context, wasm *wasmmap.Module, file *debugFile) error {
	index := symbolize.WithContext(ctx, t.index)
	t.misfit = ErrRuinedDWARF
	if !file.sameCode {
		t.misfit = file.wrongBuild("its functions do not lie where the module's do")
	}
	var frames []symbolize.Frame
	var described, damaged bool
	// entryAt is 0 where the DWARF has no function, even if it has lines.
	entryAt := func(code wasmmap.CodeOffset) wasmmap.CodeOffset {
		var err error
		if frames, err = index.Resolve(frames[:0], uint64(code)); err != nil {
			damaged = damaged || isDamage(err)
			return 0
		}
		described = true
		return wasmmap.CodeOffset(frames[len(frames)-1].Entry)
	}
	var start, end, entry wasmmap.CodeOffset
	inFunction := func(f wasmmap.Func) bool {
		start, _ = wasm.CodeOffset(f.Start)
		end = start + wasmmap.CodeOffset(len(f.Body))
		if entry = entryAt(end - 1); entry == 0 {
			entry = entryAt(start)
		}
		return entry != 0 || ctx.Err() != nil
	}
	var fits, misfits int
	bodies := functionsOf(wasm)
	for range bodies.sample(dwarfSamples, inFunction) {
		if ctx.Err() != nil {
			break
		}
		if entry != start || entryAt(end-1) != start || entryAt(end) == start {
			misfits++
			continue
		}
		fits++
		if file.sameCode {
			return ctx.Err()
		}
	}
	if misfits > 0 || !described && !damaged && bodies.count > 0 && len(symbolize.Problems(index)) == 0 {
		t.refusal = t.misfit
	}
	return ctx.Err() // a lookup that it stopped has proved nothing
}
