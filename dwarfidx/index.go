// Package dwarfidx resolves addresses to functions, lines and inlined calls
// from DWARF versions 2 to 5.
//
// It takes sections and knows no file format, so it serves ELF, Mach-O, PE
// and WebAssembly alike. To open a file by its path, use package objfile.
//
// An [Index] reads nothing until the first lookup. It then decodes the unit
// that holds the address, and of that unit's functions those near it: more of
// them once lookups have been many. It keeps those in compact tables.
package dwarfidx

import (
	"encoding/binary"
	"io"
	"sync"
	"sync/atomic"

	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/problems"
	"github.com/symkit/symkit/internal/rangetab"
	"github.com/symkit/symkit/symbolize"
)

// Source is the [symbolize.Frame.Source] of an index's frames.
const Source = "dwarf"

// Sections holds the uncompressed DWARF sections of one file under their ELF
// names, such as ".debug_info". Any may be absent.
type Sections map[string]*io.SectionReader

// An Index is a [symbolize.Resolver] over the addresses that its DWARF uses:
// link-time addresses in native files, code offsets in WebAssembly.
//
// Where ranges overlap, the one that starts later wins, then the shorter,
// then the first in the file. Code that has lines but no function, such as
// assembly, gives one frame without a name. Line 0 is an answer, not a miss:
// compilers use it for instructions that belong to no single line.
type Index struct {
	config
	bigEndian bool
	main      *object
	shared    once.Cell[*object] // the supplementary file
	packages  sync.Map           // of .dwp files, by the section that holds their index

	listed   once.Cell[coverage] // from .debug_aranges
	declared once.Cell[coverage] // from the units themselves
	tiles    tileCache
	glossary glossary

	budget   atomic.Int64
	problems problems.List
	memory   meter.Meter
}

// New returns an index of sections, which are in the given byte order and
// must stay readable while it is in use.
func New(sections Sections, order binary.ByteOrder, opts ...Option) *Index {
	x := &Index{config: config{code: rangetab.Span{First: 1, Last: rangetab.Everything.Last}}}
	for _, opt := range opts {
		opt(&x.config)
	}
	x.bigEndian = cursor.IsBigEndian(order)
	x.glossary.init()
	x.budget.Store(freeWork)
	x.main = x.newObject(sections, "")
	x.tiles.size = min(x.code.Last-x.code.First, 4*min(x.main.line.Size+x.main.info.Size, 1<<40))
	return x
}

// Resolve implements [symbolize.Resolver]. Once it has answered for addr,
// it takes no lock and allocates nothing.
func (x *Index) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	if t, at := x.tiles.find(addr); t != nil {
		return t.appendFrames(dst, &x.glossary, at), nil
	}
	return x.resolveUntiled(dst, addr)
}

func (x *Index) resolveUntiled(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	w := work{wholeUnits: x.isBusy()}
	defer w.release()
	s, err := x.locate(&w, addr)
	if err != nil {
		return dst, err
	}
	if !s.body.tooDeep.Load() && x.tiles.hasRoom(addr) {
		x.makeTiles(&w, s, addr)
	}
	return x.appendFrames(&w, dst, &s, addr)
}

// Memory implements [symbolize.MemoryReporter]. It leaves out the sections.
func (x *Index) Memory() int64 {
	return x.memory.Bytes() + x.tiles.memory.Bytes() + x.glossary.memory.Bytes()
}
