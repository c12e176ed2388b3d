// Package cabinet unpacks the cabinets of symbol servers, which hold one file,
// stored or compressed with MSZIP.
//
//	header  "MSCF", ..., the offset of the files, the counts, flags
//	folder  the offset and count of its blocks, the method
//	file    its size, its offset in the folder's output, ..., its name
//	blocks  each a checksum, the stored size, the size, and the data
package cabinet

import (
	"bufio"
	"bytes"
	"compress/flate"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
)

// Magic is how a cabinet starts.
const Magic = "MSCF"

const (
	flagsOfSet  = 1 | 2 // there is a previous or a next cabinet
	flagReserve = 4     // each structure has room for a signer's data

	methodStored = 0
	methodMSZIP  = 1

	windowSize = 32 << 10 // also the most that a block gives
)

var unreadMethods = map[uint16]string{2: "Quantum", 3: "LZX"}

type header struct {
	Magic                 [4]byte
	_                     [12]byte
	FilesOffset           uint32
	_                     [6]byte
	Folders, Files, Flags uint16
	_                     [4]byte
}

type reserve struct {
	Header        uint16
	Folder, Block uint8
}

type folder struct {
	BlocksOffset   uint32
	Blocks, Method uint16
}

type file struct{ Size, Offset uint32 }

// A layout is what the headers say of the one file.
type layout struct {
	reserve reserve
	folder  folder
	file    file
}

func readLayout(r io.ReaderAt) (l layout, err error) {
	read := func(offset int64, into any) {
		if err == nil {
			err = binary.Read(io.NewSectionReader(r, offset, math.MaxInt32), binary.LittleEndian, into)
		}
	}
	var h header
	read(0, &h)
	if err == nil && string(h.Magic[:]) != Magic {
		return l, errors.New("it lacks the signature")
	}
	offset := int64(binary.Size(h))
	if h.Flags&flagReserve != 0 {
		read(offset, &l.reserve)
		offset += int64(binary.Size(l.reserve)) + int64(l.reserve.Header)
	}
	read(offset, &l.folder)
	read(int64(h.FilesOffset), &l.file)
	l.folder.Method &= 0xf // the rest are the method's parameters
	switch method := l.folder.Method; {
	case err != nil:
		return l, fmt.Errorf("headers: %w", cutShort(err))
	case h.Flags&flagsOfSet != 0:
		return l, errors.New("it is one of a set")
	case h.Folders != 1 || h.Files != 1:
		return l, fmt.Errorf("it has %d files in %d folders, not one", h.Files, h.Folders)
	case l.file.Offset != 0:
		return l, errors.New("its file does not start its folder")
	case unreadMethods[method] != "":
		return l, fmt.Errorf("%s compression: %w", unreadMethods[method], errors.ErrUnsupported)
	case method != methodStored && method != methodMSZIP:
		return l, fmt.Errorf("compression method %d is unknown", method)
	}
	return l, nil
}

// Extract writes the file in the cabinet of size bytes in r to w. The file's
// name plays no part. It needs the same memory whatever the size.
func Extract(w io.Writer, r io.ReaderAt, size int64) error {
	l, err := readLayout(io.NewSectionReader(r, 0, size))
	if err != nil {
		return fmt.Errorf("cabinet: %w", err)
	}
	start := min(int64(l.folder.BlocksOffset), size)
	blocks := blockReader{layout: l, in: bufio.NewReader(io.NewSectionReader(r, start, size-start))}
	left := int64(l.file.Size)
	for i := range l.folder.Blocks {
		data, err := blocks.next()
		if err != nil {
			return fmt.Errorf("cabinet: block %d: %w", i, cutShort(err))
		}
		left -= int64(len(data))
		if left < 0 {
			break
		}
		if _, err := w.Write(data); err != nil {
			return err
		}
	}
	if left != 0 {
		return fmt.Errorf("cabinet: its blocks do not add up to the file's %d bytes", l.file.Size)
	}
	return nil
}

func cutShort(err error) error {
	if err == io.EOF {
		return io.ErrUnexpectedEOF
	}
	return err
}

type blockReader struct {
	layout
	in       *bufio.Reader
	inflater io.ReadCloser
	stored   [math.MaxUint16]byte
	// Each block is a deflate stream whose dictionary is the output before it.
	history []byte
}

// next returns the output of a block, which is valid until the next call.
func (b *blockReader) next() ([]byte, error) {
	var head [8]byte
	if _, err := io.ReadFull(b.in, head[:]); err != nil {
		return nil, err
	}
	if _, err := b.in.Discard(int(b.reserve.Block)); err != nil {
		return nil, err
	}
	sum := binary.LittleEndian.Uint32(head[:])
	stored := b.stored[:binary.LittleEndian.Uint16(head[4:])]
	size := int(binary.LittleEndian.Uint16(head[6:]))
	if _, err := io.ReadFull(b.in, stored); err != nil {
		return nil, err
	}
	switch {
	case sum != 0 && sum != checksum(stored)^checksum(head[4:]):
		return nil, errors.New("its checksum is wrong")
	case size == 0 || size > windowSize:
		return nil, fmt.Errorf("it claims %d bytes", size)
	case b.folder.Method == methodMSZIP:
		return b.inflate(stored, size)
	case len(stored) != size:
		return nil, fmt.Errorf("it stores %d bytes, not %d", len(stored), size)
	}
	return stored, nil
}

func (b *blockReader) inflate(stored []byte, size int) ([]byte, error) {
	stream, ok := bytes.CutPrefix(stored, []byte("CK"))
	if !ok {
		return nil, errors.New("it lacks MSZIP's signature")
	}
	if b.inflater == nil {
		b.inflater, b.history = flate.NewReader(nil), make([]byte, 0, 2*windowSize)
	}
	kept := copy(b.history, b.history[max(0, len(b.history)-windowSize):])
	if err := b.inflater.(flate.Resetter).Reset(bytes.NewReader(stream), b.history[:kept]); err != nil {
		return nil, err
	}
	b.history = b.history[:kept+size]
	_, err := io.ReadFull(b.inflater, b.history[kept:])
	return b.history[kept:], err
}

// checksum is the exclusive or of little-endian words. The bytes that are left
// over count as one big-endian word.
func checksum(data []byte) (sum uint32) {
	for ; len(data) >= 4; data = data[4:] {
		sum ^= binary.LittleEndian.Uint32(data)
	}
	var rest uint32
	for _, b := range data {
		rest = rest<<8 | uint32(b)
	}
	return sum ^ rest
}
