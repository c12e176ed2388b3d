package wasmmap

import "github.com/symkit/symkit/symbolize"

// A FuncIndex numbers a module's functions from its first imported one, as
// stack traces, symbol maps and the name section do.
type FuncIndex uint32

// A ModuleOffset counts bytes from the start of a module's file. Browsers,
// Node, wasmtime and source maps use it. In a trace it points at the
// instruction itself, also for callers: do not subtract 1.
type ModuleOffset uint64

// A CodeOffset counts bytes from the start of the code section's payload.
// DWARF and wazero use it. Unlike a [ModuleOffset], it survives stripping.
type CodeOffset uint64

// A Location is what an engine tells about a frame, which may be any subset of
// these. No instruction is at offset 0, so a zero offset means "unknown".
type Location struct {
	Index        FuncIndex
	HasIndex     bool
	ModuleOffset ModuleOffset
	CodeOffset   CodeOffset

	// Inexact is for WAMR, whose ModuleOffset is the start of the instruction, or
	// its end, or no module offset at all, depending on how WAMR was built.
	Inexact bool
}

// A Locator is like a [symbolize.Resolver] for a [Location], and answers from
// the most exact part of it that it can use.
type Locator interface {
	Locate(dst []symbolize.Frame, at Location) ([]symbolize.Frame, error)
}
