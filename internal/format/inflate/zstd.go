package inflate

import (
	"cmp"
	"context"
	"io"
	"math/bits"

	"github.com/klauspost/compress/zstd"

	"github.com/symkit/symkit/internal/cursor"
)

const (
	maxZstdBlock = 128 << 10
	// zstdLead is how much input is fetched before the decoder runs, since it cannot
	// go on after a failed read. A chunk and the block that ends it need less.
	zstdLead = 2 * maxZstdBlock
	// zstdState is about what a stream takes besides its window.
	zstdState = 1 << 20

	// The most bytes of a frame's header.
	maxZstdHeader = 18
)

// A zstdStream inflates RFC 8878 data. It follows the frames and blocks as the
// decoder reads them, so as to charge each window and keep it small.
type zstdStream struct {
	source  input
	size    int64 // that the section claims
	decoder *zstd.Decoder
	output  []byte
	// How many bytes have been handed out, and how many this decoder has made.
	taken, made int64

	ctx     context.Context // of the call under way
	buffer  []byte
	unread  []byte // within buffer
	atEnd   bool
	left    int64 // bytes until the next header
	inFrame bool
	hasSum  bool
	window  int64 // the largest so far
	failure error // of the source, within the decoder
}

func newZstdStream(source input, size int64) *zstdStream {
	source.memory.Add(zstdState)
	return &zstdStream{source: source, size: size}
}

func (z *zstdStream) release() { z.source.memory.Add(-zstdState - int(z.window)) }

func (z *zstdStream) next(ctx context.Context, n int) ([]byte, error) {
	for {
		data, err := z.decode(ctx, n)
		if err == io.EOF || err == io.ErrUnexpectedEOF && !z.inFrame {
			err = errShort
		}
		if err != nil || len(data) > 0 {
			return data, err
		}
	}
}

func (z *zstdStream) finish(ctx context.Context) error {
	for {
		data, err := z.decode(ctx, 1)
		switch {
		case err == io.EOF:
			return nil
		case err != nil:
			return err
		case len(data) > 0:
			return errLong
		}
	}
}

// decode returns nothing while a new decoder catches up with one that was lost.
func (z *zstdStream) decode(ctx context.Context, n int) (_ []byte, err error) {
	z.ctx = ctx
	defer func() { z.ctx = nil }()
	if err := cmp.Or(z.start(), z.fetch(zstdLead)); err != nil {
		return nil, err
	}
	behind := z.taken - z.made
	if behind > 0 {
		n = int(min(behind, chunkSize))
	}
	n, err = io.ReadFull(z.decoder, z.output[:n])
	z.made += int64(n)
	switch {
	case z.failure != nil:
		err, z.decoder = z.failure, nil
	case err == nil && behind == 0:
		z.taken = z.made
		return z.output[:n], nil
	}
	return nil, err
}

func (z *zstdStream) start() (err error) {
	if z.decoder != nil {
		return nil
	}
	*z = zstdStream{source: z.source, size: z.size, taken: z.taken, window: z.window, ctx: z.ctx}
	z.source.offset = 0
	z.output = make([]byte, min(z.size+1, chunkSize))
	z.buffer = make([]byte, min(z.source.data.Size()+1, zstdLead+maxZstdBlock))
	// With a concurrency of 1 it starts no goroutine and needs no closing.
	z.decoder, err = zstd.NewReader(z, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(1<<31))
	return err
}

// fetch leaves at least n bytes unread, or all that there are.
func (z *zstdStream) fetch(n int) error {
	if len(z.unread) >= n || z.atEnd {
		return nil
	}
	kept := copy(z.buffer, z.unread)
	more, atEnd, err := z.source.read(z.ctx, z.buffer[kept:])
	z.unread, z.atEnd = z.buffer[:kept+more], atEnd
	return err
}

// Read feeds the decoder.
func (z *zstdStream) Read(p []byte) (int, error) {
	err := z.fetch(maxZstdHeader)
	if err == nil && z.left == 0 && len(z.unread) > 0 {
		err = z.readHeader()
	}
	if _, ok := err.(sourceError); ok {
		z.failure = err
	}
	if err != nil {
		return 0, err
	}
	if len(z.unread) == 0 {
		return 0, io.EOF
	}
	n := copy(p, z.unread[:min(int64(len(z.unread)), z.left)])
	z.unread, z.left = z.unread[n:], z.left-int64(n)
	return n, nil
}

// readHeader sets left to the size of the frame's header or the block that is next.
func (z *zstdStream) readHeader() error {
	if err := z.source.refused(z.source.account.Spend(blockWork)); err != nil {
		return err
	}
	if !z.inFrame {
		return z.readFrameHeader()
	}
	const headerSize, sumSize, runLength = 3, 4, 1
	c := cursor.Cursor{Data: z.unread}
	header := c.Uint(headerSize)
	isLast, kind, size := header&1 != 0, header>>1&3, int64(header>>3)
	if kind == runLength {
		size = 1
	}
	if isLast && z.hasSum {
		size += sumSize
	}
	z.left, z.inFrame = headerSize+size, !isLast
	return nil
}

func (z *zstdStream) readFrameHeader() error {
	var h zstd.Header
	if err := h.Decode(z.unread); err != nil {
		return err
	}
	z.left = int64(h.HeaderSize) + int64(h.SkippableSize)
	if h.Skippable {
		return nil
	}
	window := h.WindowSize
	// No match reaches back further than the section is long, whatever window a
	// compressor that streams has asked for.
	needed := max(bits.Len64(uint64(z.size)), bits.Len(maxZstdBlock-1))
	switch {
	case h.SingleSegment && h.FrameContentSize > uint64(z.size):
		return errLong
	case h.SingleSegment:
		window = h.FrameContentSize
	case window > 1<<needed:
		const descriptorAt, leastExponent = 5, 10
		window = 1 << needed
		z.unread[descriptorAt] = byte(needed-leastExponent) << 3
	}
	if more := int64(window) - z.window; more > 0 {
		// The decoder makes a new window for each frame with a larger one.
		if err := cmp.Or(z.source.account.Fits(int64(window)), z.source.account.Afford(int64(window/16))); err != nil {
			return z.source.refused(err)
		}
		z.source.memory.Add(int(more))
		z.window += more
	}
	z.inFrame, z.hasSum = true, h.HasCheckSum
	return nil
}
