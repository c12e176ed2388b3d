package pdb

import (
	"bytes"
	"compress/flate"
	"context"
	"io"
	"sort"

	"github.com/klauspost/compress/zstd"

	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/section"
)

// A chunk of an MSFZ file is compressed by itself, and holds parts of any streams.
type chunk struct {
	stored extent
	method uint32
	whole  extent // within the contents of all chunks
	data   once.Cell[[]byte]
}

// chunks reads as the contents of them all, in a row.
type chunks struct {
	f    *File
	file *section.Section
	list []chunk
}

func (s *chunks) read(ctx context.Context, p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		at := uint64(offset) + uint64(n)
		i := sort.Search(len(s.list), func(i int) bool { return s.list[i].whole.end() > at })
		if i == len(s.list) {
			return n, io.EOF
		}
		c := &s.list[i]
		data, err := c.data.GetContext(ctx, func(data *[]byte) (err error) {
			f := File{ctx: ctx, tables: s.f.tables}
			*data, err = f.decompress(s.file, c.stored, c.method, c.whole.size)
			f.memory.Add(len(*data))
			return err
		})
		if err != nil {
			return n, err
		}
		n += copy(p[n:], (*data)[at-c.whole.offset:])
	}
	return n, nil
}

// A fragment is the part of a stream that is at an offset of the file or of the chunks.
type fragment struct {
	extent // within the stream
	source io.ReaderAt
	offset int64
}

// fragments read as their stream. The bytes must lie within it.
type fragments []fragment

func (s fragments) read(ctx context.Context, p []byte, offset int64) (n int, err error) {
	for n < len(p) && err == nil {
		at := uint64(offset) + uint64(n)
		part := &s[sort.Search(len(s), func(i int) bool { return s[i].end() > at })]
		var got int
		got, err = section.ReadAt(ctx, part.source, p[n:n+int(min(uint64(len(p)-n), part.end()-at))], part.offset+int64(at-part.extent.offset))
		n += got
	}
	return n, err
}

// openMSFZ reads the directory of the compressed container.
func (f *File) openMSFZ(r io.ReaderAt, file *section.Section) error {
	h, err := file.Bytes(32, 48)
	if err != nil {
		return err
	}
	if version := le.Uint64(h); version != 0 {
		return file.Unsupported(32, "version %d of MSFZ", version)
	}
	field := func(at int) uint64 { return uint64(le.Uint32(h[at:])) }
	table, err := f.read(file, le.Uint64(h[16:]), 20*field(40))
	if err != nil {
		return err
	}
	packed := &chunks{f: f, file: file, list: make([]chunk, field(40))}
	inChunks := &reader{f.holder, packed.read}
	c, total := cursor.Cursor{Data: table}, uint64(0)
	for i := range packed.list {
		offset, method, stored, size := c.U64(), c.U32(), uint64(c.U32()), uint64(c.U32())
		packed.list[i] = chunk{stored: extent{offset, stored}, method: method, whole: extent{total, size}}
		total += size
	}
	directory, err := f.decompress(file, extent{le.Uint64(h[8:]), field(32)}, uint32(field(28)), field(36))
	if err != nil {
		return err
	}
	c = cursor.Cursor{Data: directory}
	for range min(field(24), noStream) {
		var parts fragments
		var end uint64
		for size := uint64(c.U32()); size != 0 && size != nilStream; size = uint64(c.U32()) {
			if err := f.afford(file, 0, uint64(meter.Of[fragment]())); err != nil {
				return err
			}
			place := c.U64()
			part := fragment{extent{end, size}, r, int64(place & (1<<48 - 1))}
			if i := place >> 32 & (1<<31 - 1); place>>63 != 0 && i < uint64(len(packed.list)) {
				part.source, part.offset = inChunks, int64(packed.list[i].whole.offset+place&(1<<32-1))
			} else if place>>48 != 0 {
				c.Fail()
			}
			parts, end = append(parts, part), end+size
			f.memory.Add(meter.Of[fragment]())
		}
		if c.Short() {
			return file.Damage(le.Uint64(h[8:]), "the directory is cut short, or names a chunk that does not exist")
		}
		f.streams = append(f.streams, stream{&reader{f.holder, parts.read}, int64(min(end, file.Size+total))})
	}
	f.memory.Add(meter.Slice(packed.list), meter.Slice(f.streams), len(f.streams)*meter.Of[reader]())
	return nil
}

// decompress returns the size bytes that a part of the file claims to hold.
func (f *File) decompress(file *section.Section, part extent, method uint32, size uint64) ([]byte, error) {
	const plain, zstandard, deflate = 0, 1, 2
	data, err := f.read(file, part.offset, part.size)
	if err == nil {
		err = f.afford(file, part.offset, size)
	}
	if err != nil {
		return nil, err
	}
	switch method {
	case plain:
	case zstandard:
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true)); err != nil {
			return nil, err
		}
		defer decoder.Close()
		data, err = decoder.DecodeAll(data, make([]byte, 0, size))
	case deflate:
		source := flate.NewReader(bytes.NewReader(data))
		data = make([]byte, size)
		_, err = io.ReadFull(source, data)
	default:
		return nil, file.Unsupported(part.offset, "compression method %d", method)
	}
	if err != nil {
		return nil, file.Damage(part.offset, "it does not decompress: %v", err)
	} else if uint64(len(data)) != size {
		return nil, file.Damage(part.offset, "it holds %d bytes, not %d", len(data), size)
	}
	return data, nil
}
