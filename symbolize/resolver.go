// Package symbolize defines how addresses become source positions: the
// [Resolver] interface, the [Frame] it yields, and the combinators that build
// one resolver from others.
//
// A link-time address is the one that the linker gave the code, as nm prints it.
// In a process, code lies a load bias away from there: see [Shift].
//
// It knows no file format. Package objfile opens executables and libraries,
// and anything else that implements Resolver takes part on equal terms.
package symbolize

// A Frame is one level of source position. A zero field means "unknown".
type Frame struct {
	Function  string // the linkage name where there is one, not demangled
	File      string
	Line      int
	Column    int
	StartLine int    // where the function is declared
	Entry     uint64 // start of the physical function; a cold part may lie below it
	Inlined   bool   // inlined into the next frame
	Source    string // what answered: "dwarf", "symtab", "pclntab", ...
}

// BoundsSource is the [Frame.Source] of a frame that knows only where its function
// starts. Its Function is made up, as in "libz.so.1+0x4970", so do not store it
// as a name: a real one may arrive.
const BoundsSource = "bounds"

// A Resolver turns an address into frames.
//
// Each implementation documents which kind of address it takes, and gives
// [Frame.Entry] in the same space. It is safe for concurrent use, and the
// strings that it returns stay valid for good. Package resolvertest checks
// an implementation against this contract.
type Resolver interface {
	// Resolve appends the frames at addr to dst, innermost first: at least
	// one, and all but the last marked Inlined. It takes addr as given, so a
	// caller that holds a return address subtracts 1 first.
	//
	// On error it returns dst unchanged. An error that matches [ErrNotFound]
	// is a miss; any other means that the answer could not be read.
	Resolve(dst []Frame, addr uint64) ([]Frame, error)
}

// ResolverFunc makes a [Resolver] of a function.
type ResolverFunc func(dst []Frame, addr uint64) ([]Frame, error)

// Resolve calls f.
func (f ResolverFunc) Resolve(dst []Frame, addr uint64) ([]Frame, error) {
	return f(dst, addr)
}
