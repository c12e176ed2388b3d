// Package luajit finds the structure offsets that a profiler needs to unwind
// LuaJIT, from its library or program and without running it.
//
// It takes them from a USDT probe where the build has one. Otherwise it
// disassembles, which works for stripped amd64 and arm64 builds with 64-bit
// references (GC64, the default). It has no table of known builds.
//
// Disassembly follows values from lua_cpcall and luaJIT_setmode, through one level
// of calls and at most 50,000 instructions. Offsets are plausible if
// 0 < CurL < G2Traces < G2Dispatch < 65,536.
package luajit

import (
	"errors"
	"fmt"
	"io"

	"github.com/symkit/symkit/elfnote"
	"github.com/symkit/symkit/internal/format/elffile"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/symtab"
)

// A Source is a way of finding offsets.
type Source string

// The ways of finding offsets.
const (
	FromProbe       Source = "probe"
	FromDisassembly Source = "disassembly"
)

// Offsets are in bytes. The first three count from the start of global_State.
type Offsets struct {
	CurL       int // cur_L, the running coroutine
	G2Dispatch int // the dispatch table: GG_G2DISP
	G2Traces   int // the pointer to the array of traces

	// FrameSize is CFRAME_SIZE_JIT. On arm64 a running trace takes 16 bytes more.
	FrameSize int
	// FrameSizeAssumed means that FrameSize was not read from the file, but is
	// the constant for its architecture. A build with LJ_NO_UNWIND has another.
	FrameSizeAssumed bool

	Source Source
}

// ErrFormat means that a file is not ELF.
var ErrFormat = elffile.ErrNotELF

// ErrNotLuaJIT means that a file does not define luaopen_jit.
var ErrNotLuaJIT = errors.New("not LuaJIT: it has no symbol luaopen_jit")

// An Option changes how [Find] goes about it.
type Option func(*config)

type config struct {
	named          bool
	provider, name string
	ignoreProbes   bool
}

// Probe names the probe that has the offsets, which must then be there.
func Probe(provider, name string) Option {
	return func(c *config) { *c = config{named: true, provider: provider, name: name} }
}

// Disassemble ignores any probe.
func Disassemble() Option {
	return func(c *config) { *c = config{ignoreProbes: true} }
}

// Find returns the offsets of the LuaJIT in the ELF file in r.
//
// The probe has four constant arguments: cur_L, GG_G2DISP, the offset of the
// trace array and CFRAME_SIZE_JIT. It has no agreed name, so unless the caller
// gives one, any whose arguments are plausible as those will do.
//
// Offsets that are not plausible are an error.
func Find(r io.ReaderAt, size int64, opts ...Option) (Offsets, error) {
	var c config
	for _, opt := range opts {
		opt(&c)
	}
	f, err := elffile.Open(r, size)
	if err != nil {
		return Offsets{}, err
	}
	if c.named {
		return fromNamedProbe(f, c.provider, c.name)
	}
	symbols := findSymbols(f)
	if _, err := symbols.find("luaopen_jit"); errors.Is(err, symbolize.ErrNotFound) {
		return Offsets{}, ErrNotLuaJIT
	} else if err != nil {
		return Offsets{}, err
	}
	if !c.ignoreProbes {
		if o, ok := fromAnyProbe(f); ok {
			return o, nil
		}
	}
	return disassemble(f, symbols)
}

func fromNamedProbe(f *elffile.File, provider, name string) (Offsets, error) {
	probes, err := elfnote.Probes(f, f.Size)
	for _, p := range probes {
		if p.Provider == provider && p.Name == name {
			return fromProbe(&p)
		}
	}
	if err != nil {
		return Offsets{}, err
	}
	return Offsets{}, fmt.Errorf("no probe %q among the %d of the file", provider+":"+name, len(probes))
}

// fromAnyProbe leaves damaged notes and rival probes for disassembly to settle.
func fromAnyProbe(f *elffile.File) (found Offsets, ok bool) {
	probes, _ := elfnote.Probes(f, f.Size)
	for _, p := range probes {
		if o, err := fromProbe(&p); err == nil {
			if ok && o != found {
				return Offsets{}, false
			}
			found, ok = o, true
		}
	}
	return found, ok
}

func fromProbe(p *elfnote.Probe) (Offsets, error) {
	values, err := p.Constants()
	if err != nil {
		return Offsets{}, err
	}
	if len(values) != 4 {
		return Offsets{}, fmt.Errorf("probe %q has %d arguments, not 4", p.Provider+":"+p.Name, len(values))
	}
	return plausible(FromProbe, values[0], values[1], values[2], values[3])
}

// plausible goes by the order of LuaJIT's structures: global_State, jit_State,
// then the dispatch table, all in one block of a few KiB.
func plausible(source Source, curL, dispatch, traces, frame int64) (Offsets, error) {
	if curL <= 0 || traces <= curL || dispatch <= traces || dispatch >= 1<<16 || frame < 16 || frame > 1<<12 || (curL|dispatch|traces|frame)%4 != 0 {
		return Offsets{}, fmt.Errorf("implausible offsets from %s: cur_L %d, dispatch table %d, traces %d, frame size %d", source, curL, dispatch, traces, frame)
	}
	return Offsets{
		CurL: int(curL), G2Dispatch: int(dispatch), G2Traces: int(traces), FrameSize: int(frame),
		FrameSizeAssumed: source == FromDisassembly, Source: source,
	}, nil
}

// symbolTables has the exports first, which a stripped file keeps.
type symbolTables []*symtab.Table

func findSymbols(f *elffile.File) (tables symbolTables) {
	for _, open := range []func(io.ReaderAt, int64) (*symtab.Table, error){symtab.Dynamic, symtab.Static} {
		if t, err := open(f, f.Size); err == nil { // given f, it can only be absent
			tables = append(tables, t)
		}
	}
	return tables
}

func (tables symbolTables) find(name string) (symtab.Symbol, error) {
	for _, t := range tables {
		if s, err := t.ByName(name); !errors.Is(err, symbolize.ErrNotFound) {
			return s, err
		}
	}
	return symtab.Symbol{}, fmt.Errorf("no symbol %s: %w", name, symbolize.ErrNotFound)
}
