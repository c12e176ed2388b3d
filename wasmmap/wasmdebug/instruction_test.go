package wasmdebug

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/quick"
)

func TestInstructionsAgainstWasmObjdump(t *testing.T) {
	f, _ := open(t, read(t, "instructions.wasm")).wasm.Func(0)
	var got []string
	for in := instructionsOf(f.Body); in.next(); {
		got = append(got, fmt.Sprintf("%06x", int(f.Start)+in.at))
	}
	equal(t, got, strings.Fields(string(read(t, "instructions.offsets"))))
}

// These are encoded after the specification, since wabt 1.0.32 lacks them.
var newerInstructions = []string{
	"\x02\x63\x05", // block (result (ref null 5))
	"\x1f\x40\x03\x00\x01\x02\x02\x03\x03\x04", // try_table with catch, catch_all, catch_all_ref
	"\x0a",                                 // throw_ref
	"\x14\x81\x01",                         // call_ref
	"\x1c\x01\x64\x70",                     // select (result (ref func))
	"\xd3", "\xd4", "\xd5\x01", "\xd6\x01", // ref.eq, ref.as_non_null, br_on_null, br_on_non_null
	"\xfb\x00\x01",                     // struct.new
	"\xfb\x02\x01\x02",                 // struct.get
	"\xfb\x08\x01\x02",                 // array.new_fixed
	"\xfb\x0b\x01",                     // array.get
	"\xfb\x0f",                         // array.len
	"\xfb\x11\x01\x02",                 // array.copy
	"\xfb\x16\x6e",                     // ref.cast
	"\xfb\x18\x03\x00\x6e\x6c",         // br_on_cast
	"\xfb\x1c",                         // ref.i31
	"\xfd\x80\x02",                     // i8x16.relaxed_swizzle
	"\x29\x03\x80\x80\x80\x80\x80\x01", // i64.load at an offset of 35 bits
}

func TestNewerInstructionsInAnyOrder(t *testing.T) {
	property := func(seed uint64) bool {
		r := rand.New(rand.NewPCG(seed, 0))
		body := []byte{1, 2, 0x64, 0x05} // two locals of type (ref 5)
		var want, got []int
		for range 1 + r.IntN(40) {
			want = append(want, len(body))
			body = append(body, newerInstructions[r.IntN(len(newerInstructions))]...)
		}
		in := instructionsOf(body)
		for in.next() {
			got = append(got, in.at)
		}
		equal(t, got, want)
		return !in.failed() && !t.Failed()
	}
	if err := quick.Check(property, seeded()); err != nil {
		t.Error(err)
	}
}

func TestUnknownOrCutInstructionFails(t *testing.T) {
	for _, text := range []string{"\x27", "\xff", "\xfb\x7f", "\xfc\x7f", "\xfd\xff\x7f", "\xfe\x05", "\x44\x00", "\x42\x80", "\x0e\xff\xff\xff\xff\x0f"} {
		if in := instructionsOf([]byte("\x00" + text)); in.next() || !in.failed() {
			t.Errorf("% x was read", text)
		}
	}
}

func TestOnlyStoredConstantsAreReturnPCs(t *testing.T) {
	const pc, store, call = "\x42\x84\x80\x80\x80\x01", "\x37\x03\x00", "\x10\x05"
	for text, want := range map[string][]uint64{
		pc + store + "\x41\x00" + call + call: {0x10000004},
		pc + call:                             nil,
		pc + store + "\x0b" + call:            nil,
		pc + "\x7c" + store + call:            nil,
		"\x44\x01\x01" + pc + store + call:    nil, // within an f64.const
	} {
		var got []uint64
		eachGoCall([]byte("\x00"+text), func(_ instructions, pc uint64) { got = append(got, pc) })
		equal(t, got, want)
	}
}
