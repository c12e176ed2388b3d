package pclntab

import (
	"cmp"
	"encoding/binary"
	"io"
	"slices"

	"github.com/symkit/symkit/internal/format/elffile"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
)

// ErrFormat means that a file is not ELF.
var ErrFormat = elffile.ErrNotELF

// FromELF finds the table of the ELF file of size bytes in r, which lookups go
// on reading. It returns [symbolize.ErrStripped] if the file has none: it is
// not a linked Go program, or holds only debug information.
//
// Section headers settle that without a further read. A file that has lost
// them has its writable data searched.
func FromELF(r io.ReaderAt, size int64) (*Table, error) {
	f, err := elffile.Open(r, size)
	if err != nil {
		return nil, err
	}
	table, home, possible := f.GoSections()
	if !possible {
		return nil, symbolize.ErrStripped
	}
	image := Image{WordSize: f.WordSize, ByteOrder: f.ByteOrder(), Regions: elfRegions(f, home)}
	if f.IsHollow() {
		if image.Regions, err = sectionRegions(f, home); err != nil {
			return nil, err
		}
	}
	if table != nil {
		image.TableAddr = table.Addr
	}
	// Most linkers fill pointers in even where the loader will again, which
	// spares reading megabytes of relocations. lld leaves them zero.
	if f.Type == elffile.Shared {
		if t, err := findByModule(newMemory(image), image.TableAddr); t != nil || err != nil {
			return t, err
		}
		size, err := relocate(f, image.Regions)
		if err != nil {
			return nil, err
		}
		t, err := New(image)
		if err == nil {
			t.header.memory.kept.Add(size)
		}
		return t, err
	}
	return New(image)
}

// Linkers make a handful of loaded segments, and a search reads through them.
const maxSegments = 64

// elfRegions returns the loaded segments, and home if there is one.
func elfRegions(f *elffile.File, home *elffile.Section) (regions []Region) {
	add := func(addr, offset, size uint64, search bool) {
		if whole := uint64(f.Size); offset < whole { // what is left of a cut file still answers
			data := io.NewSectionReader(f.Reader, int64(offset), int64(min(size, whole-offset)))
			regions = append(regions, Region{Addr: addr, Data: data, Search: search})
		}
	}
	for _, s := range f.Segments {
		if s.Type == elffile.SegmentLoad && len(regions) < maxSegments {
			add(s.Addr, s.Offset, s.FileSize, home == nil && s.Flags&elffile.SegmentWritable != 0)
		}
	}
	if home != nil {
		add(home.Addr, home.Offset, home.Size, true)
	}
	return regions
}

// sectionRegions serves a debug file, in which package extract keeps the parts of
// the table as sections with an address, perhaps compressed.
func sectionRegions(f *elffile.File, home *elffile.Section) (regions []Region, err error) {
	for i := range f.Sections {
		if s := &f.Sections[i]; s.Type == elffile.SectionProgram && s.Addr != 0 && !s.IsCode() && len(regions) < maxSegments {
			data, err := f.Contents(s)
			if err != nil {
				return nil, err
			}
			regions = append(regions, Region{Addr: s.Addr, Data: data, Search: s == home})
		}
	}
	return regions, nil
}

// A pointer is a word that the loader fills in.
type pointer struct{ addr, value uint64 }

// relocate makes regions read as they would if loaded at address 0. It returns
// the memory that they keep for it.
func relocate(f *elffile.File, regions []Region) (size int, err error) {
	relocations, err := f.DynamicRelocations()
	if err != nil {
		return 0, err
	}
	var pointers []pointer
	for r := range relocations {
		if r.Symbol == 0 && r.Type != 0 && !r.InPlace {
			pointers = append(pointers, pointer{addr: r.Offset, value: uint64(r.Addend)})
		}
	}
	slices.SortFunc(pointers, func(a, b pointer) int { return cmp.Compare(a.addr, b.addr) })
	for i, r := range regions {
		data := section.NewReader(&relocated{file: f, region: r, pointers: pointers}, f.Account())
		regions[i].Data = io.NewSectionReader(data, 0, r.Data.Size())
	}
	return meter.Slice(pointers), nil
}

// relocated lays pointers over the bytes of a region.
type relocated struct {
	file     *elffile.File
	region   Region
	pointers []pointer
}

func (r *relocated) ReadAt(buf []byte, offset int64) (int, error) {
	n, err := r.region.Data.ReadAt(buf, offset)
	start, size := r.region.Addr+uint64(offset), uint64(r.file.WordSize)
	first, _ := slices.BinarySearchFunc(r.pointers, start-min(start, size-1), func(p pointer, addr uint64) int { return cmp.Compare(p.addr, addr) })
	for _, p := range r.pointers[first:] {
		if p.addr >= start && p.addr-start >= uint64(n) {
			break
		}
		var word [8]byte
		binary.LittleEndian.PutUint64(word[:], p.value)
		if r.file.BigEndian {
			slices.Reverse(word[:size])
		}
		from := max(p.addr, start)
		copy(buf[from-start:n], word[from-p.addr:size])
	}
	return n, err
}
