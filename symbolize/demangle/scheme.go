package demangle

import (
	"fmt"
	"strings"

	"github.com/symkit/symkit/internal/recovered"
)

// A Scheme is one way of mangling names.
type Scheme struct {
	// Prefixes lists how its names start, with Mach-O's extra underscore as a
	// prefix of its own. Demangle is called for no other names.
	Prefixes []string

	// Demangle reads the mangled name at the start of name, which includes the
	// prefix, and returns it in the given form. Only a scheme's grammar can tell
	// whether a '.', '$' or '@' is part of the name, so it also returns the rest
	// that it did not read. The Demangler deals with that suffix, and refuses
	// the answer if the rest starts with any other byte.
	//
	// It must be safe for concurrent use, and bound its own work. It gets at
	// most 16 KiB, and should give up at 256 KiB of text, which is refused.
	// A panic counts as a refusal.
	Demangle func(name string, form Form) (text, rest string, ok bool)
}

// Legacy Rust comes before C++, because its names are valid there too.
var builtIn = []Scheme{
	{Prefixes: []string{"_ZN", "__ZN"}, Demangle: demangleLegacyRust},
	{Prefixes: []string{"_Z", "__Z", "___Z", "____Z"}, Demangle: demangleCXX},
	{Prefixes: []string{"_R", "__R"}, Demangle: demangleRust},
	{Prefixes: []string{"?"}, Demangle: demangleMSVC},
}

func anyClaims(schemes []Scheme, name string) bool {
	for i := range schemes {
		if schemes[i].claims(name) {
			return true
		}
	}
	return false
}

func (s *Scheme) claims(name string) bool {
	for _, prefix := range s.Prefixes {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}

// apply returns name demangled and with its suffix, if it belongs to s.
func (s *Scheme) apply(name string, form Form) (result string, ok bool) {
	if !s.claims(name) {
		return "", false
	}
	// The C++ library recovers only the panics that it raises on purpose.
	defer func() {
		if cause := recover(); cause != nil {
			recovered.Note(fmt.Sprintf("demangling %q panicked: %v", name, cause))
			result, ok = "", false
		}
	}()
	text, rest, ok := s.Demangle(name, form)
	// Text that reaches the limit may have been cut there, and half a name misleads.
	if !ok || text == "" || len(text) >= maxOutput {
		return "", false
	}
	clone, linker, ok := splitSuffix(rest)
	if clone != "" && form == Full {
		return text + " (" + clone + ")" + linker, ok
	}
	return text + linker, ok
}

// suffixMarks are the bytes with which a suffix can start.
const suffixMarks = ".$@"

// splitSuffix divides what follows a mangled name into the compiler's part and
// the linker's, and reports whether it is a suffix at all.
//
//	.isra.0.cold  $plt@@V2
//	clone         linker
func splitSuffix(suffix string) (clone, linker string, ok bool) {
	if !strings.HasPrefix(suffix, ".") {
		return "", suffix, suffix == "" || oneOf(suffix[0], suffixMarks)
	}
	clone, _, _ = strings.Cut(suffix, "@")
	clone = trimStub(clone)
	return clone, suffix[len(clone):], true
}

// trimStub removes the ending with which mold names a symbol's stub or slot.
func trimStub(name string) string {
	for _, ending := range [...]string{"$plt", "$pltgot", "$got"} {
		if bare, ok := strings.CutSuffix(name, ending); ok {
			return bare
		}
	}
	return name
}
