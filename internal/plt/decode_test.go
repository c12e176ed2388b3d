package plt

import (
	"math/rand/v2"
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
