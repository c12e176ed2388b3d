package wasmdebug

import (
	"context"
	"errors"
	"slices"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/wasmmap"
)

// ErrModuleMismatch means that a location cannot have come from this module: its
// index and its offsets are not those of one function.
var ErrModuleMismatch = errors.New("the location does not fit the module, which may be from another build")

// An Option gives a [Module] more to answer from.
//
// A function in an option is called by the first lookup that needs it, from any
// goroutine, and again only if it failed. Its bytes must not change afterwards.
type Option func(*config)

type config struct {
	debugFile, sourceMap func() ([]byte, error)
	symbolMap            *wasmmap.SymbolMap
	budget               int64
}

// DebugFile supplies the WebAssembly file that holds the module's DWARF, with or
// without its code.
func DebugFile(read func() ([]byte, error)) Option {
	return func(c *config) { c.debugFile = read }
}

// SourceMap supplies the module's source map. It may be gzipped, or in UTF-16.
func SourceMap(read func() ([]byte, error)) Option {
	return func(c *config) { c.sourceMap = read }
}

// SymbolMap supplies the names that were stripped from the module.
func SymbolMap(symbols *wasmmap.SymbolMap) Option {
	return func(c *config) { c.symbolMap = symbols }
}

// Budget sets how many bytes of memory the module and all that describes it may
// take together, and with that how much work. Past it a source fails with
// [symbolize.ErrBudget], and leaves the answer to the rest. The module's own
// lists of functions and names are never refused.
//
// By default, or if bytes is not positive, the budget follows from the size of
// the files as they are given, before any decompression.
func Budget(bytes int64) Option {
	return func(c *config) { c.budget = bytes }
}

// A Module is a [wasmmap.Locator], and a [symbolize.Resolver] over module
// offsets. In the frames of both, Entry is a module offset.
//
// It is safe for concurrent use. Once the tables for a location are decoded, a
// lookup takes no lock and allocates nothing.
type Module struct {
	*sources
	ctx    context.Context
	canEnd bool // whether ctx can

	golang   *goLink
	byOffset symbolize.Resolver
	byIndex  symbolize.Resolver
	problems []func() []error
}

// sources are what a module shares with its copies under other contexts.
type sources struct {
	holder
	wasm    *wasmmap.Module
	miss    error
	program goSource

	boundaries boundaries

	// Each of these may be nil.
	debugFile, ownDWARF *dwarfSource
	sourceMap           *sourceMapSource
	symbolMap           *symbolMapSource
}

// New returns the chain for the module that ran, whose bytes must not change
// afterwards. It reads only section headers, and fails only with
// [wasmmap.ErrFormat].
func New(module []byte, opts ...Option) (*Module, error) {
	wasm, err := wasmmap.NewModule(module)
	if err != nil {
		return nil, err
	}
	var c config
	for _, opt := range opts {
		opt(&c)
	}
	account := budget.New(int64(len(module)), c.budget)
	s := &sources{holder: budget.Hold(account), wasm: wasm, miss: c.reasonForMiss(wasm)}
	s.program = goSource{holder: s.holder, wasm: wasm}
	if c.debugFile != nil {
		s.debugFile = &dwarfSource{wasm: wasm, account: account, read: c.debugFile}
	}
	if hasDWARF(wasm) {
		s.ownDWARF = &dwarfSource{wasm: wasm, account: account}
	}
	if c.sourceMap != nil {
		s.sourceMap = &sourceMapSource{wasm: wasm, account: account, read: c.sourceMap}
	}
	if c.symbolMap != nil {
		s.symbolMap = &symbolMapSource{symbols: c.symbolMap, wasm: wasm, account: account}
	}
	return s.link(context.Background()), nil
}

// link builds the chains, whose links work under ctx. For an index, the tables
// of names come before DWARF, which has to decode a unit to tell one.
func (s *sources) link(ctx context.Context) *Module {
	m := &Module{sources: s, ctx: ctx, canEnd: ctx.Done() != nil, problems: []func() []error{s.wasm.Problems}}
	m.golang = &goLink{goSource: &s.program, binding: binding{ctx: ctx}}
	var lines, dwarfNames []symbolize.Resolver
	addDWARF := func(source *dwarfSource) *dwarfLink {
		d := &dwarfLink{dwarfSource: source, binding: binding{ctx: ctx}}
		lines, dwarfNames = append(lines, d), append(dwarfNames, atEntry(m.wasm, d))
		m.problems = append(m.problems, d.problems)
		return d
	}
	names := []symbolize.Resolver{m.wasm.NamesByIndex()}
	if s.debugFile != nil {
		d := addDWARF(s.debugFile)
		names = append(names, symbolize.ResolverFunc(d.resolveName))
	}
	if s.ownDWARF != nil {
		addDWARF(s.ownDWARF)
	}
	if s.sourceMap != nil {
		link := &sourceMapLink{sourceMapSource: s.sourceMap, ctx: ctx}
		lines, m.problems = append(lines, link), append(m.problems, link.problems)
	}
	lines, m.problems = append(lines, m.golang), append(m.problems, m.golang.problems)
	if s.symbolMap != nil {
		link := &symbolMapLink{symbolMapSource: s.symbolMap, ctx: ctx}
		names, m.problems = append(names, link), append(m.problems, link.problems)
	}
	last := []symbolize.Resolver{m.wasm.ExportsByIndex(), symbolize.ResolverFunc(func(dst []symbolize.Frame, _ uint64) ([]symbolize.Frame, error) {
		return dst, s.miss
	})}
	// The name section spells Go's names with underscores for their punctuation.
	goNames := []symbolize.Resolver{symbolize.ResolverFunc(m.golang.resolveIndex)}

	m.byOffset = symbolize.Chain(append(lines, m.wasm.ByOffset(symbolize.Chain(slices.Concat(names, last)...)))...)
	m.byIndex = symbolize.Chain(slices.Concat(goNames, names, dwarfNames, last)...)
	return m
}

