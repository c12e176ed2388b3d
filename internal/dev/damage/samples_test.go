package damage

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/jit/etw"
)

// These are sound files of the formats that have no fixture.

const kallsyms = `0000000000000000 A fixed_percpu_data
ffffffff81000000 T _stext
ffffffff81000000 T startup_64
ffffffff81000100 t __pfx_schedule
ffffffff81000110 T schedule
ffffffff81000400 W arch_cpu_idle
ffffffff81000800 T _etext
ffffffff82000000 D jiffies
ffffffffc0001000 t ext4_read	[ext4]
ffffffffc0001200 t ext4_write	[ext4]
ffffffffc0100000 t bpf_prog_6deef7357e7b4530_filter	[bpf]
ffffffffc0200000 t ftrace_trampoline	[__builtin__ftrace]
`

const procMaps = `55d000000000-55d000001000 r--p 00000000 00:00 0    /app
55d000001000-55d000002000 r-xp 00001000 00:00 0    /app
55d000004000-55d000025000 rw-p 00000000 00:00 0    [heap]
7f0000000000-7f0000010000 rwxp 00000000 00:00 0
7f0000100000-7f0000101000 r-xp 00001000 fe:01 1234 /lib/gone.so (deleted)
7ffc00000000-7ffc00002000 r-xp 00000000 00:00 0    [vdso]
`

func pack(fields ...any) (packed []byte) {
	for _, field := range fields {
		var err error
		if packed, err = binary.Append(packed, binary.LittleEndian, field); err != nil {
			panic(err)
		}
	}
	return packed
}

func padded(data []byte) []byte { return append(data, make([]byte, -len(data)&7)...) }

func makeJitdump() []byte {
	file := pack([]uint32{0x4A695444, 1, 40, 62, 0, 77}, []uint64{1, 0})
	record := func(id uint32, fields ...any) {
		body := padded(pack(fields...))
		file = append(file, pack(id, uint32(16+len(body)), uint64(len(file)), body)...)
	}
	for i := range uint64(6) {
		start, thread := 0x10000+0x100*i, []uint32{77, 78}
		record(2, start, uint64(2), start, []uint32{1, 2}, []byte("a.js\x00"), start+8, []uint32{3, 4}, []byte("b.js\x00"))
		record(0, thread, []uint64{start, start, 16, i}, fmt.Appendf(nil, "f%d\x00", i), [16]byte{})
		if i%2 == 0 {
			record(1, thread, []uint64{2 * start, start, 2 * start, 16, i})
		}
	}
	return file
}

func makeETL() []byte {
	const bufferSize = 2048
	buffer := func(records []byte) []byte {
		filled := uint32(72 + len(records))
		return pack(uint32(bufferSize), filled, [40]byte{}, filled, uint16(0x20), [18]byte{}, records,
			bytes.Repeat([]byte{0xff}, bufferSize-int(filled)))
	}
	session := pack(uint32(bufferSize), [60]byte{})
	file := buffer(pack([]uint16{4, 0xc002, uint16(32 + len(session)), 0}, []uint32{1, 4}, [2]uint64{}, session))
	e := etw.Encoder{PID: 7}
	for i := range uint64(3) {
		start := 0x10000 + 0x1000*i
		a, _ := e.Add(start, 0x10, "Function:a")
		b, _ := e.Add(start+0x100, 0x20, "Function:b")
		var records []byte
		for j, r := range []etw.Record{a, b, e.Move(start, start+0x200), e.Remove(start + 0x300)} {
			event := make([]byte, 80)
			copy(event, pack(uint16(80+len(r.Payload)), byte(0x12+r.WordSize/8), byte(0xc0)))
			copy(event[12:], pack(r.PID, 10*i+uint64(j), r.Provider, r.ID, r.Version, uint16(0), r.Opcode))
			records = append(records, padded(append(event, r.Payload...))...)
		}
		file = append(file, buffer(records)...)
	}
	return file
}

func makeProfile(t *testing.T) []byte {
	const bias = 0x55d000000000
	m := &profile.Mapping{ID: 1, File: "/app", Start: bias + 0x1000, Limit: bias + 0x2000, Offset: 0x1000}
	p := &profile.Profile{SampleType: []*profile.ValueType{{Type: "samples", Unit: "count"}}, Mapping: []*profile.Mapping{m}}
	for i := range uint64(8) {
		p.Location = append(p.Location, &profile.Location{ID: i + 1, Mapping: m, Address: bias + fixture.Mark(t, "gcc5.elf", "leaf") + 4*i})
		p.Sample = append(p.Sample, &profile.Sample{Location: slices.Clone(p.Location), Value: []int64{1}})
	}
	var out bytes.Buffer
	must(t, p.WriteUncompressed(&out))
	return out.Bytes()
}

// sealEntry gives a damaged cache entry the trailer that package store documents.
func sealEntry(id, damaged, sound []byte) []byte {
	const trailerSize = 24
	entry := slices.Concat(damaged[:max(len(damaged)-trailerSize, 0)], sound[len(sound)-trailerSize:len(sound)-4])
	return binary.LittleEndian.AppendUint32(entry, crc32.Checksum(slices.Concat(id, entry), crc32.MakeTable(crc32.Castagnoli)))
}

func gzipped(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	w.Write(data)
	w.Close()
	return out.Bytes()
}

// gunzipped returns data itself if it is not gzipped.
func gunzipped(data []byte) []byte {
	if r, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		data, _ = io.ReadAll(r)
	}
	return data
}
