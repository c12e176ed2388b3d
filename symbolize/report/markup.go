package report

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"strconv"
	"strings"

	"github.com/symkit/symkit/internal/escape"
	"github.com/symkit/symkit/symbolize"
)

// A markup is LLVM's symbolizer markup. Some elements describe the process, and
// the others present an address or a name. As a shape, it replaces only those
// that get an answer: see [markupFilter] for the rest of what LLVM does.
//
//	{{{module:0:libx.so:elf:8d3f0c}}}
//	{{{mmap:0x7f0000001000:0x2000:load:0:rx:0x1000}}}
//	{{{bt:1:0x7f000000102b:ra}}}
type markup struct {
	modules map[uint64]*Module
	mapped  regions
}

// An element is "{{{TAG:FIELD:FIELD}}}", at start up to end in its line.
type element struct {
	start, end int
	tag        string
	fields     []string
	err        error // the first fault that reading its fields has met
}

func elements(text string) iter.Seq[*element] {
	const maxFields = 16
	return func(yield func(*element) bool) {
		for at := 0; ; {
			skipped, rest, _ := strings.Cut(text[at:], "{{{")
			body, _, closed := strings.Cut(rest, "}}}")
			if !closed {
				return
			}
			start := at + len(skipped)
			at = start + len("{{{") + len(body) + len("}}}")
			parts := strings.SplitN(body, ":", maxFields)
			if parts[0] != "" && !yield(&element{start: start, end: at, tag: parts[0], fields: parts[1:]}) {
				return
			}
		}
	}
}

func (e *element) failf(format string, args ...any) {
	if e.err == nil {
		e.err = fmt.Errorf("%.20s element: %s", e.tag, fmt.Sprintf(format, args...))
	}
}

func (e *element) field(i int) string {
	if i >= len(e.fields) {
		e.failf("field %d is missing", i+1)
		return ""
	}
	return e.fields[i]
}

// number takes base 0 for any that a prefix shows.
func (e *element) number(i, base int) uint64 {
	n, err := strconv.ParseUint(e.field(i), base, 64)
	if err != nil {
		e.failf("%.40q is not a number", e.field(i))
	}
	return n
}

func (e *element) address(i int) uint64 {
	digits, isHex := strings.CutPrefix(e.field(i), "0x")
	n, err := strconv.ParseUint(digits, 16, 64)
	if err != nil || !isHex && n != 0 {
		e.failf("%.40q is not an address", e.field(i))
	}
	return n
}

// word returns a field that must be one of a few.
func (e *element) word(i int, allowed *regexp.Regexp, what string) string {
	word := e.field(i)
	if !allowed.MatchString(word) || word == "" {
		e.failf("%.40q is not %s", word, what)
	}
	return word
}

var (
	markupFormat  = regexp.MustCompile(`^elf$`)
	markupMapping = regexp.MustCompile(`^load$`)
	markupMode    = regexp.MustCompile(`(?i)^r?w?x?$`)
	markupPCType  = regexp.MustCompile(`^(?:ra|pc)$`)
)

func (m *markup) scan(r *rewriter, l line) (found bool) {
	prefix := strings.Index(l.text, "{{{")
	for e := range elements(l.text) {
		found = true
		switch e.tag {
		case "reset":
			*m = markup{}
		case "module":
			m.module(e)
		case "mmap":
			m.mmap(e)
		case "symbol":
			if name := e.field(0); e.err == nil && name != "" {
				r.edit(l, e.start, e.end, func() (string, bool) { return escape.String(r.demangled(name)), true })
			}
		case "bt", "pc", "data":
			m.add(r, l, prefix, e)
		}
	}
	return found
}

// add repeats the line up to prefix for each inlined call.
func (m *markup) add(r *rewriter, l line, prefix int, e *element) {
	p := m.presented(e, m.mapped.findSigned)
	if e.err != nil {
		r.refuse("the markup", lack{e.err})
		return
	}
	answer := r.add(l, e.start, e.end, p.Frame, func(answer *lookup) string { return p.text(answer, l.again(prefix)) })
	if answer != nil {
		answer.isData = e.tag == "data"
	}
}

