package objfile

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/symkit/symkit/internal/addrbits"
	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/format/inflate"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/rangetab"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/pclntab"
	"github.com/symkit/symkit/symbolize/pdb"
	"github.com/symkit/symkit/symbolize/symtab"
)

// A File is a [symbolize.Resolver] over the link-time addresses of one
// executable or library: those that nm and objdump print, which in a PE file
// include [File.ImageBase]. For addresses in a process, use [symbolize.Shift]
// or [File.AddrOfOffset]. A WebAssembly module takes offsets into its code
// section, and a file whose [Layout] is Relative takes relative addresses.
//
// It ignores a tag in the top byte of an address, the signature of Apple's pointer
// authentication, and the lowest bit where that selects an instruction set.
//
// All its methods are safe for concurrent use.
type File struct {
	ctx   context.Context
	chain symbolize.Resolver
	*file
}

// holder lets those who index a file find its account.
type holder = budget.Holder

// file is what the copies of a File share.
type file struct {
	holder
	bitsHolder
	owned closers
	config
	main       *image
	wantedName string // of the build that was asked for, since the path may be one in /proc or a cache
	identity   once.Cell[debugfind.Identity]
	layout     func() *Layout
	mapped     func() *rangetab.Table
	bits       pointerBits
	links      []*link // of the providers
	asked      []Link  // the chain, after the caller's edits
	symbolList once.Cell[symbolList]
	companions

	account  *budget.Account
	inflated inflate.Group
	memory   meter.Meter // of what no source counts
}

// WithContext implements [symbolize.ContextResolver]. The copy is a *File, all of
// whose methods read under ctx. Closing either closes both.
func (f *File) WithContext(ctx context.Context) symbolize.Resolver {
	return &File{ctx: ctx, chain: symbolize.WithContext(ctx, f.chain), file: f.file}
}

// Resolve implements [symbolize.Resolver]. A miss holds a [symbolize.Miss]. If the
// search for a debug file failed, it also matches [debugfind.ErrTryAgain] and the cause.
func (f *File) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	addr = f.bits.ofCode(addr)
	frames, err := f.chain.Resolve(dst, addr)
	// Asked last, since a Close on the way may have made a better link fail.
	if f.owned.closed.Load() {
		return dst, fs.ErrClosed
	}
	if err != nil {
		return dst, f.explain(f.ctx, addr, err)
	}
	return frames, nil
}

// ResolveBatch implements [symbolize.BatchResolver].
func (f *File) ResolveBatch(ctx context.Context, addrs []uint64) ([]symbolize.Result, error) {
	asked := addrs
	addrs = f.bits.ofAll(asked)
	results, err := symbolize.Batch(ctx, f.chain, addrs)
	closed := f.owned.closed.Load()
	for i := range results {
		if r := &results[i]; closed {
			*r = symbolize.Result{Err: fs.ErrClosed}
		} else if r.Err != nil {
			r.Err = f.explain(ctx, addrs[i], r.Err)
		} else if addrs[i] != asked[i] { // another pointer may share the answer
			r.Frames = slices.Clone(r.Frames)
		}
	}
	if err == nil && ctx.Err() != nil { // a reason may be missing
		return nil, ctx.Err()
	}
	return results, err
}

// ResolveRanges implements [symbolize.RangeResolver], provided that the links
// added with [EditChain] do. Each compressed section that it uses is read to its
// end and verified first. Addresses with a tag are left out.
func (f *File) ResolveRanges(start, end uint64) iter.Seq[symbolize.Range] {
	switch {
	case f.bits.mode != 0:
		return addrbits.Halfwords(f.listRanges, start, end, 0)
	case f.bits.tag != 0:
		return f.bits.tag.Untagged(f.listRanges, start, end)
	}
	return f.listRanges(start, end)
}

func (f *File) listRanges(start, end uint64) iter.Seq[symbolize.Range] {
	return func(yield func(symbolize.Range) bool) {
		for r := range symbolize.Ranges(f.chain, start, end) {
			if f.owned.closed.Load() {
				break
			}
			start = r.End
			if !yield(r) {
				return
			}
		}
		if f.owned.closed.Load() && start < end {
			yield(symbolize.Range{Start: start, End: end, Result: symbolize.Result{Err: fs.ErrClosed}})
		}
	}
}

