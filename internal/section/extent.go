package section

import (
	"bytes"
	"encoding/binary"
	"io"
)

// Extent returns size bytes from offset on, of a file of fileSize bytes.
func Extent(name string, file io.ReaderAt, fileSize int64, offset, size uint64) (*io.SectionReader, error) {
	if whole := uint64(fileSize); offset > whole || size > whole-offset {
		return nil, New(name, nil).Damage(whole-min(offset, whole),
			"the file is cut short: it has %d bytes, and this part takes %d from offset %d", whole, size, offset)
	}
	return io.NewSectionReader(file, int64(offset), int64(size)), nil
}

// Load reads an [Extent] into new memory.
func Load(name string, file io.ReaderAt, fileSize int64, offset, size uint64) ([]byte, error) {
	r, err := Extent(name, file, fileSize, offset, size)
	if err != nil {
		return nil, err
	}
	return New(name, r).All()
}

// ZlibStream returns the stream within a .zdebug section, and the size that it
// inflates to. It is nil if the section is stored plain, as when compressing it
// gained nothing.
func ZlibStream(name string, r *io.SectionReader) (stream *io.SectionReader, size uint64, err error) {
	const magic, headerSize = "ZLIB", 12
	header, err := New(name, r).Bytes(0, uint64(min(headerSize, r.Size())))
	if err != nil || len(header) < headerSize || !bytes.HasPrefix(header, []byte(magic)) {
		return nil, 0, err
	}
	return io.NewSectionReader(r, headerSize, r.Size()-headerSize), binary.BigEndian.Uint64(header[len(magic):]), nil
}
