package wasmdebug

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/pclntab"
	"github.com/symkit/symkit/wasmmap"
)

// ErrMovedGoFunctions means that a Go module's functions are no longer numbered
// as its table has them. [Module.GoPCs] still answers.
var ErrMovedGoFunctions = errors.New("the functions are not where Go's table has them, as happens after wasm-opt")

// A Go PC is a function's number, and below it a counter of its blocks.
const (
	counterBits     = 16
	firstGoFunction = 0x1000
)

func entryPC(place int) uint64 { return (firstGoFunction + uint64(place)) << counterBits }

// A goLink resolves through the table in a Go program's data.
type goLink struct {
	*goSource
	binding
}

type goSource struct {
	holder
	wasm    *wasmmap.Module
	program once.Cell[goProgram]
}

type goProgram struct {
	table  *pclntab.Table // nil if there is none to be had
	damage error
	moved  bool
	kept   meter.Meter // apart from the table

	bodies functions
	calls  []once.Cell[[]goCall] // for each of bodies
}

type goCall struct {
	at int    // within the body
	pc uint64 // that has the call's line
}

// load fails only when the context ends.
func (g *goLink) load() (*goProgram, error) {
	return g.program.GetContext(g.ctx, func(p *goProgram) error {
		var isGo bool
		isGo, p.damage = hasGoTable(g.wasm)
		if !isGo {
			return nil
		}
		return g.findTable(p)
	})
}

func (g *goLink) findTable(p *goProgram) error {
	account := budget.Of(g)
	mem, damage := goMemory(g.wasm)
	r, release := section.NewReader(mem, account).Under(g.ctx)
	defer release()
	// The search also reads the zeros between segments, which are not stored.
	image, span := mem.image(r)
	search := span / 2
	if err := account.Bulk().Afford(search); err != nil {
		p.damage = section.Exceeded(dataSection, 0, err)
		return nil
	}
	table, err := pclntab.New(image)
	if err == nil {
		p.table, p.bodies = table, functionsOf(g.wasm)
		p.moved = p.hasMoved(g.ctx)
	}
	if err := g.ctx.Err(); err != nil {
		account.Refund(search)
		return err
	}
	p.damage = damage
	switch {
	case err == nil:
		p.calls = make([]once.Cell[[]goCall], p.bodies.count)
		p.kept.Account = account
		p.kept.Add(mem.size(), meter.Slice(p.calls))
	case isDamage(err):
		p.damage = cmp.Or(damage, err)
	case g.wasm.CustomSection("go:buildid") != nil: // others may hold those bytes as data
		p.damage = cmp.Or(damage, error(&symbolize.DamageError{Section: dataSection, Cause: "no module record leads to Go's table"}))
	}
	return nil
}

// hasMoved compares the numbers of some functions with the return PCs in them.
func (p *goProgram) hasMoved(ctx context.Context) bool {
	const samples = 16
	var inPlace, moved int
	var own bool
	storesPC := func(f wasmmap.Func) (stores bool) {
		own = false
		eachGoCall(f.Body, func(_ instructions, returnPC uint64) {
			stores = true
			own = own || returnPC>>counterBits == entryPC(int(f.Index-p.bodies.first))>>counterBits
		})
		return stores || ctx.Err() != nil
	}
	for range p.bodies.sample(samples, storesPC) {
		if own {
			inPlace++
		} else {
			moved++
		}
	}
	// One may be assembly that stores some other function's address.
	return moved > 1 || moved > inPlace
}

// eachGoCall finds the calls before which Go pushes a return PC on its own
// stack: an i64.const, an i64.store, and then straight code up to the call.
func eachGoCall(body []byte, found func(call instructions, returnPC uint64)) {
	var previous byte
	var stored uint64
	for in := instructionsOf(body); in.next(); previous = in.op {
		switch {
		case in.op == opI64Store:
			stored = 0
			if previous == opI64Const {
				stored = uint64(in.constant)
			}
		case (in.op == opCall || in.op == opCallIndirect) && stored >= entryPC(0):
			found(in, stored)
			stored = 0
		case in.op < opDrop:
			stored = 0
		}
	}
}

