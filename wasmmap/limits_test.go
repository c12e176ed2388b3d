package wasmmap_test

import (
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
