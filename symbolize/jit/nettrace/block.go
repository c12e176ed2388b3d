package nettrace

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"strconv"

	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/symbolize"
)

const (
	magic       = "Nettrace"
	sectionName = "EventPipe trace"
	maxBlock    = 16 << 20
)

// Detect reports whether head, the first 4 KiB of a file, is that of a trace.
func Detect(head []byte) bool { return bytes.HasPrefix(head, []byte(magic)) }

// The kinds of block, as version 6 numbers them.
const (
	endBlock = iota
	traceBlock
	eventBlock
	metadataBlock
	sequencePointBlock
	stackBlock
	threadBlock
	removeThreadBlock
	unknownBlock = 0xff
)

// Before version 6, a block is an object whose type has one of these names.
var objectKinds = map[string]uint8{
	"Trace": traceBlock, "EventBlock": eventBlock, "MetadataBlock": metadataBlock, "SPBlock": sequencePointBlock, "StackBlock": stackBlock,
}

// The tags around objects.
const (
	nullTag  = 1
	beginTag = 5
	endTag   = 6
)

// A block's data is valid until the next is read.
type block struct {
	cursor.Cursor
	kind   uint8
	offset uint64 // of the data in the file
}

func (b *block) damage(pos int, format string, args ...any) error {
	return damage(b.offset+uint64(pos), format, args...)
}

func damage(offset uint64, format string, args ...any) error {
	return &symbolize.DamageError{Section: sectionName, Offset: offset, Cause: fmt.Sprintf(format, args...)}
}

// A blockReader cuts a file into blocks. Its first error sticks.
type blockReader struct {
	in      *bufio.Reader
	offset  uint64
	objects bool // the version is 4 or 5
	data    bytes.Buffer
	err     error
}

// take returns the next n bytes, or as many as there are.
func (r *blockReader) take(n uint64) cursor.Cursor {
	if r.err != nil {
		return cursor.Cursor{}
	}
	r.data.Reset()
	got, err := io.CopyN(&r.data, r.in, int64(n))
	r.offset += uint64(got)
	r.err = err
	if err == io.EOF {
		r.err = damage(r.offset, "the file is cut short, or still being written")
	}
	return cursor.Cursor{Data: r.data.Bytes()}
}

func (r *blockReader) number(size int) uint64 {
	c := r.take(uint64(size))
	return c.Uint(size)
}

func (r *blockReader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *blockReader) expect(want ...byte) {
	at := r.offset
	if got := r.take(uint64(len(want))).Data; !bytes.Equal(got, want) {
		r.fail(damage(at, "found %q in place of %q", got, want))
	}
}

func (r *blockReader) unsupported(at, version uint64) {
	r.fail(&symbolize.UnsupportedError{Section: sectionName, Offset: at, Feature: "version " + strconv.FormatUint(version, 10)})
}

func (r *blockReader) readHeader() {
	r.expect([]byte(magic)...)
	r.objects = r.number(4) != 0 // the length of a string, which version 6 leaves 0
	if r.objects {
		r.expect([]byte("!FastSerialization.1")...)
		return
	}
	at := r.offset
	if major := r.number(4); major != 6 {
		r.unsupported(at, major)
	}
	r.take(4) // minor versions only add
}

// next returns the next block. With an error, it has the part that was there.
func (r *blockReader) next() block {
	if r.objects {
		return r.nextObject()
	}
	header := r.number(4)
	return r.body(uint8(header>>24), header&0xffffff)
}

func (r *blockReader) body(kind uint8, size uint64) block {
	b := block{kind: kind, offset: r.offset}
	b.Cursor = r.take(size)
	return b
}

// nextObject reads
//
//	begin, begin, null, version, oldest reader, name, end, [size, padding], data, end
//
// The last tag is read with the next object, so that the data stays valid.
func (r *blockReader) nextObject() block {
	const headerSize, traceSize, maxName = 32, 48, 256
	if r.offset > headerSize {
		r.expect(endTag)
	}
	at := r.offset
	switch tag := r.number(1); tag {
	case nullTag:
		return block{kind: endBlock}
	case beginTag:
	default:
		r.fail(damage(at, "an object starts with the tag %d", tag))
	}
	r.expect(beginTag, nullTag)
	version, oldestReader, nameSize := r.number(4), r.number(4), r.number(4)
	if nameSize > maxName {
		r.fail(damage(at, "the name of a type claims %d bytes", nameSize))
	}
	kind, known := objectKinds[string(r.take(nameSize).Data)]
	r.expect(endTag)
	switch {
	case !known:
		kind = unknownBlock
	case kind == traceBlock:
		if version < 4 || oldestReader > 5 {
			r.unsupported(at, version)
		}
		return r.body(kind, traceSize)
	}
	size := r.number(4)
	if size > maxBlock {
		r.fail(damage(at, "a block of %d bytes is over the limit of %d", size, maxBlock))
	}
	r.take(-r.offset % 4)
	return r.body(kind, size)
}

// hasMore reports whether bytes have come beyond those that were taken. Zeros in
// a damaged file look like its end. It does not wait, since a pipe may stay open.
func (r *blockReader) hasMore() bool { return r.err == nil && r.in.Buffered() > 0 }
