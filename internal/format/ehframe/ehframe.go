// Package ehframe reads where functions start and end from ELF's .eh_frame. It
// reads nothing of how to unwind them.
//
// The section has an FDE for each function, which refers to a CIE that says how
// its addresses are encoded. The linker sorts the FDEs in .eh_frame_hdr:
//
//	CIE     length, 0, version, augmentation string, ..., augmentation data
//	FDE     length, distance back to the CIE, start, size, ...
//	header  1, three encodings, address of .eh_frame, count, {start, FDE}...
package ehframe

import (
	"context"
	"slices"

	"github.com/symkit/symkit/internal/format/bounds"
	"github.com/symkit/symkit/internal/format/elffile"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/section"
)

const (
	framesName    = ".eh_frame"
	headerName    = ".eh_frame_hdr"
	segmentHeader = 0x6474e550 // PT_GNU_EH_FRAME
)

// An area is loaded bytes, and their address.
type area struct {
	*section.Section
	addr uint64
}

// Open returns the functions of f. With a search table it reads only the start
// of that. Without one, as in a static program from gcc, it reads all FDEs once.
func Open(ctx context.Context, f *elffile.File) (bounds.Table, error) {
	if f.Type == elffile.Relocatable {
		return bounds.List{}, nil
	}
	header, err := findHeader(f)
	if err != nil {
		return nil, err
	}
	if header.Section != nil {
		if table, err := openSearchTable(ctx, f, header); table != nil || err != nil {
			return table, err
		}
	}
	frames, err := namedArea(f, framesName)
	if err != nil || frames.Section == nil {
		return bounds.List{}, err
	}
	return readAll(ctx, f, frames)
}

func namedArea(f *elffile.File, name string) (area, error) {
	s := f.Section(name)
	if s == nil {
		return area{}, nil
	}
	r, err := f.Contents(s)
	if err != nil {
		return area{}, err
	}
	return area{section.New(name, r), s.Addr}, nil
}

// findHeader prefers sections, since a debug file may keep a segment without its bytes.
func findHeader(f *elffile.File) (area, error) {
	if slices.ContainsFunc(f.Sections, func(s elffile.Section) bool { return s.Name == headerName }) {
		return namedArea(f, headerName)
	}
	i := slices.IndexFunc(f.Segments, func(s elffile.Segment) bool { return s.Type == segmentHeader && s.FileSize > 0 })
	if i < 0 {
		return area{}, nil
	}
	r, err := f.SegmentContents(headerName, &f.Segments[i])
	if err != nil {
		return area{}, err
	}
	return area{section.New(headerName, r), f.Segments[i].Addr}, nil
}

// A searchTable is the pairs of .eh_frame_hdr.
type searchTable struct {
	file   *elffile.File
	header area
	pairs  *section.Cache
	first  uint64 // the offset of the first pair
	count  int
	frames []area
	memory meter.Meter
}

// openSearchTable returns nil if the linker left the table out, as it does when
// it cannot parse an input.
func openSearchTable(ctx context.Context, f *elffile.File, header area) (bounds.Table, error) {
	w := section.Window{Context: ctx}
	data, err := w.Read(header.Section, 0, min(header.Size, 24), 0)
	if err != nil {
		return nil, err
	}
	c := f.Cursor(data)
	version, framesEncoding, countEncoding, pairEncoding := c.U8(), c.U8(), c.U8(), c.U8()
	if version != 1 {
		return nil, header.Damage(0, "unknown version %d", version)
	}
	if countEncoding == omitted || pairEncoding != fromHeader|signed4 { // the one that unwinders search
		return nil, nil
	}
	framesAddr, framesKnown := readPointer(f, &c, framesEncoding, header.addr)
	count, countKnown := readPointer(f, &c, countEncoding, header.addr)
	switch {
	case !framesKnown || !countKnown:
		return nil, header.Unsupported(1, "the pair of encodings %#x and %#x", framesEncoding, countEncoding)
	case c.Short() || count > min(header.Size-uint64(c.Pos), section.MaxRead)/8:
		return nil, header.Damage(4, "a table of %d functions does not fit", count)
	}
	t := &searchTable{file: f, header: header, first: uint64(c.Pos), count: int(count)}
	t.memory.Account = f.Account()
	t.pairs = section.NewCache(header.Section).Metered(&t.memory)
	if count > 0 {
		t.frames, err = findFrames(f, framesAddr)
	}
	return t, err
}

