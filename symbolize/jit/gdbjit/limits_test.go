package gdbjit_test

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/symkit/symkit/symbolize/jit/gdbjit"
)

// A longList is a process that makes up its entries as they are read.
type longList struct{ entries uint64 }

func (l longList) ReadAt(p []byte, addr int64) (int, error) {
	const first, size = 0x40, 32
	words := []uint64{uint64(addr) + size, 0, 0, 0}
	if addr < first {
		words = []uint64{1, 0, first} // the descriptor
	} else if uint64(addr) == first+size*(l.entries-1) {
		words[0] = 0
	}
	var record []byte
	for _, word := range words {
		record = binary.LittleEndian.AppendUint64(record, word)
	}
	copy(p, record)
	return len(p), nil
}

func TestLimitOfEntries(t *testing.T) {
	err := gdbjit.NewReader(gdbjit.Process{Memory: longList{1<<20 + 1}, Descriptor: 0x10}).Refresh()
	if !strings.Contains(fmt.Sprint(err), "limit of 1048576 entries") {
		t.Errorf("got %v", err)
	}
}
