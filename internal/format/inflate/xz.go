package inflate

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"hash/crc64"
	"io"

	"github.com/ulikunitz/xz/lzma"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
)

// XZ decompresses one xz stream whole, within the account.
//
// It walks the blocks itself, since package xz allocates whatever dictionary
// each block asks for, up to 4 GiB. The index has the sizes that are needed.
func XZ(ctx context.Context, name string, data []byte, account *budget.Account) ([]byte, error) {
	out, err := decodeXZ(ctx, data, account)
	switch {
	case err == nil || err == ctx.Err():
		return out, err
	case errors.Is(err, budget.ErrExceeded):
		return nil, section.Exceeded(name, 0, err)
	case err == errFilter:
		return nil, &symbolize.UnsupportedError{Section: name, Feature: err.Error()}
	}
	return nil, &symbolize.DamageError{Section: name, Cause: "cannot decompress: " + err.Error()}
}

var (
	errXZ     = errors.New("not a whole xz stream")
	errFilter = errors.New("an xz filter besides LZMA2")
)

type xzBlock struct {
	stored []byte
	size   uint64
}

func decodeXZ(ctx context.Context, data []byte, account *budget.Account) ([]byte, error) {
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
	var list []xzBlock
	var total int64
	for count := index.ULEB(); count > 0; count-- {
		stored, size := index.ULEB(), index.ULEB()
		block := blocks.Bytes(stored + -stored%4)
		if index.Short() || len(block) == 0 {
			return nil, errXZ
		}
		list = append(list, xzBlock{stored: block, size: size})
		total = min(total+int64(min(size, 1<<50)), 1<<50)
	}
	// The dictionary is as large as the output, and LZMA is slow.
	if err := account.Borrow(2 * total); err != nil {
		return nil, err
	}
	defer account.Return(2 * total)
	work := 2*total + 16*blockWork*int64(len(list))
	if err := account.Afford(work); err != nil {
		return nil, err
	}
	out := make([]byte, total)
	rest := out
	for _, block := range list {
		if err := decodeXZBlock(ctx, rest[:block.size], block.stored, check); err != nil {
			if err == ctx.Err() {
				account.Refund(work)
			}
			return nil, err
		}
		rest = rest[block.size:]
	}
	return out, nil
}

func decodeXZBlock(ctx context.Context, plain, block []byte, check byte) error {
	const filterCount = 0x3
	headerSize := 4 * (int(block[0]) + 1)
	if headerSize+8 > len(block) {
		return errXZ
	}
	if crc32.ChecksumIEEE(block[:headerSize-4]) != binary.LittleEndian.Uint32(block[headerSize-4:]) {
		return errChecksum
	}
	if block[1]&filterCount != 0 {
		return errFilter
	}
	// The reader decodes as much at a time as its dictionary holds, unless its input fails.
	stored := readerUnder{ctx, bytes.NewReader(block[headerSize:])}
	r, err := lzma.Reader2Config{DictCap: max(len(plain), lzma.MinDictCap)}.NewReader2(stored)
	if err == nil {
		_, err = io.ReadFull(r, plain)
	}
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	if !bytes.HasSuffix(block, xzCheck(check, plain)) {
		return errChecksum
	}
	return nil
}

// xzCheck returns the bytes that end a block, for that kind of check.
func xzCheck(kind byte, plain []byte) []byte {
	const checkCRC32, checkCRC64, checkSHA256 = 1, 4, 10
	switch kind {
	case checkCRC32:
		return binary.LittleEndian.AppendUint32(nil, crc32.ChecksumIEEE(plain))
	case checkCRC64:
		return binary.LittleEndian.AppendUint64(nil, crc64.Checksum(plain, crc64.MakeTable(crc64.ECMA)))
	case checkSHA256:
		sum := sha256.Sum256(plain)
		return sum[:]
	}
	return nil
}

type readerUnder struct {
	ctx context.Context
	r   *bytes.Reader
}

func (u readerUnder) Read(p []byte) (int, error) {
	if u.r.Len()%4096 == 0 && u.ctx.Err() != nil { // it is read a byte at a time
		return 0, u.ctx.Err()
	}
	return u.r.Read(p)
}
