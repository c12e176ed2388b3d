package wasmmap_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/symkit/symkit/wasmmap"
)

func TestLimitOfQuoting(t *testing.T) {
	text := "Error\n    at f (wasm://wasm/1234abcd:wasm-function[1]:0x67)\n"
	for depth := 1; depth <= 4; depth++ {
		text = `{"log":` + strconv.Quote(text) + "}"
		frames, _ := wasmmap.ParseTrace(strings.NewReader(text))
		if (len(frames) == 1) != (depth <= 3) {
			t.Errorf("%d deep: got %+v", depth, frames)
		}
	}
}

func TestLimitOfNamesInV8Dumps(t *testing.T) {
	for _, format := range []string{
		"5: WASM [m], function #12 ('%s'), pc=0x7c16 (+0x53), pos=71 (+3)",
		"5: WASM [%s], function #12 ('f'), pc=0x7c16 (+0x53), pos=71 (+3)",
		"7f00 40 JS:%s-12-liftoff",
	} {
		for size, read := range map[int]bool{1024: true, 1025: false} {
			name := strings.Repeat("n", size)
			frames, _ := wasmmap.ParseTrace(strings.NewReader(fmt.Sprintf(format, name)))
			if got := len(frames) == 1 && (frames[0].Function == name || frames[0].Module == name); got != read {
				t.Errorf("%q with %d bytes: got %.20v", format, size, frames)
			}
		}
	}
}