func (c *config) reasonForMiss(wasm *wasmmap.Module) error {
	switch {
	case c.debugFile != nil || c.sourceMap != nil || c.symbolMap != nil || hasDWARF(wasm):
		return symbolize.ErrNotFound
	case wasm.DebugURL() != "" || wasm.SourceMapURL() != "":
		return symbolize.ErrNoDebugFile
	case wasm.CustomSection("name") == nil:
		return symbolize.ErrStripped
	}
	return symbolize.ErrNotFound
}

// GoPCs returns a resolver over the PCs of a Go program's own runtime, as
// runtime.Callers and its profiles give them. Subtract 1 from a return PC.
// Entry is such a PC too. In other modules every lookup is a miss.
func (m *Module) GoPCs() symbolize.Resolver { return goPCs{holder: m.holder, link: m.golang} }

// Resolve implements [symbolize.Resolver] over module offsets.
func (m *Module) Resolve(dst []symbolize.Frame, offset uint64) ([]symbolize.Frame, error) {
	frames, err := m.byOffset.Resolve(dst, offset)
	return m.unlessEnded(dst, frames, err)
}

// ResolveBatch implements [symbolize.BatchResolver].
func (m *Module) ResolveBatch(ctx context.Context, offsets []uint64) ([]symbolize.Result, error) {
	results, err := symbolize.Batch(ctx, m.link(ctx).byOffset, offsets)
	if ctx.Err() != nil { // the last link may have been cut short
		return nil, ctx.Err()
	}
	return results, err
}

// Locate implements [wasmmap.Locator]. Either offset gives lines and inlined
// frames, and an index alone gives one frame without a line. If the parts of at
// contradict each other in this module, the error is [ErrModuleMismatch].
//
// An inexact offset gives lines if just one of the two instructions around it can
// call or trap, or if both have the same line. Such a lookup allocates.
func (m *Module) Locate(dst []symbolize.Frame, at wasmmap.Location) ([]symbolize.Frame, error) {
	if at.ModuleOffset == 0 && at.CodeOffset == 0 {
		return m.locateIndex(dst, at)
	}
	if at.Inexact {
		return m.locateInexact(dst, at)
	}
	offset := at.ModuleOffset
	if at.CodeOffset != 0 {
		converted, inCode := m.wasm.ModuleOffset(at.CodeOffset)
		if offset != 0 && offset != converted && (inCode || !at.HasIndex) {
			return dst, ErrModuleMismatch
		}
		offset = converted
	}
	f, err := m.wasm.FuncAt(offset)
	switch {
	case err == nil && (!at.HasIndex || at.Index == f.Index):
		return m.Resolve(dst, uint64(offset))
	case !at.HasIndex:
		return dst, err
	case err != nil && m.lacksBody(at.Index):
		return m.locateIndex(dst, at)
	}
	return dst, ErrModuleMismatch
}

// lacksBody reports whether the module cannot say where a function lies, as it
// is damaged before that, or is a debug file without code.
func (m *Module) lacksBody(index wasmmap.FuncIndex) bool {
	_, err := m.wasm.Func(index)
	return err != nil && (!errors.Is(err, symbolize.ErrNotFound) || !hasCode(m.wasm))
}

func (m *Module) locateIndex(dst []symbolize.Frame, at wasmmap.Location) ([]symbolize.Frame, error) {
	if !at.HasIndex {
		return dst, symbolize.ErrNotFound
	}
	f, err := m.wasm.Func(at.Index)
	if imported, _ := m.wasm.ImportedFuncs(); err != nil && at.Index >= imported && !m.lacksBody(at.Index) {
		return dst, symbolize.ErrUnmapped
	}
	frames, err := m.byIndex.Resolve(dst, uint64(at.Index))
	if err == nil {
		frames[len(dst)].Entry = uint64(f.Start)
	}
	return m.unlessEnded(dst, frames, err)
}

// Problems reads every source, and returns why any could not be used and the
// damage that they answer in spite of. Of damage within DWARF units and Go
// functions it knows what lookups have met so far.
func (m *Module) Problems() (problems []error) {
	for _, find := range m.problems {
		problems = append(problems, find()...)
	}
	return problems
}
