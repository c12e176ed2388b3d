package kernel_test

import (
	"bytes"
	"strings"
	"testing"
)

func TestLimitOfListedLines(t *testing.T) {
	if got := read(t, kallsyms+strings.Repeat("ffffffff810 t cut\n", 17)).Info().Problems; len(got) != 16 {
		t.Errorf("17 bad lines gave %d problems", len(got))
	}
}

func TestLimitOfASystemFile(t *testing.T) {
	id := buildID(t, vmlinux)
	for size, want := range map[int][]byte{1 << 20: id, 1<<20 + 4: nil} { // notes come in words
		root, note := newRoot(t), noteOf(id)
		const headerSize = 16
		other := []byte(noteOf(make([]byte, size-len(note)-headerSize)))
		copy(other[headerSize-4:], "Xen")
		write(t, root, "sys/kernel/notes", string(other)+note)
		if got := open(t, root).Info().BuildID; !bytes.Equal(got, want) {
			t.Errorf("%d bytes of notes: got the ID %x, want %x", size, got, want)
		}
	}
}
