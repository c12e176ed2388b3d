package v8log_test

import (
	"fmt"
	"strings"

	"github.com/symkit/symkit/symbolize/jit/v8log"
)

func Example() {
	log := v8log.NewReader(strings.NewReader(`code-creation,JS,13,100,0x1000,64,add /app.js:1:13,0x90,*
script-source,7,/app.js,function add(a\x2C b) {\n  return a + b;\n}
code-source-info,0x1000,7,12,38,C0O12C16O32,,
code-move,0x1000,0x2000
tick,0x2010,200,0,0x0,0
`))
	for {
		event, err := log.Next()
		if err != nil {
			break // after io.EOF, Next reads on if the log has grown
		}
		if event.Kind == v8log.KindTick {
			f := event.Frames[0]
			fmt.Printf("%s at %s:%d:%d\n", f.Function, f.File, f.Line, f.Column)
		}
	}
	// Output: add at /app.js:2:12
}
