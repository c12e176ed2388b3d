package extract

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"

	"github.com/symkit/symkit/internal/format/elffile"
	"github.com/symkit/symkit/internal/section"
)

// An extract is written in one pass, in this order:
//
//	file header, program headers, notes, other sections, section headers
//
// Only the file header refers to what has a size that is not known beforehand.

const (
	flagCompressed = 0x800
	segmentHeaders = 6 // PT_PHDR

	// From these numbers on, the first section's header has the count.
	manySections, manySegments = 0xff00, 0xffff
)

// rawHeaders has the bytes of the original's headers, for the fields that
// package elffile does not keep.
type rawHeaders struct {
	file                         *elffile.File
	header, segments, sections   []byte
	segmentStride, sectionStride int
}

func readRawHeaders(f *elffile.File) (raw rawHeaders, err error) {
	raw.file = f
	if raw.header, err = section.Load("ELF header", f.Reader, f.Size, 0, uint64(40+3*f.WordSize)); err != nil {
		return raw, err
	}
	c := f.Cursor(raw.header[24+f.WordSize:])
	segmentsAt, sectionsAt := f.Word(&c), f.Word(&c)
	c.Skip(6) // flags, and the header's size
	raw.segmentStride = int(c.U16())
	c.Skip(2)
	raw.sectionStride = int(c.U16())
	if len(f.Segments) > 0 {
		if raw.segments, err = section.Load("program header table", f.Reader, f.Size, segmentsAt, uint64(raw.segmentStride*len(f.Segments))); err != nil {
			return raw, err
		}
	}
	raw.sections, err = section.Load("section header table", f.Reader, f.Size, sectionsAt, uint64(raw.sectionStride*len(f.Sections)))
	return raw, err
}

func (r *rawHeaders) entrySize(i int) uint64 {
	c := r.file.Cursor(r.sections[i*r.sectionStride+16+5*r.file.WordSize:])
	return r.file.Word(&c)
}

// appendNumbers appends each value in size bytes.
func (p *plan) appendNumbers(to []byte, size int, values ...uint64) []byte {
	for _, value := range values {
		if p.file.BigEndian {
			to = append(to, binary.BigEndian.AppendUint64(nil, value)[8-size:]...)
		} else {
			to = binary.LittleEndian.AppendUint64(to, value)[:len(to)+size]
		}
	}
	return to
}

func (p *plan) fileHeader(sectionsAt uint64) []byte {
	word, size := p.file.WordSize, uint64(len(p.raw.header))
	segmentsAt, count, names := size, uint64(len(p.parts)), uint64(len(p.parts)-1)
	if len(p.file.Segments) == 0 {
		segmentsAt = 0
	}
	if count >= manySections {
		count, names = 0, 0xffff
	}
	h := p.appendNumbers(bytes.Clone(p.raw.header[:24+word]), word, segmentsAt, sectionsAt)
	h = p.appendNumbers(h, 4, uint64(p.file.Flags))
	return p.appendNumbers(h, 2, size, uint64(p.raw.segmentStride), uint64(min(len(p.file.Segments), manySegments)), uint64(16+6*word), count, names)
}

// alignUp pads to 8 bytes at most, which is all that any table needs.
func alignUp(offset, align uint64) uint64 {
	align = max(min(align, 8), 1)
	return (offset + align - 1) / align * align
}

func (s *part) isNote() bool { return s.contents != nil && s.Type == elffile.SectionNote }

