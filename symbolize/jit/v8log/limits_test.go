package v8log

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestLimitOfALogPrefix(t *testing.T) {
	for size, found := range map[int]bool{255: true, 256: false} {
		_, ticks := readAll(t, addF+strings.Repeat(".", size-1)+" "+tickInF)
		if slices.Equal(ticks, []string{inF}) != found {
			t.Errorf("after %d bytes: got %q", size, ticks)
		}
	}
}

func TestLimitOfFramesInATick(t *testing.T) {
	calls := "FO0"
	for i := range 126 {
		calls += fmt.Sprintf("FO0I%d", i)
	}
	log := addF + "code-source-info,0x1000,1,0,1,C0O0I126," + calls + ",\n" // 128 frames at each address
	for extra, ok := range map[string]bool{"": true, ",0x9": false} {
		r, ticks := readAll(t, log+"tick,0x1004,9,0,0x0,0"+strings.Repeat(",0x1004", 63)+extra+"\n")
		if (len(r.Problems()) == 0) != ok || ok && strings.Count(ticks[0], "@") != 8192 {
			t.Errorf("8192 frames and %q: got %d ticks and %v", extra, len(ticks), r.Problems())
		}
	}
}