// explain gives a miss the reason that holds for the file as a whole.
func (f *File) explain(ctx context.Context, addr uint64, err error) error {
	if !errors.Is(err, symbolize.ErrNotFound) {
		return err
	}
	if len(f.layout().Segments) > 0 && f.mapped().Find(addr) == rangetab.None {
		return symbolize.ErrUnmapped
	}
	reason, isKnown := errors.AsType[symbolize.Miss](err)
	switch {
	case f.foundLines.Load() || f.main.native != nil && f.debugFile(ctx) != nil:
		return symbolize.ErrBetweenSymbols
	case f.main.native != nil:
		_, err := f.static(ctx)
		stripped := f.link(pdb.Source)
		reason = f.main.native.missReason(err == nil || stripped != nil && stripped.target.Load() != nil)
	case !isKnown:
		reason = symbolize.ErrBetweenSymbols
	}
	if failed := f.failedSearch.Load(); failed != nil {
		return failed.explain(reason)
	}
	return reason
}

// ByAddr returns the variable or function whose symbol covers addr.
func (f *File) ByAddr(addr uint64) (symtab.Symbol, error) {
	addr = f.bits.tag.Strip(addr)
	symbol, err := f.findSymbol(func(t *symtab.Table) (symtab.Symbol, error) {
		symbol, err := t.ByAddr(addr)
		if err != nil && addr&f.bits.mode != 0 { // data keeps that bit
			if code, failure := t.ByAddr(addr - 1); failure == nil && code.Kind != symtab.Data {
				return code, nil
			}
		}
		return symbol, err
	})
	if err != nil {
		return symbol, f.explain(f.ctx, addr, err)
	}
	return symbol, nil
}

// ByName returns the function or variable that has the given linkage name,
// also in a stripped Go program. A miss matches [symbolize.ErrNotFound].
func (f *File) ByName(name string) (symtab.Symbol, error) {
	symbol, failure := f.findSymbol(func(t *symtab.Table) (symtab.Symbol, error) { return t.ByName(name) })
	if failure == nil || failure == fs.ErrClosed {
		return symbol, failure
	}
	table, err := f.goTable(f.ctx)
	if err == nil {
		symbol, err = table.ByName(name)
	}
	if errors.Is(err, symbolize.ErrNotFound) {
		return symbol, failure
	}
	return symbol, err
}

func (f *File) findSymbol(find func(*symtab.Table) (symtab.Symbol, error)) (symbol symtab.Symbol, failure error) {
	if f.owned.closed.Load() {
		return symbol, fs.ErrClosed
	}
	failure = symbolize.ErrNotFound
	for _, open := range [...]func(context.Context) (*symtab.Table, error){f.static, f.exports} {
		table, err := open(f.ctx)
		if err == nil {
			if symbol, err = find(table); err == nil {
				return symbol, nil
			}
		}
		if !errors.Is(err, symbolize.ErrNotFound) {
			failure = err
		}
	}
	return symtab.Symbol{}, failure
}

// Memory implements [symbolize.MemoryReporter]: it counts what the file's sources
// have decoded and inflated, and the work under way, that of writing an index
// included. It leaves out the bytes given to [OpenBytes].
func (f *File) Memory() int64 {
	total := int64(meter.Of[file]()) + f.memory.Bytes() + f.inflated.Bytes() + f.account.Borrowed()
	for _, l := range f.links {
		total += l.Memory()
	}
	if len(f.edits) == 0 {
		return total
	}
	for _, edited := range f.asked {
		held := symbolize.Memory(edited.Resolver)
		if l := f.link(edited.Name); l != nil { // which it may well wrap
			held -= l.Memory()
		}
		total += max(held, 0)
	}
	return total
}

// Incomplete reports whether another opening might answer better, because no
// source with lines has been found so far, or a part of one is missing. It
// searches for nothing, and takes no lock.
func (f *File) Incomplete() bool {
	if f.foundLines.Load() {
		return f.lacksPart.Load()
	}
	// A Go program needs nothing more, unless a lookup has strayed into C code.
	golang := f.link(pclntab.Source)
	return golang == nil || golang.target.Load() == nil || f.debug.Peek() != nil
}

// Problems implements [symbolize.ProblemReporter]. Unlike [File.Info], it does
// not go looking for any.
func (f *File) Problems() []error { return symbolize.Problems(f.chain) }

// Close closes what the File has opened. It may run beside lookups, and later
// ones fail with [fs.ErrClosed]. Frames that were returned stay valid.
func (f *File) Close() error {
	return errors.Join(f.owned.close(), f.inflated.Close())
}

// closers holds open files, to which lookups may add while it is being closed.
type closers struct {
	closed atomic.Bool
	mu     sync.Mutex
	list   []io.Closer
}

func (c *closers) add(file io.Closer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed.Load() {
		file.Close()
		return
	}
	c.list = append(c.list, file)
}

func (c *closers) close() (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed.Store(true)
	for _, file := range c.list {
		err = errors.Join(err, file.Close())
	}
	c.list = nil
	return err
}
