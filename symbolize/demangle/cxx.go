package demangle

import (
	"strings"

	lib "github.com/ianlancetaylor/demangle"
)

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

// demangleCXX reads a name of the Itanium ABI, or that of a block in one.
func demangleCXX(name string, form Form) (text, rest string, ok bool) {
	underscores, encoding, _ := strings.Cut(name, "Z")
	end := encodingEnd(encoding)
	encoding, rest = encoding[:end], encoding[end:]
	prefix := "_Z"
	if len(underscores) > len("__") {
		// Clang numbers the blocks of a function as if they were clones, and LLVM leaves that out.
		prefix = "___Z"
		_, rest, _ = splitSuffix(rest)
	}
	if encoding = renumber(encoding, form == Full); !affordable(encoding, form == Full) {
		return "", "", false
	}
	options := form.options()
	tree, err := lib.ToAST(prefix+encoding, options...)
	if err != nil || !printable(tree) {
		return "", "", false
	}
	return lib.ASTToString(tree, options...), rest, true
}

// encodingEnd returns where the suffix starts. That takes a walk of the grammar,
// since identifiers hold the same marks: Clang's "$_0" and GCC's "._anon_0".
func encodingEnd(encoding string) int {
	if !strings.ContainsAny(encoding, suffixMarks) {
		return len(encoding)
	}
	w := weigher{rest: encoding}
	w.encoding(true)
	if w.unweighed == "" {
		return len(encoding) - len(w.rest) + indexOrEnd(w.rest, suffixMarks)
	}
	// Where the weigher is lost, a "$" is most likely in an identifier.
	end := len(encoding) - len(w.unweighed) + indexOrEnd(w.unweighed, ".@")
	return len(trimStub(encoding[:end]))
}

func indexOrEnd(s, chars string) int {
	if i := strings.IndexAny(s, chars); i >= 0 {
		return i
	}
	return len(s)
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
