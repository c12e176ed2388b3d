package inflate

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"hash/crc64"
	"io"

	"github.com/ulikunitz/xz/lzma"

	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/symbolize"
)

// XZ decompresses one xz stream whole.
//
// It walks the blocks itself, since package xz allocates whatever dictionary
// each block asks for, up to 4 GiB. The index has the sizes that are needed.
func XZ(name string, data []byte) ([]byte, error) {
	out, err := decodeXZ(data)
	if err != nil {
		return nil, &symbolize.DamageError{Section: name, Offset: uint64(len(out)), Cause: "cannot decompress: " + err.Error()}
	}
	return out, nil
}

var errXZ = errors.New("not a whole xz stream")

func decodeXZ(data []byte) (out []byte, err error) {
	const magic, headerSize, footerSize = "\xfd7zXZ\x00", 12, 12
	data = bytes.TrimRight(data, "\x00")
	if len(data) < headerSize+footerSize || !bytes.HasPrefix(data, []byte(magic)) || !bytes.HasSuffix(data, []byte("YZ")) {
		return nil, errXZ
	}
	check, body := data[7]&0xf, data[headerSize:len(data)-footerSize]
	indexSize := 4 * (uint64(binary.LittleEndian.Uint32(data[len(data)-8:])) + 1)
	if indexSize > uint64(len(body)) {
		return nil, errXZ
	}
	blocks := cursor.Cursor{Data: body[:len(body)-int(indexSize)]}
	index := cursor.Cursor{Data: body[len(blocks.Data):], Pos: 1}
	for count := index.ULEB(); count > 0; count-- {
		stored, size := index.ULEB(), index.ULEB()
		block := blocks.Bytes(stored + -stored%4)
		if index.Short() || len(block) == 0 {
			return out, errXZ
		}
		if most := min(limit(int64(len(data))), 1<<30); size > most-uint64(len(out)) {
			return out, fmt.Errorf("%d compressed bytes claim to hold more than the limit of %d", len(data), most)
		}
		if out, err = appendXZBlock(out, block, int(size), check); err != nil {
			return out, err
		}
	}
	return out, nil
}

func appendXZBlock(out, block []byte, size int, check byte) ([]byte, error) {
	const filterCount, checkCRC32, checkCRC64 = 0x3, 1, 4
	headerSize := 4 * (int(block[0]) + 1)
	if headerSize+8 > len(block) {
		return out, errXZ
	}
	if block[1]&filterCount != 0 {
		return out, errors.New("it uses a filter besides LZMA2")
	}
	r, err := lzma.Reader2Config{DictCap: max(size, lzma.MinDictCap)}.NewReader2(bytes.NewReader(block[headerSize:]))
	if err != nil {
		return out, err
	}
	plain := make([]byte, size)
	if _, err := io.ReadFull(r, plain); err != nil {
		return out, err
	}
	sum := binary.LittleEndian.Uint64(block[len(block)-8:])
	if check == checkCRC32 && uint32(sum>>32) != crc32.ChecksumIEEE(plain) ||
		check == checkCRC64 && sum != crc64.Checksum(plain, crc64.MakeTable(crc64.ECMA)) {
		return out, errors.New("wrong checksum")
	}
	return append(out, plain...), nil
}
