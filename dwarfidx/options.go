package dwarfidx

import (
	"context"

	"github.com/symkit/symkit/internal/rangetab"
)

// An Option changes how an [Index] reads its sections. Functions given in
// options are called during lookups, from any goroutine.
type Option func(*config)

type config struct {
	code                   rangetab.Span
	modeBit                uint64 // 1 with [ModeBit]
	qualifies, undecorates bool
	judge                  func(ctx context.Context, start, end uint64, f *Function) (Verdict, error)
	rename                 func(context.Context, Function) (string, error)
	linkageName            func(entry uint64, name string) (string, error)
	openSupplement         func(context.Context) (Sections, error)
	findSplit              func(ctx context.Context, dir, name string, try func(Sections) error) error
}

// CodeRange says that all code lies from start up to end.
//
// Linkers leave the descriptions of discarded code at or near address 0,
// where they may cover live code. The index ignores what starts outside the
// range. Without this option it ignores what starts at 0.
func CodeRange(start, end uint64) Option {
	return func(c *config) { c.code = rangetab.Span{First: start, Last: max(start, end-1)} }
}

// A Function is what DWARF says about a function that has code.
type Function struct {
	Name  string // "" if it has none
	Entry uint64
	// IsShort means that Name is not what its symbol is called: the language has
	// scopes and DWARF gives no linkage name, or a tool has hidden the name.
	IsShort bool
	// IsFolded means that its unit describes another function at the same place.
	// Only [FunctionNames] learns this.
	IsFolded bool
}

// A Verdict says what a linker did with some code.
type Verdict uint8

// The verdicts.
const (
	Unknown Verdict = iota
	Kept
	Discarded
)

// DiscardedCode finds the descriptions of discarded code that [CodeRange] lets
// through: where live code starts at 0, or a linker has left offsets for addresses.
//
// The index calls judge for the few ranges that are in doubt, which it should compare
// with the symbols. The range is a part of f, or if that is nil, of any number of
// functions. Given [Unknown], the index drops it if other code lies there too. Errors
// count as in [FunctionNames]. This is not for files that have yet to be linked.
func DiscardedCode(judge func(ctx context.Context, start, end uint64, f *Function) (Verdict, error)) Option {
	return func(c *config) { c.judge = judge }
}

// ModeBit says that the lowest bit of an address selects an instruction set, as for
// Thumb, MIPS16 and microMIPS. The index ignores it, in the DWARF and in lookups.
func ModeBit() Option {
	return func(c *config) { c.modeBit = 1 }
}

// Undecorate removes what the calling conventions of Windows add to linkage names,
// so that _f@8, @f@8 and f@@8 are all "f".
func Undecorate() Option {
	return func(c *config) { c.undecorates = true }
}

// QualifiedNames puts the namespaces, types and functions around a function before
// its name, as in "shop::Cart::total", if it has neither a linkage name nor a symbol.
// That takes another pass over each unit that declares one.
func QualifiedNames() Option {
	return func(c *config) { c.qualifies = true }
}

// FunctionNames lets symbols name the outermost frames, as where compilers leave
// linkage names out. The index asks find once about every function, which returns
// its symbol, or "" to keep the name. So does damage. Any other error fails the
// lookup, and the next one calls find again.
func FunctionNames(find func(ctx context.Context, f Function) (string, error)) Option {
	return func(c *config) { c.rename = find }
}

// LinkageNames supplies the linkage names that C++ and Rust compilers leave
// out for static functions and at -g1. Given a function's entry and its name
// in the source, find returns what that of [FunctionNames] does.
//
// Deprecated: Use [FunctionNames], and look up the functions that are [Function.IsShort].
func LinkageNames(find func(entry uint64, name string) (string, error)) Option {
	return func(c *config) { c.linkageName = find }
}

// Supplement is like [SupplementContext], without the context of the lookup.
//
// Deprecated: Use [SupplementContext].
func Supplement(open func() (Sections, error)) Option {
	if open == nil {
		return SupplementContext(nil)
	}
	return SupplementContext(func(context.Context) (Sections, error) { return open() })
}

// SupplementContext supplies the file that dwz moved shared entries and strings to.
// It is opened on first need. If the error is damage or matches
// [io/fs.ErrNotExist], the names in that file are unknown and the error is among
// [Index.Problems]. Any other fails the lookup, and the next one calls open again.
func SupplementContext(open func(context.Context) (Sections, error)) Option {
	return func(c *config) { c.openSupplement = open }
}

// SplitFiles is like [SplitFilesContext], without the context of the lookup.
//
// Deprecated: Use [SplitFilesContext].
func SplitFiles(find func(dir, name string, try func(Sections) error) error) Option {
	if find == nil {
		return SplitFilesContext(nil)
	}
	return SplitFilesContext(func(_ context.Context, dir, name string, try func(Sections) error) error { return find(dir, name, try) })
}

// SplitFilesContext supplies split DWARF. For a unit compiled in dir whose entries
// went to the file name, find passes the sections of each candidate, a .dwo
// file or a .dwp package, to try. That returns nil for the one that holds the
// unit, and otherwise says why not. Their names keep the ".dwo" suffix.
//
// If find fails, the unit still gives lines, and the error is among
// [Index.Problems]. But if try could not read a candidate, the lookup fails
// and the next one calls find again. A file that is given again with the same
// readers is decoded once.
func SplitFilesContext(find func(ctx context.Context, dir, name string, try func(Sections) error) error) Option {
	return func(c *config) { c.findSplit = find }
}
