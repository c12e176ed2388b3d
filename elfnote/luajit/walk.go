package luajit

import (
	"fmt"
	"slices"

	"github.com/symkit/symkit/internal/format/elffile"
	"github.com/symkit/symkit/internal/section"
)

// A flow says how control goes on after an instruction. The zero value is
// to the next one.
type flow struct {
	kind   flowKind
	target value
}

type flowKind uint8

const (
	onward flowKind = iota
	branch
	jump
	call
	stop
)

// A walk follows the paths through a function and those that it calls,
// visiting each instruction once, and notes what they do with the global state.
type walk struct {
	findings
	*arch
	code    *section.Section
	start   uint64 // the address of code
	window  section.Window
	visited map[uint64]int // the lengths of instructions
	err     error
}

const (
	// Far more than the two functions and their callees have.
	maxSteps = 50_000
	// Even without optimization, the code that matters is one call away.
	maxCallDepth = 1
)

func walkFrom(f *elffile.File, a *arch, symbols symbolTables, name string) (*findings, error) {
	symbol, err := symbols.find(name)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(f.Segments, func(s elffile.Segment) bool {
		return s.Type == elffile.SegmentLoad && symbol.Addr-s.Addr < s.FileSize
	})
	if i < 0 {
		return nil, fmt.Errorf("the code of %s is not in the file: it may be a debug file", name)
	}
	w := &walk{arch: a, start: f.Segments[i].Addr, visited: map[uint64]int{}}
	if w.code, err = f.Memory("code", w.start); err != nil {
		return nil, err
	}
	w.findings = findings{stateStores: map[int64]bool{}, tableJumps: map[int64]bool{}, counts: map[int64]bool{}, arrays: map[int64]bool{}}
	var first state
	first.registers[a.arguments[0]] = value{origin: luaState}
	w.function(symbol.Addr, symbol.Addr+symbol.Size, &first, 0)
	return &w.findings, w.err
}

type path struct {
	pc uint64
	*state
}

// function walks the function at entry, which ends at end if that is known.
func (w *walk) function(entry, end uint64, caller *state, depth int) {
	s := &state{stack: map[int64]value{}}
	for _, r := range w.arguments {
		if v := caller.registers[r]; v.origin != stackTop {
			s.registers[r] = v
		}
	}
	s.registers[w.stack] = value{origin: stackTop}
	atSwitch := w.follow(path{pc: entry, state: s}, depth)
	// The cases of a switch with a jump table are what has not been reached.
	for pc := entry; atSwitch != nil && pc < end; pc += uint64(w.visited[pc]) {
		w.follow(path{pc: pc, state: atSwitch.clone()}, depth)
		if w.visited[pc] == 0 {
			break
		}
	}
}

// follow returns the state at a jump whose target is not known, if it meets one.
func (w *walk) follow(first path, depth int) (atSwitch *state) {
	for open := []path{first}; len(open) > 0; {
		p := open[0]
		open = open[1:]
		for going := true; going; {
			length, next := w.visit(p)
			target, direct := uint64(next.target.offset), next.target.origin == number
			switch p.pc += uint64(length); {
			case length == 0 || next.kind == stop:
				going = false
			case next.kind == branch && direct:
				open = append(open, path{pc: target, state: p.clone()})
			case next.kind == jump && direct:
				p.pc = target
			case next.kind == jump && next.target.origin == tableEntry:
				w.tableJumps[next.target.from], going = true, false
			case next.kind == jump:
				atSwitch, going = p.state, false
			case next.kind == call:
				if direct && depth < maxCallDepth && w.passesPointer(p.state) {
					w.function(target, target, p.state, depth+1)
				}
				w.forgetScratch(p.state)
			}
		}
	}
	return atSwitch
}

// visit returns a length of 0 where the path ends.
func (w *walk) visit(p path) (int, flow) {
	offset := p.pc - w.start
	if _, seen := w.visited[p.pc]; seen || offset >= w.code.Size || w.err != nil {
		return 0, flow{}
	}
	if len(w.visited) == maxSteps {
		w.err = w.code.Damage(offset, "the paths through a function exceed the limit of %d instructions", maxSteps)
		return 0, flow{}
	}
	const maxLength = 15
	code, err := w.window.Read(w.code, offset, min(maxLength, w.code.Size-offset), 1<<10)
	w.err = err
	if err != nil {
		return 0, flow{}
	}
	length, next := w.step(w, p.state, code, p.pc)
	w.visited[p.pc] = length
	return length, next
}

func (w *walk) passesPointer(s *state) bool {
	return slices.ContainsFunc(w.arguments, func(r int) bool { return s.registers[r].origin >= luaState })
}

func (w *walk) forgetScratch(s *state) {
	for r := range s.registers {
		if !slices.Contains(w.preserved, r) {
			s.registers[r] = value{}
		}
	}
}
