// Package v8name knows how V8 names the code of a function for profilers: a tag,
// a colon, the mark of a tier, and then the function and its position.
//
//	JS:*'hot /app/work.js:2:13
//
// The marks are these.
//
//	~   bytecode; also nothing, if the function cannot be optimized
//	^   baseline code, from Sparkplug
//	+   Maglev
//	*   TurboFan
//	+'  *'  specialized to one closure's context, as in Node 24
//	o+  o*  entered in the middle of a loop (on-stack replacement), as in Node 26
//
// Nothing separates the mark from the name, so a function whose own name starts
// like a mark can lose that start.
package v8name

import "strings"

// A Tier is the compiler that made some code.
type Tier uint8

// The tiers.
const (
	Unmarked Tier = iota
	Bytecode
	Baseline
	Maglev
	TurboFan
)

// IsFunctionTag reports whether code with that tag is of a function or a script,
// and so has a mark.
func IsFunctionTag(tag string) bool {
	switch tag {
	case "JS", "Eval", "Script", "Function", "LazyCompile", "InterpretedFunction":
		return true
	}
	return false
}

// CutMark returns the tier whose mark starts text, and what follows the mark.
func CutMark(text string) (tier Tier, rest string) {
	switch marked := strings.TrimPrefix(text, "o"); {
	case strings.HasPrefix(text, "~"):
		return Bytecode, text[1:]
	case strings.HasPrefix(text, "^"):
		return Baseline, text[1:]
	case strings.HasPrefix(marked, "+"):
		return Maglev, strings.TrimPrefix(marked[1:], "'")
	case strings.HasPrefix(marked, "*"):
		return TurboFan, strings.TrimPrefix(marked[1:], "'")
	}
	return Unmarked, text
}

// Cut takes the tag and the mark off the name of a function's code. The rest is
// the same in every tier. Any other name comes back whole, with ok false.
func Cut(name string) (tier Tier, rest string, ok bool) {
	tag, rest, found := strings.Cut(name, ":")
	if !found || !IsFunctionTag(tag) {
		return Unmarked, name, false
	}
	tier, rest = CutMark(rest)
	return tier, rest, true
}

// Separator finds the space between a name and a url, which may both hold
// spaces, so this is a guess. It returns -1 if there is none.
func Separator(text string) int {
	last := -1
	for i := range len(text) {
		if text[i] != ' ' {
			continue
		}
		last = i
		if i == 0 || startsURL(text[i+1:]) {
			break
		}
	}
	return last
}

func startsURL(text string) bool {
	word, _, _ := strings.Cut(text, " ")
	return strings.HasPrefix(word, "/") || strings.HasPrefix(word, `\\`) || strings.HasPrefix(word, "node:") ||
		strings.Contains(word, ":/") || strings.Contains(word, `:\\`)
}
