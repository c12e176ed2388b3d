package ehframe

import (
	"bytes"
	"context"
	"math"

	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/format/bounds"
	"github.com/symkit/symkit/internal/format/elffile"
	"github.com/symkit/symkit/internal/section"
)

// The encoding of a pointer (DW_EH_PE) has its form in the low four bits, and
// what it counts from in the high four.
const (
	word, unsignedLEB, unsigned2, unsigned4, unsigned8 = 0, 1, 2, 3, 4
	signedWord, signedLEB, signed2, signed4, signed8   = 8, 9, 10, 11, 12
	formMask                                           = 0x0f

	fromItself = 0x10
	fromHeader = 0x30
	aligned    = 0x50
	omitted    = 0xff
)

// readPointer takes the address of the cursor's first byte.
func readPointer(f *elffile.File, c *cursor.Cursor, encoding uint8, addr uint64) (value uint64, known bool) {
	if base := encoding &^ formMask; base == fromItself {
		value = addr + uint64(c.Pos)
	} else if base != 0 {
		return 0, false
	}
	switch encoding & formMask {
	case word, signedWord:
		value += f.Word(c)
	case unsignedLEB:
		value += c.ULEB()
	case signedLEB:
		value += uint64(c.SLEB())
	case unsigned2:
		value += uint64(c.U16())
	case signed2:
		value += uint64(int16(c.U16()))
	case unsigned4:
		value += uint64(c.U32())
	case signed4:
		value += uint64(int32(c.U32()))
	case unsigned8, signed8:
		value += c.U64()
	default:
		return 0, false
	}
	return wrap(f, value), true
}

func wrap(f *elffile.File, addr uint64) uint64 { return addr & (math.MaxUint64 >> (64 - 8*f.WordSize)) }

// A reader decodes the records of one section.
type reader struct {
	area
	file       *elffile.File
	fdes, cies section.Window
	ahead      uint64
	encodings  map[uint64]uint8 // by the offset of the CIE
	work       int64
}

func newReader(ctx context.Context, f *elffile.File, frames area, ahead uint64) *reader {
	w := section.Window{Context: ctx}
	return &reader{area: frames, file: f, fdes: w, cies: w, ahead: ahead, encodings: map[uint64]uint8{}}
}

// maxHead is far above what comes before the instructions of any record.
const maxHead = 128

// readHead returns a cursor over the start of a record that stands after its
// length, and the offset of the next record.
func (r *reader) readHead(w *section.Window, offset, ahead uint64) (c cursor.Cursor, next uint64, err error) {
	data, err := w.Read(r.Section, offset, min(maxHead, r.Size-offset), ahead)
	if err != nil {
		return c, 0, err
	}
	c = r.file.Cursor(data[:min(len(data), maxHead)])
	length := uint64(c.U32())
	if length == math.MaxUint32 {
		length = c.U64()
	}
	if c.Short() || length > r.Size-offset-uint64(c.Pos) {
		return c, 0, r.Damage(offset, "a record of %d bytes runs past the end", length)
	}
	length += uint64(c.Pos)
	c.Data = c.Data[:min(uint64(len(c.Data)), length)]
	return c, offset + length, nil
}

// readRecord reads an FDE, and steps over a CIE or a terminator.
func (r *reader) readRecord(offset uint64) (part bounds.Part, isFDE bool, next uint64, err error) {
	r.work += 8
	c, next, err := r.readHead(&r.fdes, offset, r.ahead)
	if err != nil {
		return part, false, 0, err
	}
	field := offset + uint64(c.Pos)
	distance := uint64(c.U32())
	if distance == 0 {
		return part, false, next, nil
	}
	if distance > field {
		return part, false, 0, r.Damage(offset, "an FDE's CIE lies before the section")
	}
	encoding, seen := r.encodings[field-distance]
	if !seen {
		if encoding, err = r.readCIE(field - distance); err != nil {
			return part, false, 0, err
		}
		r.encodings[field-distance] = encoding
	}
	start, known := readPointer(r.file, &c, encoding, r.addr+offset)
	size, _ := readPointer(r.file, &c, encoding&formMask, 0)
	switch {
	case !known:
		err = r.Unsupported(offset, "the pointer encoding %#x", encoding)
	case c.Short() || size > wrap(r.file, math.MaxUint64)-start:
		err = r.Damage(offset, "an FDE has no valid range")
	}
	return bounds.Part{Start: start, End: start + size, Entry: start}, true, next, err
}

// readCIE returns the encoding of the addresses in the CIE's FDEs.
func (r *reader) readCIE(offset uint64) (encoding uint8, err error) {
	r.work += maxHead
	c, _, err := r.readHead(&r.cies, offset, 0)
	if err != nil {
		return 0, err
	}
	id, version, augmentation := c.U32(), c.U8(), c.CString()
	if id != 0 || c.Short() {
		return 0, r.Damage(offset, "an FDE refers to what is no CIE")
	}
	before, _, hasEncoding := bytes.Cut(augmentation, []byte("R"))
	if !hasEncoding {
		return word, nil
	}
	if version == 4 {
		c.Skip(2) // the sizes of addresses and segments
	}
	c.ULEB() // code alignment
	c.SLEB() // data alignment
	if version == 1 {
		c.U8() // the return address's register
	} else {
		c.ULEB()
	}
	for _, letter := range before {
		known := true
		switch letter {
		case 'z': // the length of the data
			c.ULEB()
		case 'L': // the encoding of exception tables
			c.U8()
		case 'P': // the personality routine
			pointer := c.U8()
			_, known = readPointer(r.file, &c, pointer&formMask, 0)
			known = known && pointer&0x70 != aligned
		default: // signal frames, and arm64's keys and tags, have no data
			known = letter == 'S' || letter == 'B' || letter == 'G'
		}
		if !known {
			return 0, r.Unsupported(offset, "the augmentation %q", augmentation)
		}
	}
	encoding = c.U8()
	if c.Short() {
		return 0, r.Damage(offset, "a CIE is cut short")
	}
	return encoding, nil
}
