package inflate

import (
	"bytes"
	"compress/zlib"
	"errors"
	"hash/adler32"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/symkit/symkit/symbolize"
)

func TestAdler(t *testing.T) {
	for _, data := range [][]byte{noise(70_000), bytes.Repeat([]byte{0xff}, 70_000)} {
		for _, size := range []int{0, 1, 31, 32, 33, 5535, 5536, 5600, 70_000} {
			eachWay(func() {
				if got, want := adler(adler(1, data[:size/3]), data[size/3:size]), adler32.Checksum(data[:size]); got != want {
					t.Errorf("%d bytes: got %#x, want %#x", size, got, want)
				}
			})
		}
	}
}

// Spans begin within stored, fixed and dynamic blocks, and within matches.
func TestEachSpanInflatesAgain(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 7))
	for _, level := range []int{zlib.NoCompression, zlib.HuffmanOnly, zlib.BestSpeed, zlib.DefaultCompression} {
		data := slices.Concat(sample(rng, 3*spanSize), make([]byte, 2*spanSize), sample(rng, spanSize+77))
		compressed := deflate(data, level)
		eachWay(func() {
			g, source := new(Group), &flakyReader{ReaderAt: bytes.NewReader(compressed)}
			r := openIn(t, g, ".debug_str", Zlib, source, len(compressed), len(data))
			for _, index := range rng.Perm(7) {
				g.Close()
				want := data[index*spanSize : min((index+1)*spanSize, len(data))]
				got := make([]byte, len(want))
				_, err := r.ReadAt(got, int64(index*spanSize))
				for tries := 0; errors.Is(err, io.ErrUnexpectedEOF) && tries < 100; tries++ {
					source.steady = tries > 1
					_, err = r.ReadAt(got, int64(index*spanSize))
				}
				source.steady = false
				if err != nil || !bytes.Equal(got, want) {
					t.Fatalf("level %d: span %d is wrong, with error %v", level, index, err)
				}
			}
		})
	}
}

func TestSectionIsNotKept(t *testing.T) {
	const size = 32 << 20
	compressed := deflate(bytes.Repeat(noise(20_000), size/20_000+1)[:size], zlib.DefaultCompression)
	g, source := new(Group), &flakyReader{ReaderAt: bytes.NewReader(compressed), steady: true}
	r := openIn(t, g, ".debug_info", Zlib, source, len(compressed), size)
	read := func(offset int64) {
		if _, err := r.ReadAt(make([]byte, 1), offset); err != nil {
			t.Fatal(err)
		}
	}
	read(size - 1)
	if g.Bytes() > size/8+startingRoom+1<<20 {
		t.Errorf("one pass keeps %d bytes", g.Bytes())
	}
	source.bytes = 0
	read(size / 2)
	if source.bytes > inputSize {
		t.Errorf("a later read fetched %d bytes", source.bytes)
	}
	for offset := int64(0); offset < size; offset += spanSize {
		read(offset)
	}
	for g.Bytes() > size/8+1<<20 { // the test times out if the cache is never freed
		runtime.GC()
	}
	read(0)
}

func TestChangedFileIsNoticed(t *testing.T) {
	data := noise(2 * spanSize)
	compressed, g := compress(Zlib, data), new(Group)
	r := openIn(t, g, ".debug_info", Zlib, bytes.NewReader(compressed), len(compressed), len(data))
	if _, err := io.ReadAll(r); err != nil {
		t.Fatal(err)
	}
	g.Close()
	compressed[100] ^= 1 // in a stored block
	if _, err := r.ReadAt(make([]byte, 1), 0); !symbolize.IsPermanent(err) {
		t.Errorf("got %v", err)
	}
}
