package luajit_test

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/symkit/symkit/elfnote/luajit"
	"github.com/symkit/symkit/internal/dev/fixture"
)

func find(data []byte, opts ...luajit.Option) (luajit.Offsets, error) {
	return luajit.Find(bytes.NewReader(data), int64(len(data)), opts...)
}

func expect(t *testing.T, data []byte, want luajit.Offsets, opts ...luajit.Option) {
	t.Helper()
	if got, err := find(data, opts...); got != want || err != nil {
		t.Errorf("got %+v and %v, want %+v", got, err, want)
	}
}

func expectError(t *testing.T, data []byte, cause string, opts ...luajit.Option) {
	t.Helper()
	if got, err := find(data, opts...); err == nil || !strings.Contains(err.Error(), cause) || got != (luajit.Offsets{}) {
		t.Errorf("got %+v and %v, want %q", got, err, cause)
	}
}

func disassembled(curL, dispatch, traces int, isARM bool) luajit.Offsets {
	return luajit.Offsets{
		CurL: curL, G2Dispatch: dispatch, G2Traces: traces,
		FrameSize: map[bool]int{false: 96, true: 208}[isARM], FrameSizeAssumed: true, Source: luajit.FromDisassembly,
	}
}

func TestDisassemblesEveryBuild(t *testing.T) {
	for _, name := range fixture.Glob(t, "probes/lua-*") {
		t.Run(name, func(t *testing.T) {
			expect(t, fixture.Read(t, "probes/"+name), disassembled(400, 4000, 1200, strings.Contains(name, "arm64")))
		})
	}
}

func TestPrefersAProbe(t *testing.T) {
	data, want := fixture.Read(t, "probes/published.elf"), luajit.Offsets{CurL: 400, G2Dispatch: 4000, G2Traces: 1200, FrameSize: 112, Source: luajit.FromProbe}
	expect(t, data, want)
	expect(t, data, want, luajit.Probe("vm", "layout"))
	expect(t, data, disassembled(400, 4000, 1200, false), luajit.Disassemble())
	expectError(t, data, "implausible", luajit.Probe("other", "counts"))
	expectError(t, data, "no integer constant", luajit.Probe("other", "state"))
	expectError(t, data, `no probe "vm:absent"`, luajit.Probe("vm", "absent"))
	// A probe that cannot be the one leaves it to disassembly.
	expect(t, bytes.Replace(data, []byte("$400 "), []byte("$000 "), 1), disassembled(400, 4000, 1200, false))
}

func TestRefusesWhatItCannotTell(t *testing.T) {
	expectError(t, []byte("text"), "not an ELF file")
	expectError(t, fixture.Read(t, "probes/x86_64.elf"), luajit.ErrNotLuaJIT.Error())
	expectError(t, fixture.Read(t, "probes/x86_64.elf"), "3 arguments", luajit.Probe("shop", "layout"))

	data := fixture.Read(t, "probes/lua-gcc-O2.elf")
	number := func(n int32) []byte { return binary.LittleEndian.AppendUint32(nil, uint32(n)) }
	expectError(t, bytes.ReplaceAll(data, number(-3600), number(-4000)), "implausible") // cur_L at 0
	expectError(t, bytes.ReplaceAll(data, number(1212), number(1216)), "array of traces")
	expectError(t, bytes.ReplaceAll(data, []byte("lua_cpcall"), []byte("lua_xxxxxx")), "no symbol lua_cpcall")
	data[18] = 243 // RISC-V
	expectError(t, data, "amd64 and arm64")
}

func checkAnyFile(t *testing.T, data []byte) {
	if o, err := find(data); err == nil && (o.CurL <= 0 || o.G2Traces <= o.CurL || o.G2Dispatch <= o.G2Traces || o.FrameSize <= 0) {
		t.Fatalf("got %+v and no error", o)
	}
}

func TestDamagedCode(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for _, name := range fixture.Glob(t, "probes/lua-*") {
		whole, text := fixture.Read(t, "probes/"+name), fixture.ELF(t, "probes/"+name).Section(".text")
		for range 300 {
			data := bytes.Clone(whole)
			for range 1 << rng.IntN(5) {
				data[text.Offset+rng.Uint64N(text.Size)] = byte(rng.Uint32())
			}
			checkAnyFile(t, data)
		}
	}
}

func FuzzFind(f *testing.F) {
	for _, name := range fixture.Glob(f, "probes/lua-clang-*", "probes/lua-arm64-*", "probes/published.elf") {
		f.Add(fixture.Read(f, "probes/"+name))
	}
	f.Fuzz(checkAnyFile)
}
