package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/symkit/symkit/internal/escape"
	"github.com/symkit/symkit/internal/textio"
	"github.com/symkit/symkit/symbolize"
)

// FilterMarkup does what "llvm-symbolizer --filter-markup" does, without colours.
// Unlike [Symbolizer.Rewrite] it reads nothing but markup, and leaves none of the
// elements that it knows. It tells problem, unless that is nil, of malformed ones.
func (s *Symbolizer) FilterMarkup(ctx context.Context, dst io.Writer, src io.Reader, problem func(error)) (Summary, error) {
	return s.rewrite(ctx, dst, src, &markupFilter{problem: problem})
}

// A markupFilter sums up each module and the mappings after it in one line.
type markupFilter struct {
	markup
	problem func(error)
	number  int  // of the line
	unended bool // it has no line end

	// The line that is being summed up.
	current  *Module
	mappings []mapping
}

type mapping struct {
	start uint64
	text  string
}

var (
	colour    = regexp.MustCompile("\x1b\\[(?:[01]|3[0-7])m")
	markupTag = regexp.MustCompile(`^[a-z]+$`)
)

func (f *markupFilter) scan(r *rewriter, l line) bool {
	f.number++
	start := len(l.text) - len(strings.TrimPrefix(l.text, "\ufeff"))
	if len(l.text) > textio.MaxLine {
		return true
	}
	for e := range elements(l.text) {
		if e.tag == "reset" || e.tag == "module" || e.tag == "mmap" {
			f.context(r, l, start, e)
			return true
		}
	}
	replace(r, l, start, start, f.summary(l.newline))
	f.present(r, l, start, len(l.text))
	f.unended = l.end == ""
	return true
}

func replace(r *rewriter, l line, start, end int, text string) {
	if start < end || text != "" {
		r.edit(l, start, end, func() (string, bool) { return text, true })
	}
}

// context takes a line that describes the process. What precedes the element stays
// only if that starts a line of output, and what follows it never does.
func (f *markupFilter) context(r *rewriter, l line, start int, e *element) {
	var before, text string
	keepsPrefix := false
	open := func(id uint64, heading string) {
		before, keepsPrefix = f.summary(l.newline), true
		f.current = f.modules[id]
		text = fmt.Sprintf("[[[ELF module #%#x \"%s\"; %s", id, escape.String(f.current.Path), heading)
	}
	switch e.tag {
	case "reset":
		if keepsPrefix = len(f.modules) > 0; keepsPrefix {
			before, text = f.summary(l.newline), "[[[reset]]]"+l.newline
		}
	case "module":
		if id := f.module(e); e.err == nil {
			open(id, fmt.Sprintf("BuildID=%x", f.modules[id].BuildID))
		}
	case "mmap":
		mapped, id, mode := f.mmap(e)
		if e.err == nil && mapped.module != f.current {
			open(id, "adds")
		}
		if e.err == nil && len(f.mappings) < maxRegions {
			f.mappings = append(f.mappings, mapping{mapped.start, fmt.Sprintf("[%#x-%#x](%s)", mapped.start, mapped.last, mode)})
		}
	}
	f.tell(e)
	if keepsPrefix {
		replace(r, l, start, start, before)
		f.present(r, l, start, e.start)
		start = e.start
	}
	replace(r, l, start, len(l.text)+len(l.end), text)
	if e.tag == "reset" {
		f.markup = markup{}
	}
}

// summary returns the rest of the line that is being summed up, if any.
func (f *markupFilter) summary(newline string) string {
	if f.current == nil {
		return ""
	}
	slices.SortStableFunc(f.mappings, func(a, b mapping) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	separator := " "
	for _, m := range f.mappings {
		out.WriteString(separator + m.text)
		separator = ","
	}
	f.current, f.mappings = nil, nil
	return out.String() + "]]]" + newline
}

// present replaces the elements and colours in l.text[start:end].
func (f *markupFilter) present(r *rewriter, l line, start, end int) {
	plain := func(end int) {
		if text := l.text[start:end]; strings.Contains(text, "\x1b[") {
			replace(r, l, start, end, colour.ReplaceAllString(text, ""))
		}
	}
	for e := range elements(l.text[:end]) {
		plain(e.start)
		start = e.end
		f.element(r, l, e)
		f.tell(e)
	}
	plain(end)
}

func (f *markupFilter) element(r *rewriter, l line, e *element) {
	switch e.tag {
	case "symbol":
		replace(r, l, e.start, e.end, escape.String(r.demangled(e.field(0))))
	case "bt", "pc", "data":
		f.address(r, l, e)
	default:
		if !markupTag.MatchString(e.tag) {
			e.failf("a tag has only lower-case letters")
			replace(r, l, e.start, e.end, "")
		}
	}
}

func (f *markupFilter) address(r *rewriter, l line, e *element) {
	raw := "[[[" + l.text[e.start+len("{{{"):e.end-len("}}}")] + "]]]"
	p := f.presented(e, f.mapped.find)
	if e.err != nil {
		if e.err != errUnmapped {
			raw = ""
		}
		replace(r, l, e.start, e.end, raw)
		return
	}
	answer := r.look(p.Frame)
	if answer == nil {
		return
	}
	answer.isData = e.tag == "data"
	r.edit(l, e.start, e.end, func() (string, bool) {
		_, hasNoFile := errors.AsType[lack](answer.Err)
		if answer.Err == nil || p.tag == "bt" && errors.Is(answer.Err, symbolize.ErrNotFound) && !hasNoFile {
			return p.text(answer, l.newline), true
		}
		return raw, true
	})
}

func (f *markupFilter) tell(e *element) {
	if e.err != nil && f.problem != nil {
		f.problem(fmt.Errorf("line %d: %w", f.number, e.err))
	}
}

// last ends the output, which LLVM always does with a line end.
func (f *markupFilter) last(r *rewriter) {
	text := f.summary(r.newline)
	if f.unended {
		text += r.newline
	}
	replace(r, line{at: r.draft.End()}, 0, 0, text)
}
