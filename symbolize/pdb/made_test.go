package pdb_test

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/pdb"
)

// These files are made by hand, for what only Microsoft's tools write.

type u16 = uint16

// pack writes an int in four bytes, and a string with a NUL.
func pack(values ...any) (data []byte) {
	for _, value := range values {
		switch v := value.(type) {
		case int:
			data = binary.LittleEndian.AppendUint32(data, uint32(v))
		case string:
			data = append(append(data, v...), 0)
		default:
			data, _ = binary.Append(data, binary.LittleEndian, v)
		}
	}
	return data
}

func zeros(n int) []byte { return make([]byte, n) }

func padded(data []byte, unit int) []byte { return slices.Concat(data, zeros(-len(data)&(unit-1))) }

func record(kind u16, values ...any) []byte {
	body := padded(pack(values...), 4)
	return pack(u16(len(body)+2), kind, body)
}

func subsection(kind int, values ...any) []byte {
	return pack(kind, len(pack(values...)), pack(values...))
}

// msf stores the pages of each stream backwards.
func msf(streams [][]byte) []byte {
	const pageSize = 512
	file := zeros(pageSize)
	store := func(data []byte) (pages []byte) {
		for _, page := range slices.Backward(slices.Collect(slices.Chunk(padded(data, pageSize), pageSize))) {
			pages, file = pack(len(file)/pageSize, pages), append(file, page...)
		}
		return pages
	}
	sizes, pages := pack(len(streams)), []byte{}
	for _, s := range streams {
		sizes, pages = pack(sizes, len(s)), pack(pages, store(s))
	}
	directory := pack(sizes, pages)
	list := store(store(directory))
	copy(file, pack("Microsoft C/C++ MSF 7.00\r\n\x1aDS\x00\x00", pageSize, 1, len(file)/pageSize, len(directory), 0, list))
	return file
}

const msfzMagic = "Microsoft MSFZ Container\r\n\x1aALD\x00"

// msfz stores the first half of each stream plain, and the rest in small chunks.
func msfz(streams [][]byte, method int) []byte {
	const chunkSize = 100
	compress := func(data []byte) []byte {
		if method == 1 {
			return zstd.EncodeTo(nil, data)
		}
		var out bytes.Buffer
		w, _ := flate.NewWriter(&out, flate.BestSpeed)
		w.Write(data)
		w.Close()
		return out.Bytes()
	}
	var directory, packed, table []byte
	file := zeros(80)
	for _, s := range streams {
		if len(s) == 0 {
			directory = pack(directory, -1)
			continue
		}
		half := len(s) / 2
		directory = pack(directory, half, len(file), 0, len(s)-half, len(packed)%chunkSize, uint32(len(packed)/chunkSize)|1<<31, 0)
		file, packed = append(file, s[:half]...), append(packed, s[half:]...)
	}
	for chunk := range slices.Chunk(packed, chunkSize) {
		stored := compress(chunk)
		table, file = pack(table, len(file), 0, method, len(stored), len(chunk)), append(file, stored...)
	}
	stored := compress(directory)
	copy(file, pack(msfzMagic, 0, 0, len(file), 0, len(file)+len(stored), 0, len(streams), method, len(stored), len(directory), len(table)/20, len(table)))
	return pack(file, stored, table)
}

func types(records ...any) []byte {
	return pack(0, 56, 0x1000, 0x1000+len(records), len(pack(records...)), u16(0xFFFF), zeros(34), pack(records...))
}

