package luajit

import (
	"fmt"
	"maps"
	"slices"

	"github.com/symkit/symkit/internal/format/elffile"
)

// An arch is what the walk needs to know of an architecture.
type arch struct {
	// step applies the instruction at the start of code, and returns its length
	// and how control goes on. A length of 0 means that it is not valid.
	step      func(w *walk, s *state, code []byte, pc uint64) (int, flow)
	arguments []int // the registers of the first ones
	preserved []int // across calls
	stack     int
	frameSize int64 // CFRAME_SIZE_JIT, from lj_frame.h
}

var arches = map[uint16]*arch{
	elffile.AMD64: {step: stepAMD64, arguments: []int{7, 6, 2, 1}, preserved: []int{3, 4, 5, 12, 13, 14, 15}, stack: 4, frameSize: 96},
	elffile.ARM64: {step: stepARM64, arguments: []int{0, 1, 2, 3}, preserved: []int{19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 31}, stack: 31, frameSize: 208},
}

// disassemble follows the lua_State from two exported functions.
//
// lua_cpcall enters the interpreter, which is written in assembly and so is
// the same from every compiler: it stores the state in cur_L, and jumps
// through the dispatch table. luaJIT_setmode can flush traces, for which it
// checks a number against sizetrace and indexes the array before that.
func disassemble(f *elffile.File, symbols symbolTables) (Offsets, error) {
	a := arches[f.Machine]
	if a == nil || f.WordSize != 8 || f.BigEndian {
		return Offsets{}, fmt.Errorf("no probe has the offsets, and disassembly is for amd64 and arm64, not ELF machine %d with words of %d bytes", f.Machine, f.WordSize)
	}
	entering, err := walkFrom(f, a, symbols, "lua_cpcall")
	if err != nil {
		return Offsets{}, err
	}
	curL, err := only(entering.stateStores, "lua_cpcall stores the lua_State; it may not be a GC64 build")
	if err != nil {
		return Offsets{}, err
	}
	dispatch, err := only(entering.tableJumps, "lua_cpcall jumps through a table")
	if err != nil {
		return Offsets{}, err
	}
	flushing, err := walkFrom(f, a, symbols, "luaJIT_setmode")
	if err != nil {
		return Offsets{}, err
	}
	const sizeAfterArray = 12 // trace, freetrace, sizetrace
	maps.DeleteFunc(flushing.arrays, func(offset int64, _ bool) bool { return offset <= curL || !flushing.counts[offset+sizeAfterArray] })
	traces, err := only(flushing.arrays, "luaJIT_setmode reads an array of traces; the JIT may be compiled out")
	if err != nil {
		return Offsets{}, err
	}
	return plausible(FromDisassembly, curL, dispatch, traces, a.frameSize)
}

func only(offsets map[int64]bool, where string) (int64, error) {
	found := slices.Sorted(maps.Keys(offsets))
	if len(found) != 1 {
		return 0, fmt.Errorf("disassembly found %d offsets, not one, at which %s", len(found), where)
	}
	return found[0], nil
}
