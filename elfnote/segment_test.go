package elfnote_test

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/symkit/symkit/elfnote"
	"github.com/symkit/symkit/internal/dev/fixture"
)

// A file with over 65,534 segments, as a core dump can be, has one section
// header only to hold their number.
func TestNoteSegmentsBesideSectionHeaders(t *testing.T) {
	want, _ := fixture.ELF(t, "gcc5.elf").Section(".note.gnu.build-id").Data()
	data, le := fixture.Read(t, "gcc5.elf"), binary.LittleEndian
	le.PutUint32(data[le.Uint64(data[40:])+44:], uint32(le.Uint16(data[56:])))
	copy(data[56:], "\xff\xff\x40\x00\x01\x00\x00\x00")
	if id, err := elfnote.BuildID(bytes.NewReader(data), int64(len(data))); err != nil || !bytes.Equal(id, want[16:]) {
		t.Errorf("got %x and %v, want %x", id, err, want[16:])
	}
}
