package symbolize

import (
	"cmp"
	"fmt"

	"github.com/symkit/symkit/internal/escape"
)

// A Stack is a resolved call stack, innermost first.
type Stack []StackEntry

// A StackEntry is the answer for one address of a [Stack].
type StackEntry struct {
	PC uint64 // as it was given
	Result
}

// ResolveStack resolves a stack from a signal handler or a sampler: the
// address at which the thread was interrupted, and then return addresses.
//
// A return address may lie in the next line or even the next function, so it is
// looked up less 1. On 32-bit Arm, clear the Thumb bit first.
func ResolveStack[PC ~uint32 | ~uint64 | ~uintptr](r Resolver, pcs []PC) Stack {
	return resolveStack(r, pcs, 1)
}

// ResolveCallers is like [ResolveStack] for return addresses only, as from
// backtrace(3) or runtime.Callers.
func ResolveCallers[PC ~uint32 | ~uint64 | ~uintptr](r Resolver, pcs []PC) Stack {
	return resolveStack(r, pcs, 0)
}

func resolveStack[PC ~uint32 | ~uint64 | ~uintptr](r Resolver, pcs []PC, exact int) Stack {
	stack := make(Stack, len(pcs))
	for i, pc := range pcs {
		addr := uint64(pc)
		if i >= exact && pc > 0 {
			addr--
		}
		frames, err := r.Resolve(nil, addr)
		stack[i] = StackEntry{PC: uint64(pc), Result: Result{Frames: frames, Err: err}}
	}
	return stack
}

// String gives a line for each frame, or for an address without any, the
// reason. Control characters in names are escaped.
func (s Stack) String() string {
	var out []byte
	for i, entry := range s {
		line := func(text string) {
			out = append(escape.Append(fmt.Appendf(out, "#%-2d %#012x ", i, entry.PC), text), '\n')
		}
		if len(entry.Frames) == 0 {
			line(fmt.Sprintf("?? (%v)", cmp.Or(entry.Err, ErrNotFound)))
		}
		for _, f := range entry.Frames {
			line(f.describe(entry.PC))
		}
	}
	return string(out)
}

func (f *Frame) describe(pc uint64) string {
	text := cmp.Or(f.Function, "??")
	if f.Line == 0 && !f.Inlined && f.Entry != 0 && pc >= f.Entry {
		text += fmt.Sprintf("+%#x", pc-f.Entry)
	}
	if f.File != "" || f.Line != 0 {
		text += " at " + cmp.Or(f.File, "??")
	}
	if f.Line != 0 {
		text += fmt.Sprint(":", f.Line)
		if f.Column != 0 {
			text += fmt.Sprint(":", f.Column)
		}
	}
	if f.Inlined {
		text += " (inlined)"
	}
	return text
}
