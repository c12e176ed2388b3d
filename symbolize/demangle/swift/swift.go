// Package swift demangles the names of Swift 4.2 and later: those that start
// with "$s", "$S", "$e" or "@__swiftmacro_". Add its [Scheme] to a
// [demangle.Demangler].
//
// The forms are spelt as Swift's own tools spell them:
//
//	Full         closure #1 (A) -> () in Shop.Cart.add<A>(_: A, count: Swift.Int) throws -> ()
//	NoParams     closure #1 in Cart.add<A>(_:count:)
//	NoTemplates  closure #1 in Cart.add(_:count:)
//
// NoParams is the style of Apple's crash reports. Argument labels stay in every
// form, since they are part of a function's name. Full ends a name that has a
// clone suffix with `with unmangled suffix ".1"`.
//
// A name stays as it is unless all of it is understood. So do those of Swift 4.0
// and before ("_T"), those with symbolic references, and any that nests over
// 1,024 levels deep or takes more than 4 MiB to work out. So does a word such as
// "$ex", which is a type by the grammar but a variable in a log.
package swift

import (
	"strconv"
	"strings"
	"sync"

	"github.com/symkit/symkit/symbolize/demangle"
)

const (
	maxDepth  = 1024
	maxWork   = 4 << 20
	maxOutput = 256 << 10
)

var prefixes = [...]string{"$s", "_$s", "$S", "_$S", "$e", "_$e", "@__swiftmacro_"}

// Scheme returns Swift's scheme, for [demangle.Demangler.With].
func Scheme() demangle.Scheme {
	own := prefixes
	return demangle.Scheme{Prefixes: own[:], Demangle: demangleName}
}

// The grammar is that of docs/ABI/Mangling.rst in Swift's repository.
var grammar = sync.OnceValue(func() *operators {
	return compile(names, substitutions, types, functions, lowered, generics, conformances,
		entities, macros, globals, thunks, derivatives, specializations)
})

// A workspace is the memory that one name leaves to the next.
type workspace struct {
	arena   arena
	parser  parser
	printer printer
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

func demangleName(name string, form demangle.Form) (text, rest string, ok bool) {
	w := workspaces.Get().(*workspace)
	defer workspaces.Put(w)
	w.arena.reset()
	w.parser = parser{arena: &w.arena, operators: grammar(), form: form, stack: w.parser.stack[:0], seen: w.parser.seen[:0]}
	w.printer = printer{arena: &w.arena, form: form, out: w.printer.out[:0]}
	ok = attempt(func() {
		w.printer.print(w.parser.parse(name))
	})
	if !ok {
		return "", "", false
	}
	text, rest = string(w.printer.out), w.parser.rest
	if form == demangle.Full && strings.HasPrefix(rest, ".") {
		end := strings.IndexAny(rest+"@", "$@")
		text, rest = text+" with unmangled suffix "+strconv.Quote(rest[:end]), rest[end:]
	}
	return text, rest, true
}

// A refusal is the panic that abandons a name, however deep the work on it is.
type refusal struct{}

// require abandons the name unless ok.
func require(ok bool) {
	if !ok {
		panic(refusal{})
	}
}

// need abandons the name if a part of it is missing.
func need(n *node) *node {
	require(n != nil)
	return n
}

// attempt reports whether work ran to its end.
func attempt(work func()) (ok bool) {
	defer func() {
		if cause := recover(); cause != nil && cause != (refusal{}) {
			panic(cause)
		}
	}()
	work()
	return true
}