// findFrames returns the places of FDEs. BOLT leaves some in the original section.
func findFrames(f *elffile.File, addr uint64) (areas []area, err error) {
	for _, name := range []string{framesName, ".bolt.org" + framesName} {
		a, err := namedArea(f, name)
		if err != nil {
			return nil, err
		}
		if a.Section != nil {
			areas = append(areas, a)
		}
	}
	if areas != nil {
		return areas, nil
	}
	loaded, err := f.Memory(framesName, addr)
	return []area{{loaded, addr}}, err
}

func (t *searchTable) Len() int      { return t.count }
func (t *searchTable) Memory() int64 { return t.memory.Bytes() }

func (t *searchTable) Start(ctx context.Context, i int) (uint64, error) {
	return t.address(ctx, t.first+8*uint64(i))
}

func (t *searchTable) address(ctx context.Context, offset uint64) (uint64, error) {
	distance, err := t.pairs.UintContext(ctx, offset, 4, t.file.BigEndian)
	return wrap(t.file, t.header.addr+uint64(int32(distance))), err
}

// Part looks past the FDEs of empty functions, which share their start with the next.
func (t *searchTable) Part(ctx context.Context, i int) (bounds.Part, error) {
	const maxEmpty = 8
	part, err := t.read(ctx, i)
	for before := i - 1; err == nil && part.Start == part.End && before >= max(i-maxEmpty, 0); before-- {
		if start, err := t.Start(ctx, before); err != nil || start != part.Start {
			return part, err
		}
		part, err = t.read(ctx, before)
	}
	return part, err
}

func (t *searchTable) read(ctx context.Context, i int) (bounds.Part, error) {
	pair := t.first + 8*uint64(i)
	start, err := t.address(ctx, pair)
	if err != nil {
		return bounds.Part{}, err
	}
	addr, err := t.address(ctx, pair+4)
	if err != nil {
		return bounds.Part{}, err
	}
	in := slices.IndexFunc(t.frames, func(a area) bool { return addr-a.addr < a.Size })
	if in < 0 {
		return bounds.Part{}, t.header.Damage(pair, "the FDE at %#x is outside %s", addr, framesName)
	}
	r := newReader(ctx, t.file, t.frames[in], 0)
	part, isFDE, _, err := r.readRecord(addr - r.addr)
	if err == nil && (!isFDE || part.Start != start) {
		err = t.header.Damage(pair, "the record at %#x is not the FDE of %#x", addr, start)
	}
	return part, err
}

func readAll(ctx context.Context, f *elffile.File, frames area) (bounds.Table, error) {
	const perByte = 4 // for a part of each short FDE, in a list that grows
	if err := f.Account().Fits(perByte * int64(min(frames.Size, section.MaxRead))); err != nil {
		return nil, section.Exceeded(framesName, 0, err)
	}
	var parts []bounds.Part
	r := newReader(ctx, f, frames, 64<<10)
	for offset := uint64(0); offset+4 <= frames.Size; {
		part, _, next, err := r.readRecord(offset)
		if err != nil {
			return nil, err
		}
		if part.Start != 0 && part.Start < part.End { // discarded code is left at 0
			parts = append(parts, part)
		}
		if r.work > f.Account().WorkLimit() {
			return nil, section.Exceeded(framesName, offset, f.Account().OutOfWork())
		}
		offset = next
	}
	return bounds.Sorted(parts), nil
}
