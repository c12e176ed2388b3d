// Package dwarfidx resolves addresses to functions, lines and inlined calls
// from DWARF versions 2 to 5.
//
// It takes sections and knows no file format, so it serves ELF, Mach-O, PE
// and WebAssembly alike. To open a file by its path, use package objfile.
//
// An [Index] reads nothing until the first lookup, and its work follows what is asked:
//
//   - The first lookup in a unit lists the unit's functions, and skims its line program
//     for a checkpoint every few hundred bytes.
//   - The first in a function decodes its inlined calls. Names and paths wait until an
//     answer needs them.
//   - Each answer is kept in a compact table. Where lookups have been many, the table
//     takes in all the code around them.
package dwarfidx

import (
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"sync"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/problems"
	"github.com/symkit/symkit/internal/rangetab"
	"github.com/symkit/symkit/internal/section"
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
	ctx context.Context
	*tables
}

// holder lets those who list or batch an index find its account.
type holder = budget.Holder

// tables is what the copies of an Index share.
type tables struct {
	config
	holder
	account     *budget.Account
	ownsAccount bool // the sections came without one
	bigEndian   bool
	main        *object
	shared      once.Cell[*object] // the supplementary file
	packages    sync.Map           // of .dwp files, by the section that holds their index
	splitFiles  sync.Map           // objects of .dwo files, by their section of entries

	listed             once.Cell[coverage] // from .debug_aranges
	declared           once.Cell[coverage] // from the units themselves
	listing, declaring coverageBuilder

	tiles    tileCache
	interned internTable

	problems problems.List
	memory   meter.Meter
}

// New returns an index of sections, which are in the given byte order and
// must stay readable while it is in use.
func New(sections Sections, order binary.ByteOrder, opts ...Option) *Index {
	x := &Index{ctx: context.Background(), tables: new(tables)}
	x.code = rangetab.Span{First: 1, Last: rangetab.Everything.Last}
	for _, opt := range opts {
		opt(&x.config)
	}
	x.bigEndian = cursor.IsBigEndian(order)
	x.openAccount(sections)
	x.interned.init()
	x.main = x.newObject(sections, "")
	x.tiles.size = min(x.code.Last-x.code.First, 4*min(x.main.line.Size+x.main.info.Size, 1<<40))
	return x
}

func (x *Index) openAccount(sections Sections) {
	var account *budget.Account
	for _, r := range sections {
		account = cmp.Or(account, section.AccountOf(r))
	}
	if account == nil {
		account, x.ownsAccount = budget.New(0, 0), true
	}
	x.holder, x.account = budget.Hold(account), account.Bulk()
	x.memory.Account, x.interned.memory.Account, x.tiles.memory.Account = account, account, account.Spare()
}

// WithContext implements [symbolize.ContextResolver].
func (x *Index) WithContext(ctx context.Context) symbolize.Resolver {
	return &Index{ctx: ctx, tables: x.tables}
}

// Resolve implements [symbolize.Resolver]. Once it has answered for addr,
// it takes no lock and allocates nothing.
func (x *Index) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	// The odd byte of an instruction lies in the right range and row, whether
	// their bounds have the bit or not.
	addr |= x.modeBit
	if t, at := x.tiles.find(addr); t != nil {
		return t.appendFrames(dst, &x.interned, at), nil
	}
	return x.resolveUntiled(dst, addr)
}

func (x *Index) resolveUntiled(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	w := work{ctx: x.ctx}
	defer w.release()
	s, err := x.locate(&w, addr)
	if err != nil {
		return dst, err
	}
	frames, err := x.appendFrames(&w, dst, &s, addr)
	if err == nil && x.tiles.hasRoom(addr) {
		x.decodeAhead(&w, &s, addr)
	}
	return frames, err
}

// Memory implements [symbolize.MemoryReporter]. It leaves out the sections.
func (x *Index) Memory() int64 {
	total := x.memory.Bytes() + x.tiles.memory.Bytes() + x.interned.memory.Bytes()
	if x.ownsAccount {
		total += x.account.Borrowed()
	}
	return total
}
