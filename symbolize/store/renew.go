package store

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"slices"
	"sync/atomic"
	"time"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
)

// answers is a cache entry, or the source itself if none could be written.
type answers struct {
	file
	quality
	cached bool
	// interrupted means that file is the source, whose indexing a context ended.
	interrupted bool
	failed      atomic.Bool // a lookup met an error, so it may have changed on disk
}

// qualify keeps a miss from vouching for an entry that had to leave code out,
// which GSYM cannot tell from a gap between functions.
func (a *answers) qualify(err error) error {
	if miss, ok := err.(symbolize.Miss); ok && a.cached && a.problems > 0 {
		return doubtfulMiss{miss}
	}
	return err
}

// judge notes the error of a lookup, and returns it for the caller.
func (a *answers) judge(err error) error {
	if err != nil && !errors.Is(err, symbolize.ErrNotFound) {
		a.failed.Store(a.cached)
	}
	return a.qualify(err)
}

type doubtfulMiss struct{ miss symbolize.Miss }

func (d doubtfulMiss) Unwrap() error { return d.miss }

func (d doubtfulMiss) Error() string {
	return d.miss.Error() + ", in an index that was made from damaged or missing files"
}

// An openIndex is the file of an Index. Its answers can be replaced under
// lookups, since one that is busy may never be evicted.
type openIndex struct {
	ctx context.Context
	*renewable
}

type renewable struct {
	answers atomic.Pointer[answers] // nil once closed
	opened  time.Time

	// When to renew, in time since opened. Handles without a source have their
	// own turn, or they could take every one from those that can index.
	readerDue, writerDue atomic.Int64
}

func (x *Index) openIndex(ctx context.Context) (file, error) {
	o := &openIndex{ctx: context.Background(), renewable: &renewable{opened: time.Now()}}
	first, err := x.load(ctx)
	if err != nil {
		return nil, err
	}
	o.answers.Store(first)
	x.schedule(o, 0)
	return o, nil
}

func (x *Index) due(o *openIndex) *atomic.Int64 {
	if x.source == nil {
		return &o.readerDue
	}
	return &o.writerDue
}

// schedule keeps attempts that fail slowly, as on a full disk, to a tenth of
// the time.
func (x *Index) schedule(o *openIndex, began time.Duration) {
	now := time.Since(o.opened)
	x.due(o).Store(int64(now + min(max(x.store.retryAfter, time.Second, 10*(now-began)), never)))
}

const never = time.Duration(1 << 62)

// renewIfDue now and then marks the entry as used, and looks for a better one.
// One lookup does that, while the others go on with the answers that there are.
func (x *Index) renewIfDue(ctx context.Context) {
	_, f := x.current()
	if f == nil {
		x.store.mu.Lock()
		if e := x.find(); e != nil {
			f = e.held()
		}
		x.store.mu.Unlock()
	}
	o, ok := f.(*openIndex)
	if !ok {
		return
	}
	now, due, old := time.Since(o.opened), x.due(o), o.answers.Load()
	if old == nil {
		return
	}
	// Calls with deadlines wait for the next review, or each might spend its time on indexing.
	resumes := old.interrupted && x.source != nil
	_, hurried := ctx.Deadline()
	at := due.Load()
	if at == int64(never) || int64(now) < at && (hurried || !resumes) || !due.CompareAndSwap(at, int64(never)) {
		return
	}
	defer x.schedule(o, now)
	if resumes {
		x.resume(ctx, o, old)
		return
	}
	if old.cached && old.complete() && !old.failed.Load() {
		x.store.cache.markUsed(x.key.buildID, old.quality)
		return
	}
	fresh, err := x.load(ctx)
	if err != nil {
		return
	}
	wanted := fresh.beats(old.quality) || old.failed.Load() || fresh.cached && !old.cached && !old.beats(fresh.quality)
	if wanted && o.answers.CompareAndSwap(old, fresh) {
		old.Close()
	} else {
		fresh.Close()
	}
}

// resume indexes the source that old has kept open, with all that it has decoded.
func (x *Index) resume(ctx context.Context, o *openIndex, old *answers) {
	fresh := x.improve(ctx, old.file.(*objfile.File), nil)
	swapped := o.answers.CompareAndSwap(old, fresh)
	switch {
	case fresh.file == old.file:
	case swapped:
		old.Close()
	default:
		fresh.Close()
	}
}

func (o *openIndex) WithContext(ctx context.Context) symbolize.Resolver {
	return &openIndex{ctx: ctx, renewable: o.renewable}
}

// ResolveBatch lets a source that answers for itself share its work.
func (o *openIndex) ResolveBatch(ctx context.Context, addrs []uint64) ([]symbolize.Result, error) {
	for {
		a := o.answers.Load()
		if a == nil {
			return slices.Repeat([]symbolize.Result{{Err: fs.ErrClosed}}, len(addrs)), nil
		}
		results, err := symbolize.Batch(ctx, a.file, addrs)
		if err == nil && o.answers.Load() != a { // it may have been closed under us
			continue
		}
		for i := range results {
			results[i].Err = a.judge(results[i].Err)
		}
		return results, err
	}
}

func (o *openIndex) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	for {
		a := o.answers.Load()
		if a == nil {
			return dst, fs.ErrClosed
		}
		frames, err := under(o.ctx, a.file).Resolve(dst, addr)
		if err == nil || o.answers.Load() == a { // or else it was closed under us
			return frames, a.judge(err)
		}
	}
}

// ResolveRanges goes on with the new answers if they are replaced meanwhile.
func (o *openIndex) ResolveRanges(start, end uint64) iter.Seq[symbolize.Range] {
	return func(yield func(symbolize.Range) bool) {
		from := start
	renewed:
		for a := o.answers.Load(); a != nil; a = o.answers.Load() {
			for r := range symbolize.Ranges(under(o.ctx, a.file), from, end) {
				if r.Err != nil && o.answers.Load() != a {
					continue renewed
				}
				if from, r.Err = r.End, a.qualify(r.Err); !yield(r) {
					return
				}
			}
			return
		}
		yield(symbolize.Range{Start: from, End: end, Result: symbolize.Result{Err: fs.ErrClosed}})
	}
}

func (o *openIndex) Memory() int64 {
	if a := o.answers.Load(); a != nil {
		return a.Memory()
	}
	return 0
}

func (o *openIndex) Close() error {
	if a := o.answers.Swap(nil); a != nil {
		return a.Close()
	}
	return nil
}
