package perfmap_test

import (
	"strings"
	"testing"

	"github.com/symkit/symkit/symbolize/jit/perfmap"
)

func TestLimitOfLinesInAName(t *testing.T) {
	for more, joined := range map[int]bool{16: true, 17: false} {
		file, _ := perfmap.Read(strings.NewReader("10000 10 JS:*first\n" + strings.Repeat("x\n", more-1) + "last a.js:1:2\n"))
		if name := nameAt(file, 0x10000); !strings.Contains(name, "first") || strings.Contains(name, "last") != joined {
			t.Errorf("%d more lines: got %q", more, name)
		}
	}
}

func TestLimitOfALogPrefix(t *testing.T) {
	for size, found := range map[int]bool{511: true, 512: false} {
		file, _ := perfmap.Read(strings.NewReader(strings.Repeat("x", size-1) + " 10000 10 f\n"))
		if name := nameAt(file, 0x10000); (name == "f") != found {
			t.Errorf("after %d bytes: got %q", size, name)
		}
	}
}
