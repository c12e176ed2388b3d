package proc_test

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"testing"

	"github.com/symkit/symkit/symbolize/proc"
)

// imageEndingInBuildID returns an ELF image of that size, whose ID is 0x01020304.
func imageEndingInBuildID(size int) []byte {
	const note = "\x04\x00\x00\x00\x04\x00\x00\x00\x03\x00\x00\x00GNU\x00\x01\x02\x03\x04"
	header := elf.Header64{Type: uint16(elf.ET_DYN), Machine: uint16(elf.EM_X86_64), Version: 1, Ehsize: 64, Phoff: 64, Phentsize: 56, Phnum: 1}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	image := make([]byte, size-len(note), size)
	must(binary.Encode(image, binary.LittleEndian, header))
	must(binary.Encode(image[64:], binary.LittleEndian, elf.Prog64{Type: uint32(elf.PT_NOTE), Off: uint64(len(image)), Filesz: uint64(len(note)), Align: 4}))
	return append(image, note...)
}

func TestLimitsOfMemoryThatIsRead(t *testing.T) {
	const start = 0x2000
	for path, limit := range map[string]int{"/absent.so": 64 << 10, "[vdso]": 1 << 20} {
		for past := range 2 {
			f := newFake(t)
			f.add(proc.Mapping{Start: start, End: start + 2<<20, Path: path, Executable: true})
			put(t, f.dir, "mem", append(make([]byte, start), imageEndingInBuildID(limit+past)...))
			loc, err := f.open().Normalize(start)
			if past == 0 && (err != nil || loc.BuildID != "01020304") || past == 1 && (loc.BuildID != "" || !errors.Is(err, proc.ErrNoFile)) {
				t.Errorf("%s, with an ID that ends at %d: got %+v and %v", path, limit+past, loc, err)
			}
		}
	}
}
