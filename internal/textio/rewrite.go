package textio

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"slices"
	"unicode/utf8"
)

// Rewrite copies src to dst, and lets edit change each line. All else stays
// byte for byte. A line that is longer than [MaxLine], or that a failed read
// cut, is only copied. Each line is written before the next is waited for.
func Rewrite(dst io.Writer, src io.Reader, edit func(*Line)) error {
	return new(Line).rewrite(dst, src, MaxLine, edit)
}

func (l *Line) rewrite(dst io.Writer, src io.Reader, maxLine int, edit func(*Line)) error {
	l.out, l.buffer, l.lastEnd = bufio.NewWriter(dst), make([]byte, minRead), "\n"
	l.src = io.TeeReader(src, &l.raw)
	for tooLong := false; ; {
		l.copyLFAfterCR()
		text, ended := l.lines.Peek()
		tooLong = tooLong || len(text) > maxLine
		switch {
		case ended || len(text) > 0 && (tooLong || l.err == io.EOF):
			l.lines.Advance()
			l.Text, l.done, l.end, l.ended = string(text), 0, "", ended
			if !tooLong {
				edit(l)
			}
			l.out.Write(l.take(len(l.Text)))
			if ended {
				l.copyLineEnd()
				tooLong = false
			}
		case l.err == nil:
			l.fill()
		default:
			l.out.Write(l.raw.Bytes())
			err := l.out.Flush()
			if l.err != io.EOF {
				return l.err
			}
			return err
		}
	}
}

// A Line is the line that [Rewrite] is at. Each call of edit gets the same one.
type Line struct {
	// Text is in UTF-8, with any byte-order mark and without the line end.
	Text  string
	done  int    // Text[:done] has been copied or replaced
	end   string // what End found
	ended bool

	src             io.Reader
	err             error
	out             *bufio.Writer
	lines           Splitter
	raw             bytes.Buffer // the bytes of src, from Text[done] on
	buffer, scratch []byte
	lastEnd         string
	afterCR         bool
}

// Replace puts text in the place of Text[start:end]. Calls go from left to right.
func (l *Line) Replace(start, end int, text string) {
	l.out.Write(l.take(start))
	l.take(end)
	l.out.WriteString(l.encode(text))
}

func (l *Line) encode(text string) string {
	if utf16 := l.lines.decoder.charset.utf16; utf16 != nil {
		text, _ = utf16.NewEncoder().String(text) // UTF-16 can hold any text
	}
	return text
}

// End returns how the line ends, or else how the one before it did. After a
// "\r" it waits for the next character.
func (l *Line) End() string {
	for l.end == "" {
		rest := len(l.Text) - l.done
		text, _ := l.peek(rest + 1 + utf8.UTFMax)
		switch after := text[rest:]; {
		case string(after) == "\r" && l.err == nil:
			l.fill()
		case bytes.HasPrefix(after, []byte("\r\n")):
			l.end = "\r\n"
		default:
			l.end = cmp.Or(string(after[:min(len(after), 1)]), l.lastEnd)
		}
	}
	return l.end
}

// peek decodes the start of raw again, up to n bytes of text, and returns how
// many raw bytes those take. Encoding the text would lose unpaired surrogates.
func (l *Line) peek(n int) (text []byte, rawSize int) { return l.decode(l.raw.Bytes(), n) }

func (l *Line) decode(raw []byte, n int) (text []byte, rawSize int) {
	l.scratch = slices.Grow(l.scratch[:0], n)
	n, rawSize, _ = l.lines.decoder.charset.decoder.Transform(l.scratch[:n], raw, false)
	return l.scratch[:n], rawSize
}

// take removes the raw bytes of Text[done:end] and returns them.
func (l *Line) take(end int) []byte {
	text, rawSize := l.peek(end - l.done)
	l.done += len(text)
	return l.raw.Next(rawSize)
}

func (l *Line) copyLineEnd() {
	end, rawSize := l.peek(1)
	l.out.Write(l.raw.Next(rawSize))
	l.lastEnd, l.afterCR = string(end), end[0] == '\r'
}

// copyLFAfterCR copies the second half of a "\r\n", which the Splitter leaves
// out and which may come in a later read.
func (l *Line) copyLFAfterCR() {
	if !l.afterCR {
		return
	}
	next, _ := l.peek(utf8.UTFMax)
	l.afterCR = len(next) == 0
	if len(next) > 0 && next[0] == '\n' {
		l.copyLineEnd()
		l.lastEnd = "\r\n"
	}
}

// fill writes all output first, since the sender may be waiting for it.
func (l *Line) fill() {
	l.err = l.out.Flush()
	if l.err == nil {
		_, l.err = l.lines.Fill(l.src, l.buffer)
	}
}
