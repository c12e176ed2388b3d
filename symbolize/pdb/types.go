package pdb

import (
	"sort"

	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/section"
)

// A typeStream is numbered records: the types (TPI), or the IDs of functions (IPI).
type typeStream struct {
	*section.Section
	blocks once.Cell[[]typeBlock]
}

// A typeBlock is the records between two of the offsets that the linker noted.
type typeBlock struct {
	first   uint32
	place   extent
	decoded once.Cell[typeRecords]
}

type typeRecords struct {
	data    []byte
	offsets []uint32
}

func (f *File) readTypeBlocks(s *typeStream, result *[]typeBlock) error {
	h, err := f.read(s.Section, 0, 48)
	if err != nil {
		return err
	}
	all := extent{uint64(le.Uint32(h[4:])), uint64(le.Uint32(h[16:]))}
	var pairs cursor.Cursor
	if hashes := f.stream(s.Name+" index", uint32(le.Uint16(h[20:]))); hashes.Size > 0 {
		if pairs.Data, err = f.read(hashes, uint64(le.Uint32(h[40:])), uint64(le.Uint32(h[44:]))); err != nil {
			return err
		}
	}
	blocks := []typeBlock{{first: le.Uint32(h[8:]), place: all}}
	for pairs.Left() >= 8 {
		first, offset, last := pairs.U32(), all.offset+uint64(pairs.U32()), &blocks[len(blocks)-1]
		if first < last.first || offset < last.place.offset || offset > all.end() {
			return s.Damage(0, "its index is out of order")
		}
		last.place.size = offset - last.place.offset
		blocks = append(blocks, typeBlock{first: first, place: extent{offset, all.end() - offset}})
	}
	*result = blocks
	f.memory.Add(meter.Slice(blocks))
	return nil
}

// record returns the record that has a number, and where in the stream it is.
func (f *File) record(s *typeStream, number uint32) (kind uint16, body cursor.Cursor, at uint64, err error) {
	blocks, err := s.blocks.GetContext(f.ctx, func(blocks *[]typeBlock) error { return f.readTypeBlocks(s, blocks) })
	if err != nil {
		return 0, body, 0, err
	}
	next := sort.Search(len(*blocks), func(i int) bool { return (*blocks)[i].first > number })
	b := &(*blocks)[max(next-1, 0)]
	records, err := b.decoded.GetContext(f.ctx, func(r *typeRecords) error {
		data, err := f.read(s.Section, b.place.offset, b.place.size)
		*r = typeRecords{data: data}
		for c := (cursor.Cursor{Data: data}); c.Left() > 0; nextRecord(&c) {
			r.offsets = append(r.offsets, uint32(c.Pos))
		}
		f.memory.Add(len(data), meter.Slice(r.offsets))
		return err
	})
	if err != nil {
		return 0, body, 0, err
	}
	if next == 0 || number-b.first >= uint32(len(records.offsets)) {
		return 0, body, 0, s.Damage(0, "it has no record %#x", number)
	}
	offset := records.offsets[number-b.first]
	kind, body = nextRecord(&cursor.Cursor{Data: records.data[offset:]})
	at = b.place.offset + uint64(offset)
	return kind, body, at, f.afford(s.Section, at, uint64(len(body.Data)))
}
