package cursor

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
)

// A model reads what a cursor does, with encoding/binary and math/big.
type model struct {
	rest  []byte
	order binary.ByteOrder
	short bool
}

func (m *model) take(n int) []byte {
	if m.short = m.short || n < 0 || n > len(m.rest); m.short {
		m.rest = nil
		return nil
	}
	taken := m.rest[:n]
	m.rest = m.rest[n:]
	return taken
}

func (m *model) uint(size int) uint64 {
	var word [8]byte
	if m.order == binary.BigEndian {
		copy(word[8-size:], m.take(size))
	} else {
		copy(word[:], m.take(size))
	}
	return m.order.Uint64(word[:])
}

// through takes the bytes up to and with the first that is last.
func (m *model) through(last func(byte) bool) []byte {
	if i := slices.IndexFunc(m.rest, last); i >= 0 {
		return m.take(i + 1)
	}
	return m.take(-1)
}

func (m *model) leb(signed bool) uint64 {
	digits, n := m.through(func(b byte) bool { return b < 0x80 }), new(big.Int)
	if signed && len(digits) > 0 && digits[len(digits)-1]&0x40 != 0 {
		n.SetInt64(-1)
	}
	for _, digit := range slices.Backward(digits) {
		n.Lsh(n, 7).Add(n, big.NewInt(int64(digit&0x7f)))
	}
	return n.And(n, new(big.Int).SetUint64(math.MaxUint64)).Uint64()
}

// run makes one read for each byte of script.
func run(t *testing.T, data, script []byte, bigEndian bool) {
	m := model{rest: data, order: binary.LittleEndian}
	if bigEndian {
		m.order = binary.BigEndian
	}
	c := Cursor{Data: data, BigEndian: IsBigEndian(m.order)}
	for i, op := range script {
		var same bool
		switch size := int(op/10) % 9; op % 10 {
		case 0:
			same = uint64(c.U8()) == m.uint(1)
		case 1:
			same = uint64(c.U16()) == m.uint(2)
		case 2:
			same = uint64(c.U32()) == m.uint(4)
		case 3:
			same = c.U64() == m.uint(8)
		case 4:
			same = c.Uint(size) == m.uint(size)
		case 5:
			same = c.ULEB() == m.leb(false) || m.short
		case 6:
			same = c.SLEB() == int64(m.leb(true)) || m.short
		case 7:
			same = bytes.Equal(c.Bytes(uint64(size)), m.take(size))
		case 8:
			same = bytes.Equal(c.CString(), bytes.TrimSuffix(m.through(func(b byte) bool { return b == 0 }), []byte{0}))
		case 9:
			c.Skip(uint64(size))
			m.take(size)
			same = true
		}
		if !same || c.Short() != m.short || c.Left() != len(m.rest) {
			t.Fatalf("the last of reads %d differs on %x: same value %t, %d left, want %d", script[:i+1], data, same, c.Left(), len(m.rest))
		}
	}
}

func TestAgainstModel(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for i := range 20000 {
		data, script := make([]byte, r.IntN(48)), make([]byte, 16)
		for j := range data {
			data[j] = []byte{0, 0x80, 0xff, byte(r.Uint32()), byte(r.Uint32()) | 0x80}[r.IntN(5)]
		}
		for j := range script {
			script[j] = byte(r.Uint32())
		}
		run(t, data, script, i%2 == 0)
	}
}

func FuzzCursor(f *testing.F) {
	f.Add([]byte("\xe5\x8e\x26\xc0\xbb\x78text\x00\x01\x02\x03"), []byte{5, 6, 8, 34, 3}, true)
	f.Fuzz(run)
}

// The examples of the DWARF 5 standard, tables 7.7 and 7.8.
func TestLEB128(t *testing.T) {
	for data, want := range map[string]uint64{"\x02": 2, "\x7f": 127, "\x80\x01": 128, "\x81\x01": 129, "\xb9\x64": 12857} {
		if c := (Cursor{Data: []byte(data)}); c.ULEB() != want {
			t.Errorf("%x is not %d", data, want)
		}
	}
	for data, want := range map[string]int64{"\x7e": -2, "\xff\x00": 127, "\x81\x7f": -127, "\x80\x7f": -128, "\xff\x7e": -129} {
		if c := (Cursor{Data: []byte(data)}); c.SLEB() != want {
			t.Errorf("%x is not %d", data, want)
		}
	}
}

func TestHugeLengths(t *testing.T) {
	for _, n := range []uint64{1 << 31, 1 << 32, 1 << 63, math.MaxUint64} {
		if c := (Cursor{Data: make([]byte, 4), Pos: 2}); c.Bytes(n) != nil || !c.Short() {
			t.Errorf("%#x bytes seem to fit", n)
		}
	}
}
