package luajit

import "maps"

// An origin is what a value is known to be, apart from an offset.
type origin uint8

const (
	unknown origin = iota
	number
	stackTop    // the stack pointer at the function's start
	luaState    // the first argument of an exported function
	globalState // what the lua_State's glref points at
	field       // loaded from the global state, at from
	tableEntry  // loaded from a table within the global state, at from
)

type value struct {
	origin  origin
	indexed bool // an unknown number has been added
	offset  int64
	from    int64
}

func constant(n int64) value { return value{origin: number, offset: n} }

func (v value) plus(other value) value {
	if v.origin <= number && other.origin != unknown {
		v, other = other, v
	}
	switch {
	case v.origin == unknown:
	case other.origin == number:
		v.offset += other.offset
	case v.origin > number && other.origin == unknown:
		v.indexed = true
	default:
		return value{}
	}
	return v
}

func (v value) times(n int64) value {
	switch {
	case n == 1:
		return v
	case v.origin == number:
		return constant(v.offset * n)
	}
	return value{}
}

// narrow returns the low 32 bits, which hold no pointer.
func (v value) narrow() value {
	if v.origin == number {
		return constant(int64(uint32(v.offset)))
	}
	return value{}
}

// A state is what is known on one path through a function. Without
// optimization, compilers keep everything on the stack.
type state struct {
	registers [32]value
	stack     map[int64]value
}

func (s *state) clone() *state { return &state{registers: s.registers, stack: maps.Clone(s.stack)} }

// findings are the offsets from the global state at which code did something.
type findings struct {
	stateStores map[int64]bool // stored the lua_State
	tableJumps  map[int64]bool // jumped through a table
	counts      map[int64]bool // loaded 32 bits
	arrays      map[int64]bool // loaded a pointer, and then a word through that
}

const (
	glrefOffset  = 16 // in the lua_State of a GC64 build
	maxStackKept = 64
)

func (f *findings) load(s *state, addr value, size int) value {
	switch {
	case addr.origin == globalState && size == 4 && !addr.indexed:
		f.counts[addr.offset] = true
	case size != 8:
	case addr.origin == field:
		f.arrays[addr.from] = true
	case addr.origin == globalState && addr.indexed:
		return value{origin: tableEntry, from: addr.offset}
	case addr.indexed:
	case addr.origin == globalState:
		return value{origin: field, from: addr.offset}
	case addr.origin == luaState && addr.offset == glrefOffset:
		return value{origin: globalState}
	case addr.origin == stackTop:
		return s.stack[addr.offset]
	}
	return value{}
}

func (f *findings) store(s *state, addr value, size int, v value) {
	switch {
	case addr.indexed:
	case addr.origin == globalState && size == 8 && v == value{origin: luaState}:
		f.stateStores[addr.offset] = true
	case addr.origin == stackTop && size == 8 && v.origin > number && len(s.stack) < maxStackKept:
		s.stack[addr.offset] = v
	case addr.origin == stackTop:
		delete(s.stack, addr.offset)
	}
}
