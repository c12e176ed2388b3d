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
	return goImage(wasm)
}

func TestLimitsOfGoData(t *testing.T) {
	const size, margin = uint64(len(goMagic)), 4 << 10
	var spread []uint64
	for addr := uint64(0); addr <= 16<<20; addr += 64 << 10 {
		spread = append(spread, addr)
	}
	held := size * uint64(len(spread)+1)
	for past := range uint64(2) {
		image, err := imageWithData(t, append(spread, 16<<20+16*held-margin-size+past)...)
		if (err != nil) != (past == 1) || len(image.Regions) != int(1-past) || err != nil && !strings.Contains(err.Error(), "spread over more") {
			t.Errorf("the widest spread and %d: got %d regions and %v", past, len(image.Regions), err)
		}
		if image, err = imageWithData(t, 0, size+64<<10+past); err != nil || len(image.Regions) != int(1+past) {
			t.Errorf("a gap of 64 KiB and %d: got %d regions and %v", past, len(image.Regions), err)
		}
		if _, err = imageWithData(t, 1<<32-1-size+past); strings.Contains(fmt.Sprint(err), "beyond the 4 GiB") != (past == 1) {
			t.Errorf("the highest address and %d: got %v", past, err)
		}
	}
}
