package plt

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/symkit/symkit/internal/dev/fixture"
)

// The names of real stubs are tested through package objfile.

// checkStubsRise returns how many stubs it has compared with the one before.
func checkStubsRise(t *testing.T, m machine, code []byte) (compared int) {
	next, stubs := uint64(0x1000), m.find(code, 0x1000)
	for _, s := range stubs {
		if s.addr < next || s.addr >= 0x1000+uint64(len(code)) {
			t.Fatalf("a stub at %#x is out of order or outside % x", s.addr, code)
		}
		next = s.addr + 1
	}
	return max(len(stubs)-1, 0)
}

// Random bytes are hardly ever a stub, so this splices pieces of real ones.
func TestRandomCode(t *testing.T) {
	const rounds = 2000
	sections := map[uint16][][]byte{}
	for _, name := range fixture.Glob(t, "stubs-*") {
		f := fixture.ELF(t, name)
		code, _ := f.Section(".plt").Data()
		sections[uint16(f.Machine)] = append(sections[uint16(f.Machine)], code)
	}
	for number, m := range machines {
		rng, compared := rand.New(rand.NewPCG(1, 2)), 0
		for range rounds {
			var code []byte
			for range 8 {
				from := sections[number][rng.IntN(len(sections[number]))]
				piece := from[rng.IntN(len(from))&^3:]
				code = append(code, piece[:min(len(piece), 4+4*rng.IntN(12))]...)
			}
			code[rng.IntN(len(code))] = byte(rng.Uint32())
			compared += checkStubsRise(t, m, code[:len(code)-rng.IntN(4)])
		}
		t.Logf("machine %d: %d stubs were compared", number, compared)
		if compared < rounds {
			t.Errorf("machine %d: that is too few for %d rounds", number, rounds)
		}
	}
}

// operand returns 32 random bits, whose halves often look like a jump.
func operand(rng *rand.Rand) uint32 {
	half := func() uint32 { return []uint32{0x25ff, rng.Uint32N(1 << 16)}[rng.IntN(2)] }
	return half()<<16 | half()
}

func TestAMD64StubsOfEveryLinker(t *testing.T) {
	const base, endbr64 = 0x1_0000_0000, "\xf3\x0f\x1e\xfa"
	shapes := []struct {
		before, after string // the operand
		lazy          bool
	}{
		{before: "\xff\x25", after: "\x68\xff\x25\x00\x00\xe9\xe0\xff\xff\xff"}, // .plt, at index 0x25ff
		{before: "\xff\x25", after: "\x66\x90"},                                 // .plt.got
		{before: "\xf2\xff\x25", after: "\x90"},                                 // .plt.bnd
		{before: endbr64 + "\xff\x25", after: "\x66\x0f\x1f\x44\x00\x00"},       // .plt.sec
		{before: endbr64 + "\xf2\xff\x25", after: "\x0f\x1f\x44\x00\x00"},       // .plt.sec of older GNU ld
		{before: endbr64 + "\x41\xbb\xff\x25\x00\x00\xff\x25"},                  // mold
		{before: endbr64 + "\x68", after: "\xe9\xe2\xff\xff\xff\x66\x90", lazy: true},
	}
	rng := rand.New(rand.NewPCG(1, 2))
	var code []byte
	var want []stub
	for range 2000 {
		shape, n := shapes[rng.IntN(len(shapes))], operand(rng)
		s := stub{addr: base + uint64(len(code)), size: 16}
		code = binary.LittleEndian.AppendUint32(append(code, shape.before...), n)
		if shape.lazy {
			s.index = uint64(n)
		} else {
			s.slot = uint64(base + int64(len(code)) + int64(int32(n)))
		}
		code, want = append(code, shape.after...), append(want, s)
	}
	expectStubs(t, findAMD64(code, base), want)
}

func TestARM64StubsReachAnySlot(t *testing.T) {
	const base = 0x2_0000_0000
	rng := rand.New(rand.NewPCG(1, 2))
	var code []byte
	var want []stub
	for range 2000 {
		pages, index := rng.Int64N(1<<21)-1<<20, rng.Uint32N(512)
		words := []uint32{
			0x90000010 | uint32(pages&3)<<29 | uint32(pages>>2&0x7ffff)<<5, // adrp x16
			0xf9400211 | index<<10, // ldr x17
			0x91000210 | index<<13, // add x16
			0xd61f0220,             // br x17
		}
		start := base + uint64(len(code))
		pc := start
		if rng.IntN(2) == 0 {
			words = slices.Concat([]uint32{0xd503245f}, words, []uint32{0xd503201f}) // bti c, and nop
			pc += 4
		}
		code, _ = binary.Append(code, binary.LittleEndian, words)
		want = append(want, stub{addr: start, size: 4 * uint64(len(words)), slot: uint64(int64(pc/4096)+pages)*4096 + 8*uint64(index)})
	}
	expectStubs(t, findARM64(code, base), want)
}

func expectStubs(t *testing.T, got, want []stub) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(stub{})); diff != "" {
		t.Errorf("-want +got:\n%.2000s", diff)
	}
}

func FuzzFind(f *testing.F) {
	for _, name := range fixture.Glob(f, "stubs-*") {
		code, _ := fixture.ELF(f, name).Section(".plt").Data()
		f.Add(code)
	}
	f.Fuzz(func(t *testing.T, code []byte) {
		for _, m := range machines {
			checkStubsRise(t, m, code)
		}
	})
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

func TestAMD64StubStartsWithTheLoadOfItsIndex(t *testing.T) {
	// As mold 2.40 writes them, and objdump reads them.
	const code = "\x41\xbb\x00\x00\x00\x00\xff\x25\x4c\x21\x00\x00\xcc\xcc\xcc\xcc" + // mov $0, %r11d; jmp *0x34e8
		"\x41\xbb\x01\x00\x00\x00\xff\x25\x44\x21\x00\x00\xcc\xcc\xcc\xcc" // mov $1, %r11d; jmp *0x34f0
	want := []stub{{addr: 0x1390, size: 16, slot: 0x34e8}, {addr: 0x13a0, size: 16, slot: 0x34f0}}
	if got := findAMD64([]byte(code), 0x1390); !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestRetpolineStubs(t *testing.T) {
	// The operands hold what looks like the start of another stub.
	const lazy = "\x4c\x8b\x1d\x00\x01\x00\x00\xe8\xff\x25\x00\x00\xe9\x00\x00\x00\xff" +
		"\x68\x00\x00\x00\x00\xe9\x00\xff\x25\x00\xcc\xcc\xcc\xcc\xcc"
	const now = "\x4c\x8b\x1d\x00\x01\x00\x00\xe9\xff\x25\x00\x00\xcc\xcc\xcc\xcc"
	expectStubs(t, findAMD64([]byte(lazy+now), 0x1000), []stub{{addr: 0x1000, size: 32, slot: 0x1107}, {addr: 0x1020, size: 16, slot: 0x1127}})
}