// made returns the streams of a PDB whose code was linked at 0x1000.
func made(reordered bool) [][]byte {
	const imported, none = uint32(1 << 31), u16(0xFFFF)
	symbols := pack(4)
	scope := func(kind u16, fields []byte, inside ...any) {
		end := len(symbols) + len(record(kind, 0, 0, fields)) + len(pack(inside...))
		symbols = pack(symbols, record(kind, 0, end, fields), pack(inside...), record(6))
	}
	procedure := func(name string, offset, size int, inside ...any) {
		scope(0x1110, pack(0, size, 0, 0, 0, offset, u16(1), byte(0), name), inside...)
	}
	site := func(id uint32, annotations ...byte) []byte {
		return pack(record(0x114D, 0, 0, id, annotations), record(0x114E))
	}
	procedure("hot", 0, 0x20, site(0x1000, 12, 2, 4, 6, 6, 12, 2, 8), site(imported, 3, 0x10, 4, 4))
	procedure("folded", 0, 0x20)
	procedure("pieces", 0x20, 8, site(0x1000, 2, 1, 12, 2, 0))
	scope(0x1132, pack(0x10, 0, 0x30, 0, u16(1), u16(1)), site(0x1000, 12, 2, 4))
	scope(0x1102, pack(0, 0x40, u16(1), u16(6), byte(0), "thunk"))
	lines := pack(subsection(0xF2, 0, u16(1), u16(0), 0x20, 0, 3, 36, 0, 6, 0, 7, 0x1C, 0xFEEFEE), subsection(0xF4, 1, 0),
		subsection(0xF6, 0, 0x1000, 0, 100, imported, 0, 200), subsection(0xF7, 5, 1, 77))
	exports := subsection(0xF8, 77, 0x1002)

	module := func(name string, stream u16, symbols, lines int) []byte {
		return padded(pack(zeros(34), stream, symbols, 0, lines, zeros(16), name, ""), 4)
	}
	modules := pack(module("a.obj", 7, len(symbols), len(lines)), module("b.obj", 8, 4, len(exports)))
	contribution := func(offset, size int, module u16) []byte { return pack(1, offset, size, 0, module, zeros(10)) }
	contributions := pack(uint32(0xF12EBA2D), contribution(0, 0x50, 0), contribution(0x50, 0x10, 1), contribution(0x60, 0x10, 1))
	optional := []u16{none, none, none, none, none, 6, none, none, none, none, none}
	if reordered {
		optional[3], optional[4], optional[10] = 10, 11, 6
	}
	public := func(name string, offset int) []byte { return record(0x110E, 0, offset, u16(1), name) }
	return [][]byte{
		1: pack(0, 0, 4, []byte("0123456789abcdef"), 7, "/names", 1, 1, 1, 1, 0, 0, 5),
		2: types(record(0x1504, zeros(16), u16(0x8004), 1<<20, "n::Box<n::T>")),
		3: pack(-1, 0, 1, zeros(8), u16(9), u16(0), len(modules), len(contributions), zeros(16), 22, 0, u16(0), u16(0x8664), 0, modules, contributions, optional),
		4: types(record(0x1602, 0x1000, 0, "{dtor}"), record(0x1605, 0, "n::?A0x12ab"), record(0x1601, 0x1001, 0, "far")),
		5: pack(zeros(12), "", "a.c", "B.OBJ"),
		6: pack(zeros(8), 0x100, 0x1000, zeros(20), 0x60000020),
		7: pack(symbols, lines),
		8: pack(4, exports),
		9: pack(public("_thunk", 0x40), public("?bare@@YAXXZ", 0x54), public("??_C@_00A@", 0x68)),
		// The two halves of "hot" change places, and the rest is dropped.
		10: pack(0x5000, 0x1010, 0x5010, 0x1000, 0x5020, 0),
		11: pack(0x1000, 0x5010, 0x1010, 0x5000, 0x1020, 0),
	}
}

func TestMadeFiles(t *testing.T) {
	const dtor, far = "n::Box<n::T>::~Box<n::T>", "n::`anonymous namespace'::far"
	for reordered, answers := range map[bool]map[uint64]string{
		false: {
			0x1000: "hot:7 0x1000",
			0x1005: dtor + ":100 hot:7 0x1000",
			0x1006: "hot:7 0x1000",
			0x100C: dtor + ":103 hot:7 0x1000",
			0x100E: "hot:7 0x1000",
			0x1013: far + ":200 hot:7 0x1000",
			0x101C: "hot:0 0x1000",
			0x1030: "hot:0 0x1000",
			0x1034: dtor + ":100 hot:0 0x1000",
			0x1045: "thunk:0 0x1040",
			0x1046: "miss", 0x1053: "miss", 0x1060: "miss", 0x1068: "miss",
			0x105F: "?bare@@YAXXZ:0 0x1054",
		},
		true: {
			0x5003: far + ":200 hot:7 0x5010",
			0x5015: dtor + ":100 hot:7 0x5010",
			0x1000: "miss", 0x5020: "miss",
		},
	} {
		for _, data := range [][]byte{msf(made(reordered)), msfz(made(reordered), 1), msfz(made(reordered), 2)} {
			f := open(t, data)
			for addr, want := range answers {
				if got := describe(f, addr); got != want {
					t.Errorf("at %#x: got %q, want %q", addr, got, want)
				}
			}
			if got, want := fmt.Sprintf("%q", f.BuildID()), `"3210547689abcdef\x00\x00\x00\x01"`; got != want || len(f.Problems()) > 0 {
				t.Errorf("got the ID %s and the problems %v, want %s", got, f.Problems(), want)
			}
			checkRanges(t, data)
		}
	}
}

func TestUnsupported(t *testing.T) {
	noHeaders := made(true)
	copy(noHeaders[3][len(noHeaders[3])-2:], "\xFF\xFF")
	for feature, data := range map[string][]byte{
		"version 1 of MSFZ": pack(msfzMagic, 1, zeros(44)),
		"PDB 2.0":           pack("Microsoft C/C++ program database 2.00\r\n\x1aJG"),
		"several pieces":    msf(made(false)),
		"original section":  msf(noHeaders),
	} {
		f, err := pdb.OpenReader(bytes.NewReader(data), int64(len(data)))
		if err == nil {
			_, err = f.Resolve(nil, 0x1020)
		}
		if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), feature) {
			t.Errorf("%s: got %v", feature, err)
		}
	}
}

func TestFastlinkIsAProblem(t *testing.T) {
	const vc140 = 20140508
	streams := made(false)
	streams[1] = pack(streams[1], 0, vc140)
	if problems := open(t, msf(streams)).Problems(); len(problems) > 0 {
		t.Errorf("with another feature: got %v", problems)
	}
	streams[1] = pack(streams[1], []byte("MINI"))
	f := open(t, msf(streams))
	var unsupported *symbolize.UnsupportedError
	if problems := f.Problems(); len(problems) != 1 || !errors.As(problems[0], &unsupported) || !strings.Contains(unsupported.Feature, "FASTLINK") {
		t.Errorf("got %v", problems)
	}
	if got, want := describe(f, 0x105F), "?bare@@YAXXZ:0 0x1054"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