// callsIn fails only when the context ends.
func (g *goLink) callsIn(p *goProgram, f wasmmap.Func) (*[]goCall, error) {
	place := int(f.Index - p.bodies.first)
	return p.calls[place].GetContext(g.ctx, func(calls *[]goCall) error {
		entry := entryPC(place)
		eachGoCall(f.Body, func(call instructions, returnPC uint64) {
			switch {
			case returnPC>>counterBits != entry>>counterBits:
			case call.op == opCall && g.isSigpanic(p, call.callee):
				// As after a signal, this PC is the faulting one itself.
				*calls = append(*calls, goCall{at: call.at, pc: returnPC})
			case returnPC > entry:
				*calls = append(*calls, goCall{at: call.at, pc: returnPC - 1})
			}
		})
		if err := g.ctx.Err(); err != nil {
			return err
		}
		const cellSize = 64
		p.kept.Add(cellSize, meter.Slice(*calls))
		return nil
	})
}

func (g *goLink) isSigpanic(p *goProgram, callee uint64) bool {
	frames, err := g.bind(p.table).Resolve(nil, entryPC(0)+(callee-uint64(p.bodies.first))<<counterBits)
	return err == nil && frames[len(frames)-1].Function == "runtime.sigpanic"
}

// usable says why the table cannot answer for the module's functions.
func (p *goProgram) usable() error {
	switch {
	case p.table == nil:
		return cmp.Or(p.damage, symbolize.ErrNotFound)
	case p.moved:
		return ErrMovedGoFunctions
	}
	return nil
}

// Resolve takes a module offset, and gives a line only for a call.
func (g *goLink) Resolve(dst []symbolize.Frame, offset uint64) ([]symbolize.Frame, error) {
	if p := g.program.Peek(); p != nil && p.table == nil && p.damage == nil {
		return dst, symbolize.ErrNotFound // other languages pass by here for every name
	}
	f, err := g.wasm.FuncAt(wasmmap.ModuleOffset(offset))
	if err != nil {
		return dst, err
	}
	p, err := g.load()
	if err != nil {
		return dst, err
	}
	if err := p.usable(); err != nil {
		return dst, err
	}
	found, err := g.callsIn(p, f)
	if err != nil {
		return dst, err
	}
	calls := *found
	i, isCall := slices.BinarySearchFunc(calls, int(offset-uint64(f.Start)), func(c goCall, at int) int { return c.at - at })
	var frames []symbolize.Frame
	if isCall {
		frames, err = g.bind(p.table).Resolve(dst, calls[i].pc)
	}
	if !isCall || err != nil {
		frames, err = g.resolveIndex(dst, uint64(f.Index))
	}
	for i := len(dst); i < len(frames); i++ {
		frames[i].Entry = uint64(f.Start)
	}
	return frames, err
}

func (g *goLink) resolveIndex(dst []symbolize.Frame, index uint64) ([]symbolize.Frame, error) {
	p, err := g.load()
	if err != nil {
		return dst, err
	}
	if err := p.usable(); err != nil {
		return dst, err
	}
	place := index - uint64(p.bodies.first)
	if place >= uint64(p.bodies.count) {
		return dst, symbolize.ErrNotFound
	}
	frames, err := g.bind(p.table).Resolve(dst, entryPC(int(place)))
	if err != nil {
		return dst, err
	}
	return outermost(frames, len(dst)), nil
}

// goPCs resolves the PCs of Go's runtime.
type goPCs struct {
	holder
	link *goLink
}

func (r goPCs) WithContext(ctx context.Context) symbolize.Resolver {
	r.link = &goLink{goSource: r.link.goSource, binding: binding{ctx: ctx}}
	return r
}

func (r goPCs) Resolve(dst []symbolize.Frame, pc uint64) ([]symbolize.Frame, error) {
	g := r.link
	p, err := g.load()
	if err != nil {
		return dst, err
	}
	if p.table == nil {
		return dst, p.usable()
	}
	return g.bind(p.table).Resolve(dst, pc)
}

func (g *goLink) problems() (problems []error) {
	p, err := g.load()
	if err != nil {
		return []error{err}
	}
	if p.damage != nil {
		problems = append(problems, p.damage)
	}
	if p.moved {
		problems = append(problems, ErrMovedGoFunctions)
	}
	if p.table != nil {
		problems = append(problems, symbolize.Problems(g.bind(p.table))...)
	}
	return problems
}
