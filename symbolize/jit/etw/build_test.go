package etw

import (
	"bytes"
	"encoding/binary"
	"unicode/utf16"
)

var le = binary.LittleEndian

type (
	u16 = uint16
	u32 = uint32
	u64 = uint64
	ptr uint64
)

// pack lays out fields as ETW does. A string gets a terminator.
func pack(pointerSize int, fields ...any) []byte {
	var b []byte
	for _, f := range fields {
		switch v := f.(type) {
		case ptr:
			b = append(b, le.AppendUint64(nil, u64(v))[:pointerSize]...)
			continue
		case string:
			f = utf16.Encode([]rune(v + "\x00"))
		}
		var err error
		if b, err = binary.Append(b, le, f); err != nil {
			panic(err)
		}
	}
	return b
}

func rec(provider GUID, id u16, pointerSize int, fields ...any) Record {
	return Record{Provider: provider, ID: id, WordSize: pointerSize, PID: 7, Payload: pack(pointerSize, fields...)}
}

func at(time u64, r Record) Record {
	r.Time = time
	return r
}

func clrMethod(provider GUID, id u16, start u64, size u32, class, name string) Record {
	return rec(provider, id, 8, u64(1), u64(2), start, size, u32(0x6000001), u32(8), class, name, "void ()", u16(9))
}

func nodeLoad(time, start u64, name string) Record {
	r, _ := Encoder{PID: 7}.Add(start, 0x10, "Function:"+name)
	return at(time, r)
}

// eventBytes writes r as a file holds it, after any items of extended data.
func eventBytes(r Record, extended ...[]byte) []byte {
	b := make([]byte, 80)
	for i, item := range extended {
		b[4] = 1
		more := u16(min(len(extended)-1-i, 1))
		b = pad(append(b, pack(0, u16(8+len(pad(item))), u16(11), more, u16(len(item)), item)...))
	}
	b = append(b, r.Payload...)
	copy(b, pack(0, u16(len(b)), byte(0x12+r.WordSize/8), byte(0xc0)))
	copy(b[12:], pack(0, r.PID, r.Time, r.Provider, r.ID, r.Version, u16(0), r.Opcode))
	return pad(b)
}

func kernelBytes(group, opcode byte, time u64, payload []byte) []byte {
	return pad(pack(0, u16(4), u16(0xc002), u16(32+len(payload)), opcode, group, u32(1), u32(4), time, u64(0), payload))
}

func pad(b []byte) []byte { return append(bytes.Clone(b), make([]byte, -len(b)&7)...) }

const testBufferSize = 64 << 10

// A form is a way to store buffers.
type form string

const (
	fixed      form = "fixed"
	compressed form = "compressed"
)

var forms = []form{fixed, compressed}

func (f form) buffer(records ...[]byte) []byte {
	body := bytes.Join(records, nil)
	filled := u32(72 + len(body))
	if f == compressed {
		return withHeader(compress(body), filled, 0x60)
	}
	return withHeader(append(body, bytes.Repeat([]byte{0xff}, testBufferSize-int(filled))...), filled, 0x20)
}

func withHeader(stored []byte, filled u32, flags u16) []byte {
	return pack(0, u32(72+len(stored)), filled, [40]byte{}, filled, flags, [18]byte{}, stored)
}

func (f form) file(buffers ...[]byte) []byte {
	session := kernelBytes(0, 0, 0, pack(0, u32(testBufferSize), [60]byte{}))
	first := withHeader(session, u32(72+len(session)), 1)
	if f == fixed {
		first = f.buffer(session)
	}
	return append(first, bytes.Join(buffers, nil)...)
}

// compress is a greedy compressor for plain LZ77 Xpress.
func compress(src []byte) []byte {
	var (
		out              = make([]byte, 4)
		flagsAt, count   int
		flags            u32
		sharedNibbleByte int
		seen             = map[[3]byte]int{}
	)
	flag := func(bit u32) {
		flags = flags<<1 | bit
		if count++; count == 32 {
			le.PutUint32(out[flagsAt:], flags)
			flagsAt, count, out = len(out), 0, append(out, 0, 0, 0, 0)
		}
	}
	for i := 0; i < len(src); {
		var from, n int
		if i+3 <= len(src) {
			var ok bool
			from, ok = seen[[3]byte(src[i:])]
			seen[[3]byte(src[i:])] = i
			for ok && i-from <= 8192 && i+n < len(src) && src[from+n] == src[i+n] {
				n++
			}
		}
		if n < 3 {
			out, i = append(out, src[i]), i+1
			flag(0)
			continue
		}
		out = le.AppendUint16(out, u16((i-from-1)<<3|min(n-3, 7)))
		if n >= 10 {
			if nibble := byte(min(n-10, 15)); sharedNibbleByte == 0 {
				sharedNibbleByte, out = len(out), append(out, nibble)
			} else {
				out[sharedNibbleByte] |= nibble << 4
				sharedNibbleByte = 0
			}
		}
		switch {
		case n-3 > 0xffff:
			out = le.AppendUint32(append(out, 255, 0, 0), u32(n-3))
		case n >= 25+255:
			out = le.AppendUint16(append(out, 255), u16(n-3))
		case n >= 25:
			out = append(out, byte(n-25))
		}
		i += n
		flag(1)
	}
	le.PutUint32(out[flagsAt:], flags<<(32-count)|(1<<(32-count)-1))
	return out
}
