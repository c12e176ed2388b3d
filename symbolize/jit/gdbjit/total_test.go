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
		r.update(listing{objects: []identity{{addr: 16, size: size}}})
		if got := fmt.Sprint(r.Problems()); strings.Contains(got, "1073741824 bytes in all") != refused {
			t.Errorf("%d more bytes: got %s", size, got)
		}
	}
}

func TestLimitOfBoundedMemory(t *testing.T) {
	r := NewBoundedReader(Process{Memory: bytes.NewReader(make([]byte, 64))})
	r.account.Keep(512<<20*3/4 - 8) // as if that much were held
	list := listing{objects: []identity{{addr: 16, size: 9}}}
	if err := r.update(list); !strings.Contains(fmt.Sprint(err), "536870912 bytes of memory") {
		t.Errorf("got %v", err)
	}
	if !strings.Contains(fmt.Sprint(r.Problems()), "no lines") {
		t.Errorf("the problems are %v", r.Problems())
	}
	list.whole = true // which shows that what was held is gone
	if err := r.update(list); err != nil {
		t.Errorf("got %v", err)
	}
}

func TestObjectsThatCannotBeReadCount(t *testing.T) {
	r := NewReader(Process{Memory: bytes.NewReader(nil)})
	var list listing
	for i := range uint64(5) { // addresses that are refused before anything is allocated
		list.objects = append(list.objects, identity{addr: 1<<63 + i<<28, size: 1 << 28})
	}
	r.update(list)
	if got := fmt.Sprint(r.Problems()); strings.Count(got, "no such address") != 4 || !strings.Contains(got, "bytes in all") {
		t.Errorf("got %s", got)
	}
}
