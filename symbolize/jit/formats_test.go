package jit_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/jit/gdbjit"
	"github.com/symkit/symkit/symbolize/jit/jitdump"
	"github.com/symkit/symkit/symbolize/jit/mlpd"
	"github.com/symkit/symkit/symbolize/jit/perfmap"
	"github.com/symkit/symkit/symbolize/jit/v8log"
)

var _ = []symbolize.MemoryReporter{new(gdbjit.Reader), new(jitdump.File), new(mlpd.Profile)}

func TestTextFormatsReportTheirNames(t *testing.T) {
	const count, length = 100, 1000
	text := func(format string) *strings.Reader {
		var lines strings.Builder
		for i := range count {
			fmt.Fprintf(&lines, format, (i+1)*0x100, fmt.Sprintf("f%0*d", length-1, i))
		}
		return strings.NewReader(lines.String())
	}
	check := func(r symbolize.Resolver, err error) {
		if n := symbolize.Memory(r); err != nil || n < count*length || n > 4*count*length {
			t.Errorf("%T reports %d bytes for %d of names, with error %v", r, n, count*length, err)
		}
	}
	check(perfmap.Read(text("%x 10 %s\n")))
	check(v8log.Read(text("code-creation,Builtin,2,1,0x%x,16,%s\n")))
}
