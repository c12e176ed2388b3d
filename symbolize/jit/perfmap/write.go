package perfmap

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode"

	"github.com/symkit/symkit/symbolize/jit"
)

// Longer names are cut, so that their lines stay under the reader's limit.
const maxWrittenName = 64 << 10

// A Writer writes a perf map. It is safe for concurrent use.
type Writer struct {
	mu    sync.Mutex
	w     io.Writer
	lines []byte
	err   error
}

// NewWriter returns a Writer that writes to w. For perf to find the map, w is
// the file at [Path].
func NewWriter(w io.Writer) *Writer { return &Writer{w: w} }

// Add writes a line for each code, all in one call of Write. Code of size 0 is
// ignored. So that no name can forge a line, control characters and other line
// ends become spaces. A blank name becomes "?", and one over 64 KiB is cut.
//
// After a failed write, which may have left half a line, Add writes no more.
func (w *Writer) Add(code ...jit.Code) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lines = w.lines[:0]
	for i := range code {
		if c := &code[i]; c.Size > 0 {
			// As Java writes it. The "0x" tells our reader that no log put the start there.
			w.lines = fmt.Appendf(w.lines, "%#x %#x %s\n", c.Start, c.Size, oneLine(c.Name))
		}
	}
	if w.err == nil && len(w.lines) > 0 {
		_, w.err = w.w.Write(w.lines)
	}
	return w.err
}

func oneLine(name string) string {
	name = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || r == '\u2028' || r == '\u2029' {
			return ' '
		}
		return r
	}, name[:min(len(name), maxWrittenName)])
	if name = trim(name); name == "" {
		return "?"
	}
	return name
}
