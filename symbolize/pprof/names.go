package pprof

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/symkit/symkit/internal/format/v8name"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/demangle"
	"github.com/symkit/symkit/symbolize/jit/jitdump"
	"github.com/symkit/symkit/symbolize/jit/perfmap"
	"github.com/symkit/symkit/symbolize/pclntab"
	"github.com/symkit/symkit/symbolize/pprof/internal/convert"
)

// Demangle passes the names in p that are still mangled through d. Call it after
// [Symbolize], [Fill] or [Builder.Finish] for a scheme that they do not have, such as Swift's.
func Demangle(p *profile.Profile, d *demangle.Demangler) {
	for _, f := range p.Function {
		// A name that was not demangled may still have lost its clone suffix.
		if f.Name != "" && f.Name != f.SystemName && f.Name != withoutClone(f.SystemName) {
			continue
		}
		if name := d.Name(f.SystemName); name != f.SystemName {
			f.Name = name
		}
	}
}

// shortName returns the name that all the code of f's function has in common. It
// fills in what f lacks and its raw name tells.
func (t *functionTable) shortName(f *symbolize.Frame) string {
	if _, rest, isV8 := v8name.Cut(f.Function); isV8 {
		return scriptName(f, rest)
	}
	if name := t.names.Name(f.Function); name != f.Function {
		return name
	}
	switch f.Source {
	case perfmap.Source, jitdump.Source:
		return dotNetTier.ReplaceAllLiteralString(f.Function, ")")
	case pclntab.Source, symbolize.BoundsSource, "v8log", "etw", "mlpd": // dots and angle brackets mean other things here
		return f.Function
	}
	if convert.IsGo(*f) {
		return f.Function
	}
	return withoutTemplates(withoutClone(f.Function))
}

var (
	scriptPosition = regexp.MustCompile(`:(\d{1,9})(?::(\d{1,9}))?$`)
	dotNetTier     = regexp.MustCompile(`\)\[(\w*(Jitted|Tier|Optimized)\w*|PreJIT|ReadyToRun)\]$`)
	operatorWord   = regexp.MustCompile(`\boperator$`)
	// A demangler finds the suffix of a mangled name by its grammar. For a plain one,
	// only the words that GCC and LLVM use tell it from a name with dots.
	clone = regexp.MustCompile(`^([\w$]+)(\.(cold|part|isra|constprop|lto_priv|localalias|clone|llvm|__uniq|specialized)(\.\d+)*)+$`)
)

// scriptName takes V8's "name file:line:column".
func scriptName(f *symbolize.Frame, text string) string {
	position := scriptPosition.FindStringSubmatch(text)
	if position == nil {
		return cmp.Or(text, f.Function)
	}
	located := strings.TrimSuffix(text, position[0])
	space := v8name.Separator(located)
	if space < 0 {
		return text
	}
	name, file := located[:space], located[space+1:]
	line, _ := strconv.Atoi(position[1])
	column, _ := strconv.Atoi(position[2])
	f.File, f.StartLine = cmp.Or(f.File, file), cmp.Or(f.StartLine, line)
	if f.Line == 0 {
		f.Line, f.Column = line, column
	}
	if name == "" { // or all of these would be one function
		return fmt.Sprintf("(anonymous %s%s)", file[strings.LastIndexAny(file, `/\`)+1:], position[0])
	}
	return name
}

func withoutClone(name string) string {
	if !strings.Contains(name, ".") {
		return name
	}
	return clone.ReplaceAllString(name, "$1")
}

// The longest come first.
var angledOperators = []string{"<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "<", ">"}

// withoutTemplates takes the arguments out of a name that was never mangled, such as
// DWARF's "sort<int*>". Brackets that follow no name, as in "<lambda()>", stay, and so
// does a name whose brackets do not match.
func withoutTemplates(name string) string {
	var short strings.Builder
	for rest := name; ; {
		i := strings.IndexAny(rest, "<>")
		if i < 0 {
			return short.String() + rest
		}
		if end := operatorEnd(rest, i); end > 0 {
			short.WriteString(rest[:end])
			rest = rest[end:]
			if args := strings.TrimPrefix(rest, " "); strings.HasPrefix(args, "<") && closing(args) > 0 {
				rest = args[closing(args):]
			}
			continue
		}
		end := closing(rest[i:])
		switch {
		case end < 0:
			return name
		case i == 0 || rest[i-1] == ':' || rest[i-1] == '.' || rest[i-1] == ' ':
			short.WriteString(rest[:i+end])
		default:
			short.WriteString(rest[:i])
		}
		rest = rest[i+end:]
	}
}

// operatorEnd returns the end of the operator's name that has the bracket at i, or 0.
func operatorEnd(text string, i int) int {
	before := strings.TrimSuffix(text[:i], "-")
	if !operatorWord.MatchString(before) {
		return 0
	}
	for _, operator := range angledOperators {
		after, ok := strings.CutPrefix(text[len(before):], operator)
		// Clang writes "operator<<int>" for operator< of int.
		if ok && (after == "" || strings.ContainsAny(after[:1], " <(")) {
			return len(before) + len(operator)
		}
	}
	return 0
}

// closing returns the length of the brackets that start text, or -1.
func closing(text string) int {
	depth := 0
	for i := range len(text) {
		switch {
		case text[i] == '<':
			depth++
		case text[i] != '>', i > 0 && text[i-1] == '-': // as in Rust's fn() -> T
		case depth == 1:
			return i + 1
		case depth == 0:
			return -1
		default:
			depth--
		}
	}
	return -1
}