// module enters a module, unless that sets e.err.
func (m *markup) module(e *element) (id uint64) {
	id = e.number(0, 0)
	module := moduleAt(strings.Clone(e.field(1)), "")
	module.Format = strings.ToUpper(e.word(2, markupFormat, "a known type of module"))
	digits := e.field(3)
	var err error
	module.BuildID, err = hex.DecodeString(strings.Repeat("0", len(digits)%2) + digits)
	switch {
	case err != nil || digits == "":
		e.failf("%.40q is not a build ID", digits)
	case m.modules[id] != nil:
		e.failf("module %d is declared twice", id)
	case len(m.modules) == maxModules || len(module.Path) > maxName || len(digits) > maxName:
		e.failf("%v", errTooMany)
	}
	if e.err != nil {
		return id
	}
	if m.modules == nil {
		m.modules = map[uint64]*Module{}
	}
	m.modules[id] = &module
	return id
}

// mmap enters a mapping, unless that sets e.err.
func (m *markup) mmap(e *element) (r region, id uint64, mode string) {
	r.start = e.address(0)
	size := e.number(1, 0)
	e.word(2, markupMapping, "a known type of mapping")
	id = e.number(3, 0)
	mode = strings.ToLower(e.word(4, markupMode, "a mode"))
	r.last, r.module, r.addr = r.start+size-1, m.modules[id], e.address(5)
	switch other := m.mapped.overlap(r); {
	case r.module == nil:
		e.failf("module %d is not declared", id)
	case other != nil && size != 0:
		e.failf("it overlaps %#x-%#x", other.start, other.last)
	case len(m.mapped) == maxRegions:
		e.failf("the limit is %d mappings", maxRegions)
	case e.err == nil && size != 0:
		m.mapped.add(r)
	}
	return r, id, mode
}

// A presentation is what a bt, pc or data element asks for.
type presentation struct {
	Frame
	tag    string
	number uint64 // of a frame
	pc     uint64 // moved back
}

var errUnmapped = errors.New("no mmap element covers the address")

func (m *markup) presented(e *element, find func(uint64) (*Module, uint64)) presentation {
	p := presentation{tag: e.tag}
	next := 0
	if e.tag == "bt" {
		p.number = e.number(0, 10)
		next++
	}
	p.pc = e.address(next)
	p.Return = e.tag == "bt"
	if e.tag != "data" && len(e.fields) > next+1 {
		p.Return = e.word(next+1, markupPCType, `"ra" or "pc"`) == "ra"
	}
	p.pc -= p.back()
	module, addr := find(p.pc)
	if module == nil {
		e.err = cmp.Or(e.err, errUnmapped)
		return p
	}
	p.Module, p.Addr = *module, addr+p.back()
	return p
}

// back is how far the markup's text moves an address back. The lookup gets the
// address as it was, since for Thumb code that step would only clear the mode bit.
func (p presentation) back() uint64 {
	if p.Return {
		return 1
	}
	return 0
}

// text is in LLVM's form. A frame that has no answer still shows its module.
func (p presentation) text(answer *lookup, newline string) string {
	frames := answer.Frames
	switch p.tag {
	case "data":
		return function(frames[0])
	case "pc":
		return fmt.Sprintf("%s[%s:%d]", function(frames[len(frames)-1]), markupFile(frames[0]), frames[0].Line)
	}
	where := fmt.Sprintf("(%s+%#x)", escape.String(p.Module.Path), p.Addr-p.back())
	head := func(depth string) string {
		return fmt.Sprintf("%6s%-3s 0x%016x ", "#"+strconv.FormatUint(p.number, 10), depth, p.pc)
	}
	if len(frames) == 0 {
		return head("") + where
	}
	var lines []string
	for i, f := range frames {
		depth := ""
		if f.Inlined {
			depth = "." + strconv.Itoa(i+1)
		}
		lines = append(lines, fmt.Sprintf("%s%s %s:%d:%d %s", head(depth), function(f), markupFile(f), f.Line, f.Column, where))
	}
	return strings.Join(lines, newline)
}

func markupFile(f symbolize.Frame) string { return escape.String(cmp.Or(f.File, "<invalid>")) }
