package dotnet

import (
	"testing"

	"github.com/symkit/symkit/internal/cursor"
)

// The values are at the edges of the three forms in ECMA-335 II.23.2.
func TestCompressedNumbers(t *testing.T) {
	for data, want := range map[string][2]int64{
		"\x06": {6, 3}, "\x7b": {123, -3}, "\x01": {1, -64},
		"\x80\x80": {128, 64}, "\x80\x01": {1, -8192}, "\xbf\xff": {16383, -1},
		"\xc0\x00\x40\x00": {16384, 8192}, "\xdf\xff\xff\xfe": {1<<29 - 2, 1<<28 - 1}, "\xc0\x00\x00\x01": {1, -1 << 28},
	} {
		a, b := cursor.Cursor{Data: []byte(data)}, cursor.Cursor{Data: []byte(data)}
		if got := [2]int64{unsigned(&a), signed(&b)}; got != want || a.Pos != len(data) {
			t.Errorf("%x: got %d, want %d", data, got, want)
		}
	}
}
