package wasmmap

import (
	"encoding/binary"
	"math/bits"
)

// each has a 1 in each byte, for working on eight bytes at once.
const each = 0x0101010101010101

// A lineScanner finds lines that end in LF, CRLF or CR, without copying them.
//
// It marks the line ends in 64 bytes at a time. With bytes.IndexByte, the
// search for each would have to wait for the one before.
type lineScanner struct {
	text       []byte
	start, end int
	number     int

	following int    // where the next line starts
	scanned   int    // the end of the bytes that marks is for
	marks     uint64 // the control characters among them that are still to come
}

func (s *lineScanner) next() bool {
	for {
		for s.marks == 0 && s.scanned < len(s.text) {
			s.marks, s.scanned = markControls(s.text[s.scanned:]), s.scanned+64
		}
		end := len(s.text)
		if s.marks != 0 {
			end, s.marks = s.scanned-64+bits.TrailingZeros64(s.marks), s.marks&(s.marks-1)
			if b := s.text[end]; b != '\n' && b != '\r' {
				continue
			} else if b == '\n' && end == s.following && end > 0 && s.text[end-1] == '\r' {
				s.following++
				continue
			}
		} else if s.following >= end {
			return false
		}
		s.start, s.end, s.following, s.number = s.following, end, end+1, s.number+1
		return true
	}
}

// markControls sets a bit for each of the first 64 bytes that is at most '\r'.
func markControls(text []byte) (marks uint64) {
	if len(text) < 64 {
		for i, b := range text {
			if b <= '\r' {
				marks |= 1 << i
			}
		}
		return marks
	}
	eight := func(at int) uint64 {
		word := binary.LittleEndian.Uint64(text[at:64])
		low := ^(word&(0x7f*each) + (0x7f-'\r')*each | word) & (0x80 * each)
		return low * 0x0002040810204081 >> 56 << at // gathers the eight high bits
	}
	return eight(0) | eight(8) | eight(16) | eight(24) | eight(32) | eight(40) | eight(48) | eight(56)
}
