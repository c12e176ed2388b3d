package elfnote

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/format/elffile"
	"github.com/symkit/symkit/symbolize"
)

const (
	probeSection = ".note.stapsdt"
	baseSection  = ".stapsdt.base"
)

// A Probe is one site of a USDT probe. A name can have many, each with its own
// arguments.
type Probe struct {
	Provider, Name string

	// PC is the link-time address of the site's no-op instruction. Semaphore is
	// that of a 2-byte counter which must be raised for it to be reached, or 0.
	// Both allow for the file having been moved since it was linked.
	PC, Semaphore uint64
	// The same as file offsets, for uprobes. They are 0 where that is not
	// known: in a debug-only or relocatable file, and from [ParseProbes].
	PCOffset, SemaphoreOffset uint64

	ArgText string // as the compiler wrote it
	Args    []Arg
}

// A Target is the kind of machine that a file is for.
type Target struct {
	Machine   uint16 // as in the ELF header
	WordSize  int    // 4 or 8, by the ELF class
	ByteOrder binary.ByteOrder
}

// Probes returns the probes of the ELF file in r, in the order of its notes.
// With an error it also returns those that could be read.
//
// They need section headers, and survive stripping. In a relocatable file,
// addresses are as package objfile lays its sections out by default.
func Probes(r io.ReaderAt, size int64) ([]Probe, error) {
	f, err := elffile.Open(r, size)
	if err != nil {
		return nil, err
	}
	if _, shared := r.(*elffile.File); f.Type == elffile.Relocatable && !shared {
		f.Place(nil)
	}
	var base uint64
	if i := slices.IndexFunc(f.Sections, func(s elffile.Section) bool { return s.Name == baseSection }); i >= 0 {
		base = f.Sections[i].Addr
	}
	probes, err := decodeProbes(fileNotes(f), Target{Machine: f.Machine, WordSize: f.WordSize, ByteOrder: f.ByteOrder()}, base)
	segments := slices.DeleteFunc(slices.Clone(f.Segments), func(s elffile.Segment) bool { return s.Type != elffile.SegmentLoad })
	const maxSegments = 256 // bounds the work for each probe
	segments = segments[:min(len(segments), maxSegments)]
	for i := range probes {
		p := &probes[i]
		p.PCOffset, _ = elffile.OffsetOf(segments, p.PC)
		if p.Semaphore != 0 {
			p.SemaphoreOffset, _ = elffile.OffsetOf(segments, p.Semaphore)
		}
	}
	return probes, err
}

// ParseProbes is like [Probes] for the bytes of .note.stapsdt, for callers
// that have their own ELF reader. base is the address of the section
// .stapsdt.base, or 0 to take the addresses as the notes have them.
func ParseProbes(notes []byte, target Target, base uint64) ([]Probe, error) {
	if target.WordSize != 4 && target.WordSize != 8 || target.ByteOrder == nil {
		return nil, fmt.Errorf("a target needs a byte order and a word size of 4 or 8, not %d", target.WordSize)
	}
	return decodeProbes(rawNotes(notes, target.ByteOrder, 4), target, base)
}

func decodeProbes(notes iter.Seq2[placedNote, error], target Target, base uint64) (probes []Probe, failure error) {
	const typeProbe = 3
	for n, err := range notes {
		failure = cmp.Or(failure, err)
		if n.Owner != "stapsdt" || n.Type != typeProbe {
			continue
		}
		c := cursor.Cursor{Data: n.Data, BigEndian: cursor.IsBigEndian(target.ByteOrder)}
		pc, linkedBase, semaphore := c.Uint(target.WordSize), c.Uint(target.WordSize), c.Uint(target.WordSize)
		p := Probe{PC: pc, Semaphore: semaphore, Provider: string(c.CString()), Name: string(c.CString()), ArgText: string(c.CString())}
		if c.Short() {
			if failure == nil {
				failure = n.in.Damage(n.offset, "a probe of %d bytes lacks an address or the end of a string", len(n.Data))
			}
			continue
		}
		if base != 0 && linkedBase != 0 { // prelink and objcopy move sections, and leave the notes
			p.PC = target.wrap(pc + base - linkedBase)
			if semaphore != 0 {
				p.Semaphore = target.wrap(semaphore + base - linkedBase)
			}
		}
		p.Args = ParseArgs(p.ArgText, target)
		probes = append(probes, p)
	}
	return probes, failure
}

func (t Target) wrap(addr uint64) uint64 {
	if t.WordSize == 4 {
		return uint64(uint32(addr))
	}
	return addr
}

// Constants returns the values of a probe whose arguments are all integer
// constants, through which a program publishes facts about itself. An unsigned
// one of 2⁶³ or more is negative here.
func (p *Probe) Constants() ([]int64, error) {
	values := make([]int64, len(p.Args))
	for i, arg := range p.Args {
		if arg.Kind != Constant || arg.Symbol != "" || arg.Float {
			return nil, fmt.Errorf("argument %d of probe %q is no integer constant: %q", i+1, p.Provider+":"+p.Name, arg.Text)
		}
		values[i] = int64(arg.extend(uint64(arg.Value)))
	}
	return values, nil
}

// ProbeSource is the [symbolize.Frame.Source] of a [ProbeResolver]'s frames.
const ProbeSource = "usdt"

// ProbeResolver returns a resolver over link-time addresses that names the PC
// of each probe "provider:name". It misses all others, so it goes first in a chain.
func ProbeResolver(probes []Probe) symbolize.Resolver {
	names := make(map[uint64]string, len(probes))
	for _, p := range slices.Backward(probes) {
		names[p.PC] = p.Provider + ":" + p.Name
	}
	return symbolize.ResolverFunc(func(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
		name, ok := names[addr]
		if !ok {
			return dst, symbolize.ErrNotFound
		}
		return append(dst, symbolize.Frame{Function: name, Source: ProbeSource}), nil
	})
}
