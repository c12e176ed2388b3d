package extract

import (
	"bufio"
	"context"
	"io"
	"strings"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/symkit/symkit/internal/format/elffile"
	"github.com/symkit/symkit/internal/section"
)

// contents is the bytes of a section as the input has them.
type contents struct {
	stored *section.Section // without a compression header
	method Method
	size   uint64 // after decompression
	align  uint64 // from the compression header
	hasty  bool   // compressed at zlib's fastest level, as Go's linker does
}

func plainContents(name string, r *io.SectionReader) *contents {
	return &contents{stored: section.New(name, r), size: uint64(r.Size())}
}

func storedContents(f *elffile.File, s *elffile.Section) (*contents, error) {
	r, err := section.Extent(s.Name, f.Reader, f.Size, s.Offset, s.Size)
	if err != nil {
		return nil, err
	}
	c := plainContents(s.Name, r)
	switch {
	case s.IsCompressed():
		err = c.readHeader(f)
	case strings.HasPrefix(s.Name, ".zdebug_"):
		stream, size, err := section.ZlibStream(s.Name, r)
		if stream == nil {
			return c, err
		}
		c.stored, c.method, c.size = section.New(s.Name, stream), Zlib, size
	}
	if err != nil || c.method != Zlib {
		return c, err
	}
	header, err := c.stored.Bytes(0, 2)
	c.hasty = err == nil && header[1]>>6 == 0
	return c, err
}

func (c *contents) readHeader(f *elffile.File) error {
	size := uint64(3 * f.WordSize)
	header, err := c.stored.Bytes(0, size)
	if err != nil {
		return err
	}
	fields := f.Cursor(header)
	c.method = Method(fields.U32())
	fields.Pos = f.WordSize
	c.size, c.align = f.Word(&fields), f.Word(&fields)
	if c.method != Zlib && c.method != Zstd {
		return c.stored.Unsupported(0, "the method of compression %d", c.method)
	}
	c.stored, err = c.stored.Slice(size, c.stored.Size-size)
	return err
}

// A packer compresses one section after another, in the same memory.
type packer interface {
	io.WriteCloser
	Reset(io.Writer)
}

func newPacker(method Method) (packer, error) {
	if method == Zlib {
		return zlib.NewWriterLevel(nil, 7) // 9 takes three times as long, and saves under 1%
	}
	return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBestCompression), zstd.WithEncoderConcurrency(1))
}

// writeContents writes c plain or compressed. What is compressed well enough
// already is copied unchecked.
func (p *plan) writeContents(ctx context.Context, w io.Writer, c *contents, compress bool) (err error) {
	in := &storedReader{stored: c.stored, window: section.Window{Context: ctx}}
	switch {
	case !compress:
		return c.unpack(w, in)
	case c.method == p.method && !c.hasty:
		_, err = io.Copy(w, in)
		return err
	case p.packer == nil:
		if p.packer, err = newPacker(p.method); err != nil {
			return err
		}
	}
	p.packer.Reset(w)
	if err := c.unpack(p.packer, in); err != nil {
		return err
	}
	return p.packer.Close()
}

// maxWindow is what the zstd command accepts unasked.
const maxWindow = 128 << 20

// unpack writes exactly the size that was claimed, or fails.
func (c *contents) unpack(w io.Writer, in *storedReader) (err error) {
	var plain io.Reader = in
	switch c.method {
	case Zlib:
		plain, err = zlib.NewReader(bufio.NewReader(in))
	case Zstd:
		var d *zstd.Decoder
		if d, err = zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(maxWindow)); err == nil {
			defer d.Close()
		}
		plain = d
	}
	var done uint64
	for buffer := make([]byte, min(c.size+1, 64<<10)); err == nil && done <= c.size; {
		var n int
		n, err = plain.Read(buffer)
		done += uint64(n)
		if _, err := w.Write(buffer[:n]); err != nil {
			return err
		}
	}
	switch {
	case in.failure != nil:
		return in.failure
	case err != nil && err != io.EOF:
		return c.stored.Damage(done, "%v", err)
	case done != c.size:
		return c.stored.Damage(done, "it does not decompress to the %d bytes that it claims", c.size)
	}
	return nil
}

// A storedReader remembers a failed read, which a decompressor would pass off as damage.
type storedReader struct {
	stored  *section.Section
	window  section.Window
	offset  uint64
	failure error
}

func (r *storedReader) Read(p []byte) (int, error) {
	if r.offset == r.stored.Size {
		return 0, io.EOF
	}
	data, err := r.window.Read(r.stored, r.offset, min(uint64(len(p)), r.stored.Size-r.offset), 128<<10)
	if err != nil {
		r.failure = err
		return 0, err
	}
	n := copy(p, data)
	r.offset += uint64(n)
	return n, nil
}
