package jitdump

import (
	"bytes"
	"errors"

	"github.com/symkit/symkit/internal/cursor"
)

// A gap is zeros where a record should be, as a hole in the file gives. Records
// have no mark, so after one the decoder searches for the fields of a load.

var errGap = errors.New("a gap")

// maxNameAfterGap tells a load from the same bytes read one too early, whose
// sizes differ by 256 times its fields and its name.
const maxNameAfterGap = 8 << 10

var zeros [4096]byte

func (d *decoder) startGap() {
	d.skip("a hole or a run of zeros is skipped, up to the next load record")
	d.searching = true
}

// search takes the next bytes of a gap. If a load starts in them or in those
// that are held, it ends the search and returns the bytes that it did not take.
func (d *decoder) search(chunk []byte) []byte {
	for len(chunk) > 0 {
		earlier, piece := len(d.held), min(len(chunk), 512)
		d.held = append(d.held, chunk[:piece]...)
		// A load's kind is 0, so it starts up to 7 bytes before any other byte.
		start := max(len(d.held)-len(bytes.TrimLeft(d.held, "\x00"))-7, 0)
		for ; start+loadFieldsSize <= len(d.held); start++ {
			if looksLikeLoad(d.at(start)) {
				d.held = d.held[:max(start+loadFieldsSize, earlier)]
				piece = len(d.held) - earlier
				d.searching = false
				break
			}
		}
		d.held = d.held[:copy(d.held, d.held[start:])]
		d.offset += uint64(start)
		d.seen = uint64(len(d.held))
		chunk = chunk[piece:]
		if !d.searching {
			break
		}
	}
	return chunk
}

func looksLikeLoad(c cursor.Cursor) bool {
	kind, size := c.U32(), uint64(c.U32())
	if kind != loadRecord || size <= loadFieldsSize {
		return false
	}
	c.Skip(16) // time, process and thread
	vma, start, codeSize := c.U64(), c.U64(), c.U64()
	room := size - loadFieldsSize
	return start != 0 && (vma == start || vma == 0) && codeSize != 0 && codeSize < room && room-codeSize <= maxNameAfterGap
}

func (d *decoder) Skip(n int64) error {
	left := uint64(n)
	for left > 0 && !d.lost {
		fed := min(left, uint64(len(zeros)))
		record := d.offset
		if err := d.Decode(zeros[:fed]); err != nil {
			return err
		}
		left -= fed
		if d.searching {
			d.offset += left
			break
		}
		switch keep, size, _ := d.measure(); {
		case d.seen >= keep: // code may well be zeros
			skipped := min(left, size-d.seen)
			d.seen += skipped
			left -= skipped
		case d.offset == record && left > 0: // names and line tables are not
			d.startGap()
			d.held = append(d.held[:0], zeros[:8]...) // the next load may start in them
			d.offset += d.seen - uint64(len(d.held))
		}
	}
	return d.Decode(nil)
}
