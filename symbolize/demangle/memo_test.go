package demangle

import (
	"strconv"
	"testing"

	"github.com/symkit/symkit/internal/dev/costtest"
)

func TestMemoAgainstTheHeap(t *testing.T) {
	_, held := costtest.Held(func() *memo {
		m := new(memo)
		for i := range 1_000_000 { // over twice what fits
			m.put("_Z"+strconv.Itoa(i), "function()")
		}
		return m
	})
	t.Logf("holds %d KiB", held>>10)
	if held > memoBytes*5/4 {
		t.Fail()
	}
}
