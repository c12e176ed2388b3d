package machofile

import (
	"encoding/binary"
	"io"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/section"
)

// Formats of chained pointers: those of x86_64 and arm64 programs.
const (
	pointerAddress = 2
	pointerOffset  = 6
)

// Loaded returns a reader for each of the first limit segments, in which
// pointers hold link-time addresses. What is left of a cut file still reads.
func (f *File) Loaded(limit int) ([]*io.SectionReader, error) {
	const table = "chained fixups"
	data, err := f.load(table, f.fixups)
	if err != nil {
		return nil, err
	}
	header := f.cursor(data)
	header.Skip(4)
	start := uint64(header.U32())
	offsets := f.cursor(data)
	offsets.Skip(start)
	count := offsets.U32()

	readers := make([]*io.SectionReader, min(len(f.Segments), limit))
	for i := range readers {
		s, whole := &f.Segments[i], uint64(f.Size())
		from := min(s.Offset, whole)
		stored := io.NewSectionReader(f.SectionReader, int64(from), int64(min(s.FileSize, whole-from)))
		readers[i] = stored
		offset := offsets.U32()
		if offset == 0 || uint32(i) >= count {
			continue
		}
		c := f.cursor(data)
		c.Skip(start + uint64(offset) + 4)
		pages := &chainedPages{stored: stored, size: int64(c.U16())}
		format := c.U16()
		c.Skip(12)
		pages.starts = c.Bytes(2 * uint64(c.U16()))
		if c.Short() || pages.size != 4<<10 && pages.size != 16<<10 {
			return nil, damage(table, int(min(start+uint64(offset), uint64(len(data)))), "the pages of %s are cut short or of an unknown size", s.Name)
		}
		switch format {
		case pointerAddress:
		case pointerOffset:
			pages.base = f.Base()
		default:
			return nil, section.New(table, nil).Unsupported(0, "format %d of the pointers in %s", format, s.Name)
		}
		readers[i] = io.NewSectionReader(section.NewReader(pages, budget.Of(f.whole)), 0, stored.Size())
	}
	return readers, nil
}

// chainedPages reads a segment in which each pointer is packed with the
// distance to the next in its page.
type chainedPages struct {
	stored *io.SectionReader
	size   int64
	starts []byte // for each page, the 16-bit offset of its first pointer
	base   uint64
}

func (p *chainedPages) ReadAt(buf []byte, offset int64) (n int, err error) {
	page := make([]byte, p.size)
	for n < len(buf) {
		index, within := (offset+int64(n))/p.size, int((offset+int64(n))%p.size)
		size, err := p.stored.ReadAt(page, index*p.size)
		if err != nil && (err != io.EOF || size <= within) {
			return n, err
		}
		if 2*index < int64(len(p.starts)) {
			p.unpack(page[:size], int(binary.LittleEndian.Uint16(p.starts[2*index:])))
		}
		n += copy(buf[n:], page[within:size])
	}
	return n, nil
}

// unpack follows the chain from at, which for a page without one is past its end.
func (p *chainedPages) unpack(page []byte, at int) {
	for at+8 <= len(page) {
		packed := binary.LittleEndian.Uint64(page[at:])
		var addr uint64 // stays 0 for a pointer into another file
		if packed>>63 == 0 {
			addr = p.base + packed&(1<<36-1) | packed>>36&0xff<<56
		}
		binary.LittleEndian.PutUint64(page[at:], addr)
		step := int(packed >> 51 & 0xfff)
		if step == 0 {
			return
		}
		at += 4 * step
	}
}
