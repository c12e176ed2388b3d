package etw

import (
	"encoding/binary"
	"errors"

	"github.com/symkit/symkit/internal/cursor"
)

var (
	errXpressCut      = errors.New("the compressed data ends early")
	errXpressDistance = errors.New("a match reaches back before the start")
	errXpressLength   = errors.New("a match has an impossible length")
)

// expand fills dst from src, which is in the plain LZ77 form of Xpress
// (MS-XCA). It returns how much of dst is good.
func expand(dst, src []byte) (int, error) {
	var (
		in        = cursor.Cursor{Data: src}
		flags     uint32
		flagsLeft int
		nibble    = -1 // two long matches share a byte
		n         int
	)
	for n < len(dst) {
		if flagsLeft == 0 {
			flags, flagsLeft = in.U32(), 32
		}
		flagsLeft--
		if flags>>flagsLeft&1 == 0 {
			if in.Short() || in.Pos >= len(src) {
				return n, errXpressCut
			}
			dst[n] = src[in.Pos]
			n, in.Pos = n+1, in.Pos+1
			continue
		}
		if in.Short() || in.Pos+2 > len(src) {
			return n, errXpressCut
		}
		match := binary.LittleEndian.Uint16(src[in.Pos:])
		in.Pos += 2
		distance, length := int(match>>3)+1, uint64(match&7)
		if length == 7 {
			var ok bool
			length, ok = longLength(&in, &nibble)
			if in.Short() {
				return n, errXpressCut
			} else if !ok {
				return n, errXpressLength
			}
		}
		if distance > n {
			return n, errXpressDistance
		}
		// What follows the last record is padding, so a match may run on.
		end := n + int(min(length+3, uint64(len(dst)-n)))
		for from := n - distance; n < end; {
			n += copy(dst[n:end], dst[from:n])
		}
	}
	return n, nil
}

// longLength reads the length, less 3, of a match of 10 bytes or more.
func longLength(in *cursor.Cursor, nibble *int) (length uint64, ok bool) {
	if *nibble < 0 {
		b := in.U8()
		length, *nibble = uint64(b&15), int(b>>4)
	} else {
		length, *nibble = uint64(*nibble), -1
	}
	if length < 15 {
		return 7 + length, true
	}
	if length = uint64(in.U8()); length < 255 {
		return 7 + 15 + length, true
	}
	if length = uint64(in.U16()); length == 0 {
		length = uint64(in.U32())
	}
	return length, length >= 7+15
}
