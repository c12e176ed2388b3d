package demangle

import (
	"fmt"
	"strings"
	"testing"
)

func TestLimitOfLength(t *testing.T) {
	for size, ok := range map[int]bool{16 << 10: true, 16<<10 + 1: false} {
		identifier := strings.Repeat("f", size-len("_Z16000v"))
		name := fmt.Sprintf("_Z%d%sv", len(identifier), identifier)
		if got := New(Full).Name(name); ok && got != identifier+"()" || !ok && got != name {
			t.Errorf("%d bytes: got %.20s", len(name), got)
		}
	}
}

// The function and its parameter's type are levels too.
func TestLimitOfNesting(t *testing.T) {
	for pointers, ok := range map[int]bool{250: true, 257: false} {
		name := "_Z1f" + strings.Repeat("P", pointers) + "i"
		if got := New(Full).Name(name); ok && got != "f(int"+strings.Repeat("*", pointers)+")" || !ok && got != name {
			t.Errorf("%d pointers: got %.20s", pointers, got)
		}
	}
}
