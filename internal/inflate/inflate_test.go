package inflate

import (
	"bytes"
	"compress/flate"
	"compress/zlib"
	"debug/elf"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"testing"

	klauspost "github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/symkit/symkit/symbolize"
)

// sample mixes skewed literals, which get long codes, with matches at every distance.
func sample(rng *rand.Rand, size int) []byte {
	var data []byte
	for noise := rng.IntN(4) == 0; len(data) < size; {
		switch {
		case noise:
			data = append(data, byte(rng.Uint32()))
		case len(data) == 0 || rng.IntN(3) > 0:
			data = append(data, byte(rng.ExpFloat64()*12))
		default:
			distance := 1 + rng.IntN(min(len(data), 1<<rng.IntN(16)))
			for range 3 + rng.IntN(1<<rng.IntN(10)) {
				data = append(data, data[len(data)-distance])
			}
		}
	}
	return data[:size]
}

func deflate(data []byte, level int) []byte {
	var b bytes.Buffer
	w, _ := zlib.NewWriterLevel(&b, level)
	w.Write(data[:len(data)/3])
	w.Flush() // an empty stored block
	w.Write(data[len(data)/3:])
	w.Close()
	return b.Bytes()
}

func open(t testing.TB, method uint32, source io.ReaderAt, compressed, size int) *io.SectionReader {
	t.Helper()
	r, err := New(".debug_info", method, io.NewSectionReader(source, 0, int64(compressed)), uint64(size), nil)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestConcurrentReadsGiveTheOriginal(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	encoder, _ := zstd.NewWriter(nil)
	for round := range 60 {
		data := sample(rng, 1+rng.IntN(1<<rng.IntN(20)))
		method, compressed := uint32(Zlib), deflate(data, round%12-2)
		if round%10 == 9 {
			method, compressed = Zstd, encoder.EncodeAll(data, nil)
		}
		r := open(t, method, bytes.NewReader(compressed), len(compressed), len(data))
		var readers sync.WaitGroup
		for _, start := range []int{rng.IntN(len(data)), rng.IntN(len(data)), 0} {
			readers.Go(func() {
				got := make([]byte, len(data)-start)
				if _, err := r.ReadAt(got, int64(start)); err != nil || !bytes.Equal(got, data[start:]) {
					t.Errorf("round %d: wrong bytes from %d on, error %v", round, start, err)
				}
			})
		}
		readers.Wait()
	}
}

func TestCutStreamGivesWhatCameBefore(t *testing.T) {
	data := sample(rand.New(rand.NewPCG(2, 2)), 300_000)
	for _, level := range []int{zlib.NoCompression, zlib.DefaultCompression} {
		compressed := deflate(data, level)
		got, err := io.ReadAll(open(t, Zlib, bytes.NewReader(compressed), len(compressed)/2, len(data)))
		if _, ok := errors.AsType[*symbolize.DamageError](err); !ok || len(got) < len(data)/3 || !bytes.HasPrefix(data, got) {
			t.Errorf("level %d: got %d bytes and %v, want about half and damage", level, len(got), err)
		}
	}
}

// faultyReader fails its first read from an offset on.
type faultyReader struct {
	io.ReaderAt
	from, furthest int64
	err            error
}

func (f *faultyReader) ReadAt(p []byte, offset int64) (int, error) {
	if err := f.err; err != nil && offset >= f.from {
		f.err = nil
		return 0, err
	}
	f.furthest = max(f.furthest, offset+int64(len(p)))
	return f.ReaderAt.ReadAt(p, offset)
}

func TestInflatesLazilyAndRetriesFailedReads(t *testing.T) {
	data := sample(rand.New(rand.NewPCG(3, 3)), 1<<20)
	compressed := deflate(data, zlib.HuffmanOnly)
	flaky := errors.New("flaky")
	source := &faultyReader{ReaderAt: bytes.NewReader(compressed), from: int64(len(compressed) / 2), err: flaky}
	r := open(t, Zlib, source, len(compressed), len(data))
	got := make([]byte, len(data))
	if _, err := r.ReadAt(got[:10], 0); err != nil || source.furthest > source.from/2 {
		t.Errorf("ten bytes took %d of %d compressed ones, error %v", source.furthest, len(compressed), err)
	}
	if _, err := r.ReadAt(got, 0); err != flaky {
		t.Errorf("got %v, want the source's error", err)
	}
	if _, err := r.ReadAt(got, 0); err != nil || !bytes.Equal(got, data) {
		t.Errorf("wrong bytes at the second try, error %v", err)
	}
}

func TestRefusesBombs(t *testing.T) {
	for compressed, most := range map[int64]uint64{100: 16 << 20, 1 << 20: 256 << 20} {
		source := io.NewSectionReader(nil, 0, compressed)
		if _, err := New("s", Zlib, source, most, nil); err != nil {
			t.Error(err)
		}
		if _, err := New("s", Zlib, source, most+1, nil); err == nil || !strings.Contains(err.Error(), "limit") {
			t.Errorf("%d bytes from %d: got %v, want the limit", most+1, compressed, err)
		}
	}
}

// agreeWithStandard allows for the two decoders stopping a few bytes apart in bad input.
func agreeWithStandard(t *testing.T, raw []byte) {
	const size = 3 * chunkSize
	want, wantErr := io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(raw)), size))
	stream := append([]byte{0x78, 0x9c}, raw...)
	got, _ := io.ReadAll(open(t, Zlib, bytes.NewReader(stream), len(stream), size))
	n := min(len(got), len(want))
	if !bytes.Equal(got[:n], want[:n]) || wantErr == nil && len(got) != len(want) {
		t.Fatalf("got %d bytes, and compress/flate %d others with error %v", len(got), len(want), wantErr)
	}
	if _, corrupt := errors.AsType[flate.CorruptInputError](wantErr); corrupt && len(got) > len(want) {
		t.Fatalf("got %d bytes, where compress/flate stops at %d: %v", len(got), len(want), wantErr)
	}
}

