package wasmmap_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/symkit/symkit/wasmmap"
)

func TestSymbolMapCountsOnlyTextOfItsOwn(t *testing.T) {
	const count, length = 100, 1000
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "%d:%s\n", i, strings.Repeat("f", length))
	}
	given := wasmmap.SymbolMapFromBytes([]byte(text.String()))
	own := wasmmap.SymbolMapFromFunc(func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(text.String())), nil })
	if given.Memory() != 0 || own.Memory() != 0 {
		t.Error("a map that is not read yet takes memory")
	}
	given.Resolve(nil, 0)
	own.Resolve(nil, 0)
	if given.Memory() > count*length/10 || own.Memory() < count*length {
		t.Errorf("%d bytes of text count as %d if given, and %d if read", text.Len(), given.Memory(), own.Memory())
	}
	for i := range uint64(count) {
		given.Resolve(nil, i)
	}
	if n := given.Memory(); n < count*length || n > 2*count*length {
		t.Errorf("%d bytes of names count as %d", count*length, n)
	}
}
