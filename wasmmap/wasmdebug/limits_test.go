package wasmdebug

import (
	"fmt"
	"strings"
	"testing"

	"github.com/symkit/symkit/symbolize/pclntab"
	"github.com/symkit/symkit/wasmmap"
)

func imageWithData(t *testing.T, addrs ...uint64) (pclntab.Image, error) {
	wasm, err := wasmmap.NewModule(withData(read(t, "names.wasm"), addrs...))
	if err != nil {
		t.Fatal(err)
	}
	mem, err := goMemory(wasm)
	image, _ := mem.image(mem)
	return image, err
}

func TestLimitsOfGoData(t *testing.T) {
	const size = uint64(len(goMagic))
	for past := range uint64(2) {
		if image, err := imageWithData(t, 0, size+64<<10+past); err != nil || len(image.Regions) != int(1+past) {
			t.Errorf("a gap of 64 KiB and %d: got %d regions and %v", past, len(image.Regions), err)
		}
		if _, err := imageWithData(t, 1<<32-1-size+past); strings.Contains(fmt.Sprint(err), "beyond the 4 GiB") != (past == 1) {
			t.Errorf("the highest address and %d: got %v", past, err)
		}
	}
}
