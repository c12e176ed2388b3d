// Package elfnote reads the notes of ELF files: build IDs, and USDT probes with
// their arguments.
//
// It reads headers and notes only, whatever the size of the file, and takes
// files of either class and byte order.
//
// A float constant refers to a label that linkers drop, and of an 8-byte value in
// 32-bit registers the compiler names only one half, so neither can be evaluated.
// A probe's file offsets are sought in the first 256 segments.
package elfnote

import (
	"bytes"
	"encoding/binary"
	"io"
	"iter"

	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/format/elffile"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/section"
)

// A Note is one record of a note section or segment.
type Note struct {
	Owner string // such as "GNU", "Go" or "stapsdt"
	Type  uint32 // whose meaning is up to the owner
	Data  []byte
}

// Notes yields the notes of the ELF file in r: those of its note sections, or
// of its note segments if it has no such sections.
//
// A note that does not fit yields a [symbolize.DamageError] with its offset.
// That ends its section, and the other sections follow.
func Notes(r io.ReaderAt, size int64) iter.Seq2[Note, error] {
	return func(yield func(Note, error) bool) {
		f, err := elffile.Open(r, size)
		if err != nil {
			yield(Note{}, err)
			return
		}
		for n, err := range fileNotes(f) {
			if !yield(n.Note, err) {
				return
			}
		}
	}
}

// Parse is like [Notes] for the bytes of one section or segment with the given
// alignment, for callers that have their own ELF reader. The notes point into data.
func Parse(data []byte, order binary.ByteOrder, align int) iter.Seq2[Note, error] {
	return func(yield func(Note, error) bool) {
		rawNotes(data, order, align)(func(n placedNote, err error) bool { return yield(n.Note, err) })
	}
}

// A placedNote knows where it stands, so that faults in its data can be reported.
type placedNote struct {
	Note
	in     *section.Section
	offset uint64
}

func rawNotes(data []byte, order binary.ByteOrder, align int) iter.Seq2[placedNote, error] {
	raw := area{Section: section.New("notes", nil), data: data, bigEndian: cursor.IsBigEndian(order), align: uint64(align)}
	return func(yield func(placedNote, error) bool) { raw.each(yield) }
}

func fileNotes(f *elffile.File) iter.Seq2[placedNote, error] {
	return func(yield func(placedNote, error) bool) {
		left := uint64(f.Size) // headers could all point at the same bytes
		probes := relocator{File: f}
		read := func(name string, index int, offset, size, align uint64) bool {
			a := area{bigEndian: f.BigEndian, align: align}
			start := min(offset, uint64(f.Size))
			held := min(size, uint64(f.Size)-start)
			a.Section = section.New(name, io.NewSectionReader(f, int64(start), int64(held)))
			if held > left {
				yield(placedNote{}, a.Damage(0, "note sections overlap"))
				return false
			}
			var err error
			if a.data, err = a.All(); err == nil && f.Type == elffile.Relocatable && name == probeSection {
				err = probes.relocate(index, &a)
			}
			if err != nil {
				return yield(placedNote{}, err)
			}
			left, a.cut = left-held, held < size
			return a.each(yield)
		}
		inSections := f.SectionOfType(elffile.SectionNote) != nil
		for i, s := range f.Sections {
			if s.Type == elffile.SectionNote && !read(s.Name, i, s.Offset, s.Size, s.Align) {
				return
			}
		}
		for _, s := range f.Segments {
			if !inSections && s.Type == elffile.SegmentNote && !read("note segment", 0, s.Offset, s.FileSize, s.Align) {
				return
			}
		}
	}
}

// A relocator fills in the addresses of the probes of a kernel module or .o
// file, where each inline function has a note section of its own.
type relocator struct {
	*elffile.File
	tables  map[int]*elffile.Section // by the section that they relocate
	symbols once.Cell[*elffile.SymbolTable]
	done    uint64 // bytes of tables, which could all be the same ones
}

func (r *relocator) relocate(index int, a *area) error {
	if r.tables == nil {
		r.tables = r.RelocationTables()
	}
	table := r.tables[index]
	if table == nil {
		return nil
	}
	r.done += min(table.Size, uint64(r.Size))
	if r.done > uint64(r.Size) {
		return a.Damage(0, "the relocations of notes exceed the size of the file")
	}
	symbols, err := r.symbols.Get(func(t **elffile.SymbolTable) (err error) {
		*t, err = r.Symbols(elffile.SectionSymbols)
		return err
	})
	if err != nil {
		return err
	}
	return r.Relocate(a.data, table, *symbols)
}

// An area is a run of notes.
type area struct {
	*section.Section
	data      []byte
	bigEndian bool
	align     uint64
	cut       bool // the file ends before the area does
}

func (a *area) each(yield func(placedNote, error) bool) bool {
	align := 4 // also in 64-bit files, whatever the standard says
	if a.align == 8 {
		align = 8
	}
	c := cursor.Cursor{Data: a.data, BigEndian: a.bigEndian}
	pad := func() { c.Skip(uint64(min(-c.Pos&(align-1), c.Left()))) }
	for c.Left() > 0 {
		n := placedNote{in: a.Section, offset: uint64(c.Pos)}
		ownerSize, dataSize := c.U32(), c.U32()
		n.Type = c.U32()
		owner := c.Bytes(uint64(ownerSize))
		pad()
		data := c.Bytes(uint64(dataSize))
		if c.Short() {
			return yield(placedNote{}, a.Damage(n.offset, "a note with %d bytes of owner and %d of data runs past the end at %#x", ownerSize, dataSize, len(a.data)))
		}
		pad()
		n.Owner, n.Data = string(bytes.TrimRight(owner, "\x00")), data[:len(data):len(data)]
		if ownerSize|dataSize|n.Type != 0 && !yield(n, nil) { // else padding
			return false
		}
	}
	return !a.cut || yield(placedNote{}, a.Damage(uint64(len(a.data)), "the file is cut short"))
}