func TestDamageAgreesWithStandard(t *testing.T) {
	rng := rand.New(rand.NewPCG(4, 4))
	for range 40 {
		whole := deflate(sample(rng, 1+rng.IntN(4000)), 6)[2:]
		for range 50 {
			raw := bytes.Clone(whole)
			raw[rng.IntN(len(raw))] ^= 1 << rng.IntN(8)
			agreeWithStandard(t, raw)
		}
	}
}

func FuzzZlib(f *testing.F) {
	rng := rand.New(rand.NewPCG(5, 5))
	for level := range 4 {
		f.Add(deflate(sample(rng, 30<<(2*level)), level)[2:])
	}
	f.Fuzz(agreeWithStandard)
}

// BenchmarkZlib inflates the .debug_info of the ELF file in $SYMKIT_BENCH_FILE
// if that is compressed, and otherwise made-up data.
func BenchmarkZlib(b *testing.B) {
	size := 4 << 20
	compressed := deflate(sample(rand.New(rand.NewPCG(6, 6)), size), 6)
	if f, err := elf.Open(os.Getenv("SYMKIT_BENCH_FILE")); err == nil {
		defer f.Close()
		if s := f.Section(".debug_info"); s != nil && s.Flags&elf.SHF_COMPRESSED != 0 && f.Class == elf.ELFCLASS64 {
			whole, _ := os.ReadFile(os.Getenv("SYMKIT_BENCH_FILE"))
			compressed, size = whole[s.Offset+24:s.Offset+s.FileSize], int(s.Size)
		}
	}
	b.Run("symkit", func(b *testing.B) {
		b.SetBytes(int64(size))
		for b.Loop() {
			z := &zlibStream{source: bytes.NewReader(compressed)}
			for left := size; left > 0; left -= chunkSize {
				if _, err := z.next(min(left, chunkSize)); err != nil {
					b.Fatal(err)
				}
			}
		}
	})
	for i, newReader := range []func(io.Reader) (io.ReadCloser, error){klauspost.NewReader, zlib.NewReader} {
		b.Run([]string{"klauspost", "standard"}[i], func(b *testing.B) {
			b.SetBytes(int64(size))
			for b.Loop() {
				r, _ := newReader(bytes.NewReader(compressed))
				if _, err := io.Copy(io.Discard, r); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
