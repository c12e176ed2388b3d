package report

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/symkit/symkit/internal/escape"
	"github.com/symkit/symkit/internal/textio"
	"github.com/symkit/symkit/symbolize"
)

// arrow leads to the answer in shapes that have no form of their own for one. It
// occurs in no name, so it also marks the frame as done.
const arrow = " => "

func function(f symbolize.Frame) string { return escape.String(cmp.Or(f.Function, "??")) }

// position gives FILE:LINE:COLUMN, as far as they are known.
func position(f symbolize.Frame) string {
	text := escape.String(cmp.Or(f.File, "??"))
	if f.Line != 0 {
		text += ":" + strconv.Itoa(f.Line)
	}
	if f.Line != 0 && f.Column != 0 {
		text += ":" + strconv.Itoa(f.Column)
	}
	return text
}

// hasLines reports whether the answer tells more than a symbol would.
func (l *lookup) hasLines() bool { return len(l.Frames) > 1 || l.Frames[0].File != "" }

// again returns what starts another line like l, up to the offset.
func (l line) again(upTo int) string {
	const maxRepeated = 512 // or one long line could be multiplied
	if upTo > maxRepeated {
		return l.newline
	}
	return l.newline + string(textio.TrimMark([]byte(l.text[:upTo])))
}

// annotate adds a frame whose text ends at end, and gets its answer after an
// arrow. Inlined calls come first, on lines that repeat the text up to head. If
// the text has a name, only lines are worth adding.
func (r *rewriter) annotate(l line, head, end int, hasSymbol bool, frame Frame) *lookup {
	return r.add(l, head, end, frame, func(answer *lookup) string {
		if hasSymbol && !answer.hasLines() {
			return ""
		}
		return annotation(l, head, end, answer.Frames)
	})
}

func annotation(l line, head, end int, frames []symbolize.Frame) string {
	var out strings.Builder
	for i, f := range frames {
		last := i == len(frames)-1
		if last {
			out.WriteString(l.text[head:end])
		}
		out.WriteString(arrow + function(f))
		if f.File != "" {
			out.WriteString(" at " + position(f))
		}
		if !last {
			out.WriteString(" (inlined)" + l.again(head))
		}
	}
	return out.String()
}

// trimmedLen returns the length of text without the blanks at its end.
func trimmedLen(text string) int { return len(strings.TrimRight(text, " \t")) }

// group returns the text of a pattern's group, by the indexes of a match.
func group(text string, match []int, n int) string {
	if match[2*n] < 0 {
		return ""
	}
	return text[match[2*n]:match[2*n+1]]
}
