package gsym_test

import (
	"encoding/binary"
	"testing"
)

// All functions start at 0, and only the first is long enough for the address.
func TestLimitOfFunctionsWithOneStart(t *testing.T) {
	le := binary.LittleEndian
	for count, found := range map[int]bool{16: true, 17: false} {
		data := withRecord(count, 99, nil)
		clear(data[48 : 48+4*count])
		le.PutUint32(data[48+4*count:], uint32(len(data)))
		data, _ = binary.Append(data, le, []uint32{32, 1, 0, 0})
		if frames, err := open(t, data).Resolve(nil, 20); (err == nil) != found {
			t.Errorf("%d functions: got %+v and %v", count, frames, err)
		}
	}
}
