package report

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/symkit/symkit/internal/textio"
	"github.com/symkit/symkit/symbolize"
)

// What waits for later lines, or for a larger batch, is held within these.
const (
	maxHeld    = 16 << 20
	fullBatch  = 1 << 15
	maxLookups = 1 << 16 // which only a single line or an Apple report can reach
)

// Rewrite copies src to dst, and names the frames in it. It fails if reading or
// writing does, or ctx ends. A frame that it cannot name is no error: see the summary.
func (s *Symbolizer) Rewrite(ctx context.Context, dst io.Writer, src io.Reader) (Summary, error) {
	return s.rewrite(ctx, dst, src, new(ips), new(markup), sanitizer{}, tombstone{}, new(appleCrash), new(goTraceback), new(glibc), new(oops))
}

func (s *Symbolizer) rewrite(ctx context.Context, dst io.Writer, src io.Reader, shapes ...shape) (Summary, error) {
	r := &rewriter{session: s.start(ctx), shapes: shapes, newline: "\n"}
	defer r.close()
	r.draft = textio.Draft{MaxLine: maxHeld, See: r.see, Pause: r.pause}
	err := r.draft.Rewrite(dst, src)
	return r.sumUp(), err
}

// A shape is one way of printing frames.
type shape interface {
	// scan gets the lines in turn, and enters the frames that it finds. It reports
	// whether the line is its own, which keeps it from the shapes that follow.
	scan(r *rewriter, l line) bool
}

// A holder is a shape whose frames need later lines.
type holder interface {
	// waiting reports whether it has such frames.
	waiting() bool
	// finish enters them as best it can, since no more lines will come in time.
	finish(r *rewriter)
}

type line struct {
	at        textio.Place
	text, end string
	newline   string // its end, or else that of the line before
	widened   []int  // where text has a space for a no-break space, which is a byte longer
}

// withPlainSpaces undoes what copying from a web page does to a line.
func (l line) withPlainSpaces() line {
	const noBreakSpace = "\u00a0"
	if !strings.Contains(l.text, noBreakSpace) {
		return l
	}
	at := 0
	for piece := range strings.SplitSeq(l.text, noBreakSpace) {
		l.widened = append(l.widened, at+len(piece))
		at += len(piece) + 1
	}
	l.text, l.widened = strings.ReplaceAll(l.text, noBreakSpace, " "), l.widened[:len(l.widened)-1]
	return l
}

// inSource converts an offset into text.
func (l line) inSource(offset int) int {
	before, _ := slices.BinarySearch(l.widened, offset)
	return offset + before
}

// A site is text that may be replaced once the batch has been looked up.
type site struct {
	at         textio.Place
	start, end int
	write      func() (text string, ok bool)
}

type rewriter struct {
	*session
	draft   textio.Draft
	shapes  []shape
	newline string

	lookups []*lookup
	sites   []site
}

func (r *rewriter) see(at textio.Place, text, end string) {
	r.newline = cmp.Or(end, r.newline)
	exact := line{at: at, text: text, end: end, newline: r.newline}
	var plain line // it stays blank if the line is too long
	if len(text) <= textio.MaxLine {
		plain = exact.withPlainSpaces()
	}
	for _, s := range r.shapes {
		l := plain
		switch s.(type) {
		case *ips, *markupFilter:
			l = exact
		}
		if s.scan(r, l) {
			return
		}
	}
}

// look enters a frame in the batch. It returns nil if that has no room.
func (r *rewriter) look(frame Frame) *lookup {
	if len(r.lookups) >= maxLookups {
		r.overflow()
		return nil
	}
	l := &lookup{Frame: frame}
	r.lookups = append(r.lookups, l)
	return l
}

// probe is like look for a frame that only helps to read others.
func (r *rewriter) probe(frame Frame) *lookup {
	l := &lookup{Frame: frame, isProbe: true}
	r.lookups = append(r.lookups, l)
	return l
}

// refuse counts a frame that cannot be looked up.
func (r *rewriter) refuse(module string, why error) {
	r.count(&lookup{build: r.buildOf(named(module)), Result: symbolize.Result{Err: why}})
}

// overflow counts a frame for which there is no room.
func (r *rewriter) overflow() {
	r.count(&lookup{build: beyondLimits, Result: symbolize.Result{Err: errTooMany}})
}

// pass counts a frame that needs no answer.
func (r *rewriter) pass() { r.summary.Frames++ }

// edit lets write replace l.text[start:end].
func (r *rewriter) edit(l line, start, end int, write func() (text string, ok bool)) {
	r.sites = append(r.sites, site{l.at, l.inSource(start), l.inSource(end), write})
}

// add enters a frame whose text is l.text[start:end]. If it gets an answer, write
// returns what replaces that text, or "" to leave it. The result is that of look.
func (r *rewriter) add(l line, start, end int, frame Frame, write func(*lookup) string) *lookup {
	answer := r.look(frame)
	if answer == nil {
		return nil
	}
	r.edit(l, start, end, func() (string, bool) {
		if answer.Err != nil {
			return "", false
		}
		text := write(answer)
		return text, text != ""
	})
	return answer
}

func (r *rewriter) pause(last bool) error {
	due := last || r.draft.Held() > maxHeld || max(len(r.lookups), len(r.sites)) >= fullBatch
	if !due && !r.Stream {
		return r.ctx.Err()
	}
	for _, s := range r.shapes {
		if h, ok := s.(holder); ok && h.waiting() {
			if !due {
				return r.ctx.Err()
			}
			h.finish(r)
		}
		if f, ok := s.(*markupFilter); ok && last {
			f.last(r)
		}
	}
	return r.release()
}

func (r *rewriter) release() error {
	lookups, sites := r.lookups, r.sites
	r.lookups, r.sites = nil, nil
	if err := r.resolve(lookups); err != nil {
		return err
	}
	slices.SortStableFunc(sites, func(a, b site) int { return cmp.Or(cmp.Compare(a.at, b.at), a.start-b.start) })
	err := r.draft.Release(func(yield func(textio.Edit) bool) {
		for _, s := range sites {
			if text, ok := s.write(); ok && !yield(textio.Edit{At: s.at, Start: s.start, End: s.end, Text: text}) {
				return
			}
		}
	})
	for _, l := range lookups {
		r.count(l)
	}
	return err
}
