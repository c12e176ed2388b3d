// Package inflate gives random access to compressed sections, inflating each
// only as far as it is read.
//
// A zlib section is not kept. It is cut into spans, and each span keeps the state
// that it takes to inflate it again, which is an eighth of its size. A zstd stream
// cannot be restarted like that, so its spans stay in memory.
//
// A checksum comes at the end of its stream. Sections of strings, and the last
// MiB of any other, are held back until it has been verified. What comes earlier
// in a large section is handed out unverified, and a [Group] tells if that later
// turns out to have been wrong.
package inflate

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
)

// The methods that sections are compressed with, as ELF numbers them.
const (
	Zlib = 1
	Zstd = 2
)

// A Group is the compressed sections of all that one opening reaches.
type Group struct {
	// Memory counts what the sections keep, and the state of streams under way.
	Memory meter.Meter

	taint  atomic.Pointer[error]
	cached atomic.Pointer[atomic.Int64] // bytes

	mu         sync.Mutex
	recent     weak.Pointer[cache]
	small      *cache    // the same, unless it is worth freeing
	strict     bool      // hand out nothing unverified any more
	unverified []*reader // those that have handed out such bytes
}

// Open returns a reader of the size bytes that source claims to inflate to.
func (g *Group) Open(name string, method uint32, source *io.SectionReader, size uint64) (*io.SectionReader, error) {
	if method != Zlib && method != Zstd {
		return nil, &symbolize.UnsupportedError{Section: name, Feature: fmt.Sprint("compression method ", method)}
	}
	account := g.Memory.Account
	if account == nil {
		account = budget.New(source.Size(), 0)
	}
	if strings.Contains(name, "debug_") {
		account = account.Bulk()
	}
	if size > 1<<62 {
		return nil, section.Exceeded(name, 0, account.OutOfMemory())
	}
	r := &reader{Holder: budget.Hold(account), group: g, name: name, method: method, source: source, size: int64(size), id: lastID.Add(1)}
	return io.NewSectionReader(r, 0, r.size), nil
}

var lastID atomic.Uint64

// Bytes returns the memory that the group holds, its cache included.
func (g *Group) Bytes() int64 {
	if cached := g.cached.Load(); cached != nil {
		return g.Memory.Bytes() + cached.Load()
	}
	return g.Memory.Bytes()
}

// Close empties the cache.
func (g *Group) Close() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if c := g.recent.Value(); c != nil {
		c.clear()
	}
	return nil
}

// Taint returns the damage of a section that had already handed out bytes when
// it failed, or nil. Nothing that was decoded from the group can then be trusted.
func (g *Group) Taint() error {
	if err := g.taint.Load(); err != nil {
		return *err
	}
	return nil
}

// Verify checks all that has been handed out, and has the sections that are read
// later checked before their first use. It returns the taint, or why it could
// not tell.
func (g *Group) Verify(ctx context.Context) error {
	g.mu.Lock()
	g.strict = true
	pending := slices.Clone(g.unverified)
	g.mu.Unlock()
	for _, r := range pending {
		if err := r.extend(ctx, r.size-1); err != nil {
			return cmp.Or(g.Taint(), err)
		}
	}
	g.mu.Lock()
	g.unverified = nil
	g.mu.Unlock()
	return g.Taint()
}

// admit reports whether r may hand out bytes that are not verified.
func (g *Group) admit(r *reader) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.strict {
		return false
	}
	if !r.lent {
		r.lent = true
		g.unverified = append(g.unverified, r)
	}
	return true
}
