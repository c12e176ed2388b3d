// Package demangle turns the linkage names of C++ (Itanium ABI) and Rust
// (legacy and v0) into source names, spelt as LLVM spells them.
//
// A name comes back unchanged if it is not mangled, is malformed, or is past
// a limit: 16 KiB mangled, under 256 KiB demangled, and for C++ 256 levels of
// nesting and 256 KiB mangled with its references written out.
// The limits matter because names refer back to their own parts, so that a few
// hundred bytes can stand for terabytes.
package demangle

import (
	"fmt"
	"strings"

	lib "github.com/ianlancetaylor/demangle"

	"github.com/symkit/symkit/internal/recovered"
)

const (
	maxMangled    = 16 << 10
	maxOutputBits = 18
	maxOutput     = 1 << maxOutputBits
)

// A Form says how much of a name to spell out.
type Form uint8

// The forms, from longest to shortest.
const (
	Full        Form = iota // void ns::Box<int>::put<char>(char) const
	NoParams                // ns::Box<int>::put<char>
	NoTemplates             // ns::Box::put
)

// A Demangler demangles names and remembers up to 32 MiB of them. It is safe
// for concurrent use.
type Demangler struct {
	form Form
	memo memo
}

// New returns a Demangler that writes names in the given form.
func New(form Form) *Demangler {
	return &Demangler{form: form}
}

// Name returns the source name for a linkage name. It keeps a suffix such as
// "@plt" or "@@VERSION", drops the hash of a legacy Rust name, and accepts
// Mach-O's extra underscore. A remembered or plain name allocates nothing.
func (d *Demangler) Name(name string) string {
	if !looksMangled(name) || len(name) > maxMangled {
		return name
	}
	if known, ok := d.memo.get(name); ok {
		return known
	}
	result := name
	symbol, _, _ := strings.Cut(name, "@")
	if text, ok := d.form.demangle(symbol); ok {
		result = text + name[len(symbol):]
	}
	return d.memo.put(name, result)
}

func looksMangled(name string) bool {
	bare := strings.TrimLeft(name, "_")
	return len(bare) < len(name) && bare != "" && (bare[0] == 'Z' || bare[0] == 'R')
}

func (form Form) demangle(name string) (text string, ok bool) {
	// The library recovers only the panics that it raises on purpose.
	defer func() {
		if cause := recover(); cause != nil {
			recovered.Note(fmt.Sprintf("demangling %q panicked: %v", name, cause))
			text, ok = "", false
		}
	}()
	if strings.HasPrefix(name, "__Z") || strings.HasPrefix(name, "__R") || strings.HasPrefix(name, "____Z") {
		name = name[1:]
	}
	if strings.HasPrefix(name, "_R") {
		text = form.demangleRust(name)
	} else if path, ok := legacyRustPath(name); ok {
		text = demangleLegacyRust(path)
	} else {
		text = form.demangleCXX(name)
	}
	// The library cuts its output at the limit, and half a name misleads.
	return text, text != "" && len(text) < maxOutput
}

func (form Form) options() []lib.Option {
	options := []lib.Option{lib.LLVMStyle, lib.MaxLength(maxOutputBits)}
	if form >= NoParams {
		options = append(options, lib.NoParams, lib.NoEnclosingParams)
	}
	if form >= NoTemplates {
		options = append(options, lib.NoTemplateParams)
	}
	return options
}

func (form Form) demangleCXX(name string) string {
	prefix, encoding, ok := strings.Cut(name, "Z")
	if !ok {
		return ""
	}
	if encoding = renumber(encoding, form == Full); !affordable(encoding, form == Full) {
		return ""
	}
	options := form.options()
	tree, err := lib.ToAST(prefix+"Z"+encoding, options...)
	if err != nil || !printable(tree) {
		return ""
	}
	return lib.ASTToString(joinClones(tree), options...)
}

// joinClones writes "f() (.isra.0.cold)" for "f() (.isra.0) (.cold)", as LLVM does.
func joinClones(tree lib.AST) lib.AST {
	var suffix string
	for clone, ok := tree.(*lib.Clone); ok; clone, ok = tree.(*lib.Clone) {
		tree, suffix = clone.Base, clone.Suffix+suffix
	}
	if suffix == "" {
		return tree
	}
	return &lib.Clone{Base: tree, Suffix: suffix}
}

// printable reports whether tree, with its shared parts written out, is of a
// size to print. The limit on output does not cover this, since any number of
// empty parameter packs print as nothing.
func printable(tree lib.AST) bool {
	nodes := 0
	var visit func(lib.AST) bool
	visit = func(node lib.AST) bool {
		if nodes++; nodes > maxOutput {
			return false
		}
		if p, ok := node.(*lib.TemplateParam); ok && p.Template != nil && p.Index < len(p.Template.Args) {
			p.Template.Args[p.Index].Traverse(visit)
		}
		return true
	}
	tree.Traverse(visit)
	return nodes <= maxOutput
}
