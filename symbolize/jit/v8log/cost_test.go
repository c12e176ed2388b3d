package v8log

import (
	"fmt"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/costtest"
)

func TestMemory(t *testing.T) {
	var functions strings.Builder
	for i := range 20_000 {
		fmt.Fprintf(&functions, "code-creation,JS,13,5,%#x,16,f%d /app/lib/a.js:1:1,%#x,*\n", 0x1000+16*i, i, 0x90+8*i)
	}
	for name, log := range map[string]string{
		"functions":      functions.String(),
		"unended line":   strings.Repeat("x", 4<<20),
		"unended script": "script-source,1,a.js," + strings.Repeat(`\n`, 1<<20),
	} {
		t.Run(name, func(t *testing.T) {
			costtest.CheckMemory(t, func() *Reader {
				r := NewReader(strings.NewReader(log))
				r.Refresh()
				return r
			})
		})
	}
}
