package plt

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/symkit/symkit/internal/fixture"
)

// The names of real stubs are tested through package objfile.

func checkStubsRise(t *testing.T, code []byte) {
	for _, m := range machines {
		next := uint64(0x1000)
		for _, s := range m.find(code, 0x1000) {
			if s.addr < next || s.addr >= 0x1000+uint64(len(code)) {
				t.Fatalf("a stub at %#x is out of order or outside % x", s.addr, code)
			}
			next = s.addr + 1
		}
	}
}

func TestRandomCode(t *testing.T) {
	rng := rand.NewChaCha8([32]byte{})
	for size := range 20_000 {
		code := make([]byte, size%20)
		rng.Read(code)
		checkStubsRise(t, code)
	}
}

func FuzzFind(f *testing.F) {
	for _, name := range fixture.Glob(f, "stubs-*") {
		code, _ := fixture.ELF(f, name).Section(".plt").Data()
		f.Add(code)
	}
	f.Fuzz(checkStubsRise)
}

func TestARM64StubEndsBeforeTheTLSTrampoline(t *testing.T) {
	// As GNU ld ends the .plt of a library with a thread-local variable.
	var code []byte
	for _, word := range []uint32{
		0x90000110, 0xf9400a11, 0x91004210, 0xd61f0220, // adrp x16; ldr x17; add x16; br x17
		0xa9bf0fe2, 0xf00000e2, 0xf00000e3, 0xf947f042, // stp x2, x3; adrp x2; adrp x3; ldr x2
	} {
		code = binary.LittleEndian.AppendUint32(code, word)
	}
	if got, want := findARM64(code, 0x500)[0], (stub{addr: 0x500, size: 16, slot: 0x20010}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAMD64StubStartsWithTheLoadOfItsPlace(t *testing.T) {
	// As mold 2.40 writes them, and objdump reads them.
	const code = "\x41\xbb\x00\x00\x00\x00\xff\x25\x4c\x21\x00\x00\xcc\xcc\xcc\xcc" + // mov $0, %r11d; jmp *0x34e8
		"\x41\xbb\x01\x00\x00\x00\xff\x25\x44\x21\x00\x00\xcc\xcc\xcc\xcc" // mov $1, %r11d; jmp *0x34f0
	want := []stub{{addr: 0x1390, size: 16, slot: 0x34e8}, {addr: 0x13a0, size: 16, slot: 0x34f0}}
	if got := findAMD64([]byte(code), 0x1390); !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
