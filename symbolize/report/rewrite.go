package report

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/symkit/symkit/internal/textio"
)

// What waits for later lines, or for a larger batch, is held within these.
const (
	maxHeld  = 16 << 20
	maxSites = 1 << 16
)

// Rewrite copies src to dst, and names the frames in it. It fails if reading or
// writing does, or ctx ends. A frame that it cannot name is no error: see the summary.
func (s *Symbolizer) Rewrite(ctx context.Context, dst io.Writer, src io.Reader) (Summary, error) {
	r := &rewriter{session: s.start(ctx)}
	defer r.close()
	r.shapes = []shape{tombstone{}}
	err := r.run(dst, src)
	return r.summary, err
}

// A shape is one way of printing frames.
type shape interface {
	// scan gets the lines in turn, and adds the sites that it finds. It reports
	// whether the line is its own, which keeps it from the shapes that follow.
	scan(r *rewriter, l line) bool
}

// A holder is a shape whose frames need later lines.
type holder interface {
	// waiting reports whether it has such frames.
	waiting() bool
	// finish adds the sites that it can, since no more lines will come in time.
	finish(r *rewriter)
}

type line struct {
	at        textio.Place
	text, end string
}

// A site is the text of a frame.
type site struct {
	*lookup    // nil if the text needs no answer
	at         textio.Place
	start, end int
	// write returns what replaces the text, or "" to leave it. It is called only
	// if there is an answer.
	write func() string
}

type rewriter struct {
	*session
	draft  textio.Draft
	shapes []shape
	sites  []site
}

func (r *rewriter) run(dst io.Writer, src io.Reader) error {
	r.draft = textio.Draft{MaxLine: textio.MaxLine, See: r.see, Pause: r.pause}
	return r.draft.Rewrite(dst, src)
}

func (r *rewriter) see(at textio.Place, text, end string) {
	for _, s := range r.shapes {
		if s.scan(r, line{at, text, end}) {
			return
		}
	}
}

// add enters a frame that is l.text[start:end].
func (r *rewriter) add(l line, start, end int, frame Frame, write func(*lookup) string) {
	answer := &lookup{Frame: frame}
	r.sites = append(r.sites, site{answer, l.at, start, end, func() string { return write(answer) }})
}

// pass counts a frame that is not looked up.
func (r *rewriter) pass() { r.summary.Frames++ }

func (r *rewriter) pause(last bool) error {
	due := last || r.draft.Held() > maxHeld || len(r.sites) > maxSites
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
	}
	return r.release()
}

func (r *rewriter) release() error {
	sites := r.sites
	r.sites = nil
	var lookups []*lookup
	for _, s := range sites {
		if s.lookup != nil {
			lookups = append(lookups, s.lookup)
		}
	}
	if err := r.resolve(lookups); err != nil {
		return err
	}
	slices.SortStableFunc(sites, func(a, b site) int { return cmp.Compare(a.at, b.at) })
	return r.draft.Release(func(yield func(textio.Edit) bool) {
		for _, s := range sites {
			if s.lookup != nil {
				if r.count(s.lookup); s.Err != nil {
					continue
				}
			}
			if text := s.write(); text != "" && !yield(textio.Edit{At: s.at, Start: s.start, End: s.end, Text: text}) {
				return
			}
		}
	})
}
