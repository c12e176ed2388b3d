package gdbjit

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
)

func TestLimitOfAllObjects(t *testing.T) {
	for size, refused := range map[uint64]bool{8: false, 9: true} {
		r := NewReader(Process{Memory: bytes.NewReader(make([]byte, 64))})
		r.bytes = 1<<30 - 8 // as if that much had been read
		r.add(identity{addr: 16, size: size})
		if got := fmt.Sprint(r.Problems()); strings.Contains(got, "1073741824 bytes in all") != refused {
			t.Errorf("%d more bytes: got %s", size, got)
		}
	}
}
