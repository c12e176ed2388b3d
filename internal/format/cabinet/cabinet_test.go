package cabinet

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
)

func extract(cabinet []byte) ([]byte, error) {
	var out bytes.Buffer
	err := Extract(&out, bytes.NewReader(cabinet), int64(len(cabinet)))
	return out.Bytes(), err
}

// pack makes a cabinet as Microsoft's tools do, with blocks that refer to earlier ones.
func pack(data []byte, method uint16, blockSize int, room reserve) []byte {
	add := func(to []byte, value any) []byte {
		to, _ = binary.Append(to, binary.LittleEndian, value)
		return to
	}
	h := header{Magic: [4]byte([]byte(Magic)), Folders: 1, Files: 1}
	var reserved []byte
	if room != (reserve{}) {
		h.Flags = flagReserve
		reserved = append(add(nil, room), make([]byte, room.Header)...)
	}
	h.FilesOffset = uint32(binary.Size(h) + len(reserved) + binary.Size(folder{}) + int(room.Folder))
	entry := append(add(nil, file{Size: uint32(len(data))}), "dateattra.pdb\x00"...)
	out := append(add(nil, h), reserved...)
	out = add(out, folder{h.FilesOffset + uint32(len(entry)), uint16((len(data) + blockSize - 1) / blockSize), method})
	out = slices.Concat(out, make([]byte, room.Folder), entry)
	for at := 0; at < len(data); at += blockSize {
		block := data[at:min(at+blockSize, len(data))]
		stored := block
		if method == methodMSZIP {
			stream := bytes.NewBufferString("CK")
			w, _ := flate.NewWriterDict(stream, flate.BestCompression, data[max(0, at-windowSize):at])
			w.Write(block)
			w.Close()
			stored = stream.Bytes()
		}
		out = add(out, [4]uint16{2: uint16(len(stored)), 3: uint16(len(block))})
		out = slices.Concat(out, make([]byte, room.Block), stored)
	}
	return out
}

func TestCabinetOfGcab(t *testing.T) {
	got, err := extract(fixture.Read(t, "symsrv/App.pd_"))
	if err != nil || !bytes.Equal(got, fixture.Read(t, "symsrv/App.pdb")) {
		t.Errorf("got %d other bytes, with error %v", len(got), err)
	}
}

func TestPackedDataComesBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 24 {
		// It repeats at a distance that may span several blocks.
		period := make([]byte, 1+random.IntN(30_000))
		for j := range period {
			period[j] = 'a' + byte(random.IntN(26))
		}
		data := bytes.Repeat(period, 4)
		room := reserve{uint16(i % 3 * 10), uint8(i % 3), uint8(i % 3 * 2)}
		blockSize := min(windowSize, 4000+random.IntN(40_000))
		if got, err := extract(pack(data, uint16(i%2), blockSize, room)); err != nil || !bytes.Equal(got, data) {
			t.Errorf("case %d: got %d other bytes, with error %v", i, len(got), err)
		}
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	sound := fixture.Read(t, "symsrv/App.pd_")
	for _, c := range []struct {
		offset int
		value  byte
		want   string
	}{
		{0, 'X', "signature"}, {28, 2, "2 files"}, {30, 2, "one of a set"}, {42, 3, "LZX"}, {42, 9, "unknown"},
		{40, 1, "do not add up"}, {46, 0, "do not add up"}, {40, 9, "unexpected EOF"}, {48, 1, "does not start"},
		{76, 'X', "checksum"},
	} {
		data := bytes.Clone(sound)
		data[c.offset] = c.value
		if _, err := extract(data); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%d at %d: got %v, want %q", c.value, c.offset, err, c.want)
		}
	}
	for size := range sound {
		if _, err := extract(sound[:size]); err == nil {
			t.Fatalf("the first %d bytes pass for the whole", size)
		}
	}
}

func FuzzExtract(f *testing.F) {
	f.Add(fixture.Read(f, "symsrv/App.pd_"))
	text := bytes.Repeat([]byte("a symbol server "), 8)
	f.Add(pack(text, methodMSZIP, 40, reserve{}))
	f.Add(pack(text, methodStored, 100, reserve{4, 2, 1}))
	f.Fuzz(func(t *testing.T, data []byte) {
		const deflateRatio = 1032
		got, err := extract(data)
		if len(got) > deflateRatio*len(data) {
			t.Errorf("%d bytes gave %d", len(data), len(got))
		}
		if l, _ := readLayout(bytes.NewReader(data)); err == nil && int64(len(got)) != int64(l.file.Size) {
			t.Errorf("got %d bytes of %d, and no error", len(got), l.file.Size)
		}
	})
}
