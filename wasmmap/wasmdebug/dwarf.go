package wasmdebug

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"sync/atomic"

	"github.com/symkit/symkit/dwarfidx"
	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/wasmmap"
)

// A dwarfLink resolves module offsets through the DWARF of one file.
type dwarfLink struct {
	*dwarfSource
	binding
}

type dwarfSource struct {
	account *budget.Account
	wasm    *wasmmap.Module
	read    func() ([]byte, error) // nil for the module's own DWARF

	file   once.Cell[debugFile]
	dwarf  once.Cell[dwarfTable]
	strays atomic.Bool // whether a lookup has met a function out of its place
}

// A debugFile has been compared with the module as far as needs no DWARF.
type debugFile struct {
	*wasmmap.Module
	names            symbolize.Resolver
	sameID, sameCode bool
	index            *dwarfidx.Index // nil if there is no DWARF to use
	size             int             // of what was read
	refusal          error
}

type dwarfTable struct {
	index   *dwarfidx.Index // nil if there is no DWARF
	misfit  error           // what it means that a function is out of its place
	refusal error
}

// hasDWARF is false for the empty unit that makes wazero keep its offsets.
func hasDWARF(wasm *wasmmap.Module) bool {
	const emptyUnit = 11
	return len(wasm.CustomSection(".debug_info")) > emptyUnit
}

func newIndex(wasm *wasmmap.Module, account *budget.Account) *dwarfidx.Index {
	sections := dwarfidx.Sections{}
	for _, name := range []string{"abbrev", "addr", "aranges", "info", "line", "line_str", "ranges", "rnglists", "str", "str_offsets", "types"} {
		if data := wasm.CustomSection(".debug_" + name); data != nil {
			sections[".debug_"+name] = io.NewSectionReader(section.NewReader(bytes.NewReader(data), account), 0, int64(len(data)))
		}
	}
	// Binaryen moves dead code to 0, and wasm-ld to the last two addresses.
	return dwarfidx.New(sections, binary.LittleEndian, dwarfidx.CodeRange(1, math.MaxUint32-1))
}

func (d *dwarfLink) openFile() (*debugFile, error) {
	return d.file.GetContext(d.ctx, func(f *debugFile) error {
		if d.read == nil {
			*f = debugFile{Module: d.wasm, sameCode: true, index: newIndex(d.wasm, d.account)}
			return nil
		}
		if err := d.ctx.Err(); err != nil {
			return err
		}
		data, err := d.read()
		if err != nil {
			return fmt.Errorf("debug file: %w", err)
		}
		if f.Module, err = wasmmap.NewModule(data); err != nil {
			f.refusal = fmt.Errorf("debug file: %w", err)
			return nil
		}
		f.names, f.size, f.refusal = f.NamesByIndex(), len(data), f.compare(d.wasm)
		if f.refusal != nil {
			*f = debugFile{refusal: f.refusal} // which lets the bytes go
			return nil
		}
		d.account.Grant(int64(len(data)))
		if hasDWARF(f.Module) {
			f.index = newIndex(f.Module, d.account)
		}
		return nil
	})
}

func (d *dwarfLink) load() (*dwarfTable, error) {
	t, err := d.dwarf.GetContext(d.ctx, func(t *dwarfTable) error {
		f, err := d.openFile()
		if err != nil {
			return err
		}
		t.refusal, t.index = f.refusal, f.index
		if t.index == nil {
			return nil
		}
		return t.judge(d.ctx, d.wasm, f)
	})
	switch {
	case err != nil:
		return nil, err
	case t.refusal != nil:
		return nil, t.refusal
	case t.index == nil:
		return nil, symbolize.ErrNotFound
	}
	return t, nil
}

func (d *dwarfLink) Resolve(dst []symbolize.Frame, offset uint64) ([]symbolize.Frame, error) {
	f, err := d.wasm.FuncAt(wasmmap.ModuleOffset(offset))
	if err != nil {
		return dst, err
	}
	t, err := d.load()
	if err != nil {
		return dst, err
	}
	code, _ := d.wasm.CodeOffset(wasmmap.ModuleOffset(offset))
	frames, err := d.bind(t.index).Resolve(dst, uint64(code))
	if err == nil {
		err = d.place(t, frames[len(dst):], f)
	}
	if err != nil {
		return dst, err
	}
	return frames, nil
}

// place moves frames to module offsets, if they are those of f.
func (d *dwarfLink) place(t *dwarfTable, frames []symbolize.Frame, f wasmmap.Func) error {
	start, _ := d.wasm.CodeOffset(f.Start)
	if entry := frames[len(frames)-1].Entry; entry != 0 && entry != uint64(start) {
		d.strays.Store(true)
		return t.misfit
	}
	for i := range frames {
		frames[i].Entry = uint64(f.Start)
	}
	return nil
}

func (d *dwarfLink) ResolveBatch(ctx context.Context, offsets []uint64) ([]symbolize.Result, error) {
	results := make([]symbolize.Result, len(offsets))
	codes, places := make([]uint64, 0, len(offsets)), make([]int, 0, len(offsets))
	for i, offset := range offsets {
		if _, results[i].Err = d.wasm.FuncAt(wasmmap.ModuleOffset(offset)); results[i].Err == nil {
			code, _ := d.wasm.CodeOffset(wasmmap.ModuleOffset(offset))
			codes, places = append(codes, uint64(code)), append(places, i)
		}
	}
	if len(codes) == 0 {
		return results, nil
	}
	t, err := d.load()
	if err != nil {
		for _, i := range places {
			results[i].Err = err
		}
		return results, nil
	}
	answers, err := symbolize.Batch(ctx, t.index, codes)
	if err != nil {
		return nil, err
	}
	for n, i := range places {
		results[i] = answers[n]
		if results[i].Err == nil {
			f, _ := d.wasm.FuncAt(wasmmap.ModuleOffset(offsets[i]))
			if err := d.place(t, results[i].Frames, f); err != nil {
				results[i] = symbolize.Result{Err: err}
			}
		}
	}
	return results, nil
}

// resolveName answers for a function index from the debug file's name section.
// It leaves errors to the link's other lookups, so that a chain has each once.
func (d *dwarfLink) resolveName(dst []symbolize.Frame, index uint64) ([]symbolize.Frame, error) {
	f, _ := d.openFile()
	if f == nil || f.refusal != nil || !f.sameCode {
		return dst, symbolize.ErrNotFound
	}
	return f.names.Resolve(dst, index)
}

func (d *dwarfLink) problems() (problems []error) {
	f, err := d.openFile()
	if err != nil {
		return []error{err}
	}
	if f.refusal != nil {
		return []error{f.refusal}
	}
	var inFile []error
	if d.read != nil {
		inFile = f.Problems()
	}
	switch t, err := d.load(); {
	case err == symbolize.ErrNotFound:
		if !f.sameCode || f.CustomSection("name") == nil {
			inFile = append(inFile, errNoDWARF)
		}
	case err != nil:
		problems = append(problems, err)
	default:
		if d.strays.Load() {
			problems = append(problems, t.misfit)
		}
		inFile = append(inFile, symbolize.Problems(d.bind(t.index))...)
	}
	for _, err := range inFile {
		if d.read != nil {
			err = fmt.Errorf("debug file: %w", err)
		}
		problems = append(problems, err)
	}
	return problems
}
