package main

import (
	"fmt"
	"strconv"

	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/internal/textio"
	"github.com/symkit/symkit/symbolize"
)

// sourceAround returns the lines for --print-source-context-lines, numbered as
// by LLVM. Source that cannot be read gives none.
func (o *lookupOptions) sourceAround(f *symbolize.Frame) (numbered []string) {
	if o.contextLines == 0 || f.File == "" || f.Line == 0 || o.search.none {
		return nil
	}
	file, _, err := regular.OpenIn(o.search.root, f.File)
	if err != nil {
		return nil
	}
	defer file.Close()
	count := int64(min(o.contextLines, 1<<31))
	first := max(1, int64(f.Line)-count/2)
	last := first + count - 1
	width := len(strconv.FormatInt(last-1, 10))
	for lines := textio.NewReader(file); int64(lines.Number()) < last; {
		text, err := lines.Line()
		if err != nil {
			break
		}
		mark := ' '
		if lines.Number() == f.Line {
			mark = '>'
		}
		if int64(lines.Number()) >= first {
			numbered = append(numbered, fmt.Sprintf("%*d %c: %s\n", width, lines.Number(), mark, text))
		}
	}
	return numbered
}
