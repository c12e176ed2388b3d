package v8log

import (
	"math"
	"slices"
	"strings"
)

// A script is what is kept of a source text.
type script struct {
	loggedURL, url string
	starts         []uint32 // of each line but the first, in UTF-16 units
	length         uint32
}

// locate gives the line and column of an offset from 1, or zeros.
func (s *script) locate(offset int) (line, column int) {
	if s == nil || offset < 0 || offset > int(s.length) {
		return 0, 0
	}
	n, _ := slices.BinarySearch(s.starts, uint32(offset)+1)
	if n > 0 {
		offset -= int(s.starts[n-1])
	}
	return n + 1, offset + 1
}

// A scriptScanner finds the line starts in escaped text that comes in pieces.
type scriptScanner struct {
	script
	id      uint64
	held    []byte // perhaps half an escape
	afterCR bool
}

func (s *scriptScanner) scan(text []byte, last bool) {
	if len(s.held) > 0 {
		text = append(s.held, text...)
	}
	i := 0
	for i < len(text) && s.length < math.MaxInt32 {
		unit, size := rune(text[i]), 1
		if unit == '\\' {
			if !last && len(text)-i < maxEscape {
				break
			}
			unit, size = decodeEscape(text[i:])
		}
		i += size
		s.length++
		switch {
		case unit == '\n' && s.afterCR:
			s.starts[len(s.starts)-1] = s.length
		case unit == '\n', unit == '\r', unit == '\u2028', unit == '\u2029':
			s.starts = append(s.starts, s.length)
		}
		s.afterCR = unit == '\r'
	}
	s.held = append(s.held[:0], text[i:min(len(text), i+maxEscape)]...)
}

func (r *Reader) startScript(f *fields, ends bool) {
	id, url := f.decimal(), f.next()
	if f.done {
		f.next()
	}
	if f.fault == "" {
		r.script = &scriptScanner{id: id, script: script{loggedURL: string(url), url: unescape(url)}}
		r.scanScript(f.rest, ends)
	}
}

func (r *Reader) scanScript(text []byte, ends bool) {
	if r.script == nil {
		return // the rest of a line that was skipped
	}
	r.script.scan(text, ends)
	if ends {
		s := r.script.script
		s.starts = slices.Clone(s.starts)
		r.sources.collect(r.code)
		r.sources.addScript(r.script.id, &s)
		r.script = nil
	}
}

// attach ties fn to its script, in which it starts at offset.
func (fn *function) attach(s *script, offset int) {
	fn.script = s
	if name, ok := strings.CutSuffix(fn.logged[:fn.located], " "+s.loggedURL); ok {
		fn.name, fn.url = name, s.url
	}
	if line, column := s.locate(offset); line > 0 && fn.line > 0 {
		fn.lineShift = fn.line - line
		if line == 1 {
			fn.columnShift = fn.column - column
		}
	}
}

func (fn *function) locate(offset int) (line, column int) {
	line, column = fn.script.locate(offset)
	switch line {
	case 0:
		return 0, 0
	case 1:
		column += fn.columnShift
	}
	return max(line+fn.lineShift, 0), max(column, 0)
}