// programHeaders leaves loaded segments as they are, points those of notes at the
// copies, and empties the others.
func (p *plan) programHeaders() []byte {
	type note struct{ offset, size uint64 }
	notes, end := map[uint64]note{}, uint64(len(p.raw.header)+len(p.raw.segments))
	for _, s := range p.parts {
		if s.isNote() {
			offset := alignUp(end, s.Align)
			notes[s.Offset], end = note{offset, s.contents.size}, offset+s.contents.size
		}
	}
	headers, word := bytes.Clone(p.raw.segments), p.file.WordSize
	for i, s := range p.file.Segments {
		var offset, size uint64
		switch s.Type {
		case elffile.SegmentLoad:
			continue
		case segmentHeaders:
			offset, size = uint64(len(p.raw.header)), uint64(len(headers))
		case elffile.SegmentNote:
			offset = notes[s.Offset].offset
			const maxNotes = 256 // in one segment, of which there may be many
			for range maxNotes {
				if n, ok := notes[s.Offset+size]; ok && n.offset == offset+size && size+n.size <= s.FileSize {
					size += n.size
				}
			}
		}
		h := headers[i*p.raw.segmentStride:]
		copy(h[word:], p.appendNumbers(nil, word, offset))
		copy(h[4*word:], p.appendNumbers(nil, word, size))
	}
	return headers
}

// An output counts what is written. Its first error sticks.
type output struct {
	ctx      context.Context
	w        io.Writer
	offset   uint64
	progress func(written int64)
	err      error
}

func (o *output) Write(data []byte) (n int, err error) {
	if o.err == nil {
		o.err = o.ctx.Err()
	}
	if o.err == nil {
		n, o.err = o.w.Write(data)
	}
	const step = 64 << 10
	before := o.offset
	o.offset += uint64(n)
	if o.progress != nil && before/step != o.offset/step {
		o.progress(int64(o.offset))
	}
	return n, o.err
}

func (o *output) align(align uint64) { o.Write(make([]byte, alignUp(o.offset, align)-o.offset)) }

// write takes the offset of the section headers for the file header, and returns
// the one at which they came to lie.
func (p *plan) write(ctx context.Context, w io.Writer, sectionsAt uint64, progress func(int64)) (uint64, error) {
	o := &output{ctx: ctx, w: w, progress: progress}
	o.Write(p.fileHeader(sectionsAt))
	o.Write(p.programHeaders())
	placed := make([]elffile.Section, len(p.parts))
	for _, notes := range []bool{true, false} {
		for i := range p.parts {
			if s := &p.parts[i]; s.isNote() == notes {
				var err error
				if placed[i], err = p.writePart(o, s); err != nil {
					return 0, err
				}
			}
		}
	}
	if len(placed) >= manySections {
		placed[0].Size, placed[0].Link = uint64(len(placed)), uint32(len(placed)-1)
	}
	if len(p.file.Segments) >= manySegments {
		placed[0].Info = uint32(len(p.file.Segments))
	}
	word := p.file.WordSize
	o.align(uint64(word))
	sectionsAt = o.offset
	for i, s := range placed {
		h := p.appendNumbers(nil, 4, uint64(p.parts[i].nameAt), uint64(s.Type))
		h = p.appendNumbers(h, word, s.Flags, s.Addr, s.Offset, s.Size)
		h = p.appendNumbers(h, 4, uint64(s.Link), uint64(s.Info))
		o.Write(p.appendNumbers(h, word, s.Align, p.parts[i].entrySize))
	}
	if word == 4 && o.offset > math.MaxUint32 {
		return 0, errors.New("the extract exceeds the 4 GiB of a 32-bit ELF file")
	}
	return sectionsAt, o.err
}

// writePart returns the header that the part then has.
func (p *plan) writePart(o *output, s *part) (elffile.Section, error) {
	placed := s.Section
	if s.contents == nil {
		if placed.Type != 0 {
			placed.Offset = o.offset
		}
		return placed, nil
	}
	const minCompressed = 128 // below which the headers cost more than they save
	compress, word := s.compressible && s.contents.size >= minCompressed && p.method != None, p.file.WordSize
	if s.contents.align != 0 && !s.isNote() {
		placed.Align = s.contents.align
	}
	var header []byte
	if compress {
		header = append(p.appendNumbers(nil, 4, uint64(p.method)), make([]byte, word-4)...)
		header = p.appendNumbers(header, word, s.contents.size, placed.Align)
		placed.Flags, placed.Align = placed.Flags|flagCompressed, uint64(word)
	}
	o.align(placed.Align)
	placed.Offset = o.offset
	o.Write(header)
	err := p.writeContents(o.ctx, o, s.contents, compress)
	placed.Size = o.offset - placed.Offset
	return placed, err
}
