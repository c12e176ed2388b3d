package jitdump_test

import "encoding/binary"

// A dump is a jitdump under construction, laid out as in perf's specification.
type dump struct {
	order binary.ByteOrder
	data  []byte
	time  uint64
	noVMA bool
}

const (
	v8Pad       = 0xDEADBEEF
	amd64, i386 = 62, 3
)

func newDump(order binary.ByteOrder, machine, pad uint32) *dump {
	d := &dump{order: order}
	d.data = d.pack([]uint32{0x4A695444, 1, 40, machine, pad, 77}, []uint64{1 << 60, 0})
	return d
}

func (d *dump) pack(values ...any) (packed []byte) {
	for _, value := range values {
		var err error
		if packed, err = binary.Append(packed, d.order, value); err != nil {
			panic(err)
		}
	}
	return packed
}

// record appends a record, whose time is 10 after the one before.
func (d *dump) record(id uint32, fields ...any) *dump {
	body := d.pack(fields...)
	d.time += 10
	d.data = append(d.data, d.pack(id, uint32(16+len(body)), d.time, body)...)
	return d
}

func (d *dump) load(start, size uint64, name string) *dump {
	vma := start
	if d.noVMA {
		vma = 0
	}
	return d.record(0, []uint32{77, 78}, []uint64{vma, start, size, 0}, []byte(name+"\x00"), make([]byte, size))
}

func (d *dump) move(from, to, size uint64) *dump {
	return d.record(1, []uint32{77, 78}, []uint64{to, from, to, size, 0})
}

type row struct {
	addr         uint64
	line, column uint32
	file         string
}

func (d *dump) lines(start uint64, rows ...row) *dump {
	var entries []byte
	for _, r := range rows {
		entries = append(entries, d.pack(r.addr, r.line, r.column, []byte(r.file+"\x00"))...)
	}
	return d.record(2, start, uint64(len(rows)), entries, make([]byte, -len(entries)&7))
}
