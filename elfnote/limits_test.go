package elfnote_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/symkit/symkit/elfnote"
	"github.com/symkit/symkit/internal/dev/fixture"
)

func TestLimitOfSegments(t *testing.T) {
	const name, offset = "probes/x86_64.elf", 0x1234
	le := binary.LittleEndian
	for before, found := range map[int]bool{255: true, 256: false} {
		data := fixture.Read(t, name)
		le.PutUint64(data[32:], uint64(len(data)))
		le.PutUint16(data[56:], uint16(before+1))
		segments := slices.Repeat([]elf.Prog64{{Type: uint32(elf.PT_LOAD), Vaddr: 1 << 40, Filesz: 1, Memsz: 1}}, before)
		data, _ = binary.Append(data, le, append(segments, elf.Prog64{Type: uint32(elf.PT_LOAD), Off: offset, Filesz: 1 << 30, Memsz: 1 << 30}))
		probes, err := elfnote.Probes(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			t.Fatal(err)
		}
		if p := probes[0]; found && p.PCOffset != p.PC+offset || !found && p.PCOffset != 0 {
			t.Errorf("after %d segments: got %+v", before, p)
		}
	}
}
