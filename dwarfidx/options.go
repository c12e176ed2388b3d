package dwarfidx

import (
	"context"

	"github.com/symkit/symkit/internal/rangetab"
)

// An Option changes how an [Index] reads its sections. Functions given in
// options are called during lookups, from any goroutine.
type Option func(*config)

type config struct {
	code           rangetab.Span
	linkageName    func(ctx context.Context, entry uint64, name string) (string, error)
	openSupplement func(context.Context) (Sections, error)
	findSplit      func(ctx context.Context, dir, name string, try func(Sections) error) error
}

// CodeRange says that all code lies from start up to end.
//
// Linkers leave the descriptions of discarded code at or near address 0,
// where they may cover live code. The index ignores what starts outside the
// range. Without this option it ignores what starts at 0.
func CodeRange(start, end uint64) Option {
	return func(c *config) { c.code = rangetab.Span{First: start, Last: max(start, end-1)} }
}

// LinkageNames supplies the linkage names that C++ and Rust compilers leave
// out for static functions and at -g1. Given a function's entry and its name
// in the source, find returns its symbol, or "" to keep that name. So does
// damage. Any other error fails the lookup, and the next one calls find again.
func LinkageNames(find func(entry uint64, name string) (string, error)) Option {
	if find == nil {
		return LinkageNamesContext(nil)
	}
	return LinkageNamesContext(func(_ context.Context, entry uint64, name string) (string, error) { return find(entry, name) })
}

// LinkageNamesContext is like [LinkageNames], and passes on the context of the
// batch, or that of [Index.WithContext].
func LinkageNamesContext(find func(ctx context.Context, entry uint64, name string) (string, error)) Option {
	return func(c *config) { c.linkageName = find }
}

// Supplement supplies the file that dwz moved shared entries and strings to.
// It is opened on first need. If the error is damage or matches
// [io/fs.ErrNotExist], the names in that file are unknown and the error is among
// [Index.Problems]. Any other fails the lookup, and the next one calls open again.
func Supplement(open func() (Sections, error)) Option {
	if open == nil {
		return SupplementContext(nil)
	}
	return SupplementContext(func(context.Context) (Sections, error) { return open() })
}

// SupplementContext is like [Supplement], with the context of the lookup.
func SupplementContext(open func(context.Context) (Sections, error)) Option {
	return func(c *config) { c.openSupplement = open }
}

// SplitFiles supplies split DWARF. For a unit compiled in dir whose entries
// went to the file name, find passes the sections of each candidate, a .dwo
// file or a .dwp package, to try. That returns nil for the one that holds the
// unit, and otherwise says why not. Their names keep the ".dwo" suffix.
//
// If find fails, the unit still gives lines, and the error is among
// [Index.Problems]. But if try could not read a candidate, the lookup fails
// and the next one calls find again. A file that is given again with the same
// readers is decoded once.
func SplitFiles(find func(dir, name string, try func(Sections) error) error) Option {
	if find == nil {
		return SplitFilesContext(nil)
	}
	return SplitFilesContext(func(_ context.Context, dir, name string, try func(Sections) error) error { return find(dir, name, try) })
}

// SplitFilesContext is like [SplitFiles], with the context of the lookup.
func SplitFilesContext(find func(ctx context.Context, dir, name string, try func(Sections) error) error) Option {
	return func(c *config) { c.findSplit = find }
}
