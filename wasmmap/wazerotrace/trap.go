package wazerotrace

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tetratelabs/wazero/sys"

	"github.com/symkit/symkit/wasmmap"
)

// A Trap is an error from wazero with the stack at which it arose: a trapping
// instruction, a panic in a host function, or an exit.
type Trap struct {
	Reason string // the text of Err without wazero's stack traces
	Stack  Stack
	Err    error // wazero's own

	once sync.Once
	text string // kept, so that it can be found again in an outer call's error
}

// Error gives the reason and then the symbolized stack, a site to a line.
func (t *Trap) Error() string {
	t.once.Do(func() { t.text = t.Reason + "\n\t" + strings.ReplaceAll(t.Stack.String(), "\n", "\n\t") })
	return t.text
}

func (t *Trap) Unwrap() error { return t.Err }

// Wrap returns a [*Trap] for an error from wazero that has a stack, and any
// other error, or nil, as it is. Use it where [Tracer.Call] does not fit, as
// with CallWithStack or a library that makes the calls itself.
func (t *Tracer) Wrap(err error) error { return t.wrap(err, nil) }

func (t *Tracer) wrap(err error, call *callContext) error {
	if _, done := err.(*Trap); done || err == nil {
		return err
	}
	reason, stack := t.split(err, call)
	if len(stack) == 0 {
		return err
	}
	return &Trap{Reason: reason, Stack: stack, Err: err}
}

// split parts err into its message and its stack. Each call that a panic has
// passed through wraps the error of the one within and adds its own frames.
func (t *Tracer) split(err error, call *callContext) (reason string, stack Stack) {
	switch err := err.(type) {
	case *Trap:
		return err.Reason, slices.Clone(err.Stack)
	case *sys.ExitError:
		if err.ExitCode() == 0 {
			return err.Error(), nil
		}
		return err.Error(), call.stackOf(err)
	}
	text := err.Error()
	if isStackOverflow(err) {
		return text, Stack{{Gap: true}} // the compiler does not unwind
	}
	if inner := errors.Unwrap(err); inner != nil {
		if before, after, found := strings.Cut(text, inner.Error()); found {
			reason, stack = t.split(inner, call)
			if before == "wasm error: " && isStackOverflow(inner) {
				stack = nil // the interpreter does
			}
			reason, text = before+reason, after
		}
	}
	// The last heading is wazero's: a panic's message comes before it.
	const heading = "\nwasm stack trace:\n\t"
	at := strings.LastIndex(text, heading)
	if at < 0 {
		return reason + text, stack
	}
	trace, goTrace, hasGoTrace := strings.Cut(text[at+len(heading):], "\n\nGo runtime stack trace:")
	reason += text[:at]
	if hasGoTrace {
		reason += "\nGo runtime stack trace:" + strings.TrimRight(goTrace, "\n")
	}
	return reason, t.appendTrace(stack, trace)
}

// isStackOverflow goes by name, since wazero does not export its errors.
func isStackOverflow(err error) bool {
	return fmt.Sprintf("%T", err) == "*wasmruntime.Error" && err.Error() == "stack overflow"
}

var (
	signature = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\([a-z0-9,]*\)( [a-z0-9]+| \([a-z0-9]+,[a-z0-9,]+\))?$`)
	})
	position = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\t0x([0-9a-f]{1,16}): ([^:]*)`) })
)

// appendTrace reads the frames of one of wazero's traces.
func (t *Tracer) appendTrace(stack Stack, trace string) Stack {
	start := len(stack)
	for line := range strings.SplitSeq(trace, "\n\t") {
		switch {
		case line == "" || line == "... maybe followed by omitted frames":
		case line[0] != '\t':
			stack = append(stack, Site{Name: signature().ReplaceAllLiteralString(line, "")})
		case len(stack) > start:
			if match := position().FindStringSubmatch(line); match != nil {
				offset, _ := strconv.ParseUint(match[1], 16, 64)
				site := &stack[len(stack)-1]
				site.Location.CodeOffset, site.Module = wasmmap.CodeOffset(offset), t.moduleByTag(match[2])
			}
		}
	}
	// wazero's own note is not enough. It comes at 30 frames, and the compiler
	// has one fewer to show where the error arose in one of its trampolines.
	if depth := len(stack) - start; depth == 0 || depth >= compilerReach {
		stack = append(stack, Site{Gap: true})
	}
	return stack
}
