package inflate

import (
	"bytes"
	"compress/flate"
	"compress/zlib"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"sync"
	"testing"

	klauspost "github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/symkit/symkit/internal/budget"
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
	return openIn(t, new(Group), ".debug_info", method, source, compressed, size)
}

func openIn(t testing.TB, g *Group, name string, method uint32, source io.ReaderAt, compressed, size int) *io.SectionReader {
	t.Helper()
	r, err := g.Open(name, method, io.NewSectionReader(source, 0, int64(compressed)), uint64(size))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// compress gives a stream with a checksum.
func compress(method uint32, data []byte) []byte {
	if method == Zlib {
		return deflate(data, zlib.BestSpeed)
	}
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithSingleSegment(false))
	return encoder.EncodeAll(data[len(data)/2:], encoder.EncodeAll(data[:len(data)/2], nil))
}

// noise does not shrink, so that each offset in a stream is near that in its data.
func noise(size int) []byte {
	data := make([]byte, size)
	rand.NewChaCha8([32]byte{1}).Read(data)
	return data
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

func TestDamagedStreamGivesNothing(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	data := sample(rng, 150_000)
	for _, method := range []uint32{Zlib, Zstd} {
		whole := compress(method, data)
		check := func(what string, compressed []byte, size int) {
			got := make([]byte, 10)
			_, err := open(t, method, bytes.NewReader(compressed), len(compressed), size).ReadAt(got, 0)
			if _, damaged := errors.AsType[*symbolize.DamageError](err); !damaged {
				t.Errorf("method %d, %s: got %q and %v", method, what, got, err)
			}
		}
		check("cut", whole[:len(whole)/2], len(data))
		check("without the last byte", whole[:len(whole)-1], len(data))
		check("longer than claimed", whole, len(data)-1)
		check("shorter than claimed", whole, len(data)+1)
		for range 100 {
			flipped := bytes.Clone(whole)
			flipped[rng.IntN(len(flipped))] ^= 1 << rng.IntN(8)
			got, err := io.ReadAll(open(t, method, bytes.NewReader(flipped), len(flipped), len(data)))
			if err == nil && !bytes.Equal(got, data) || err != nil && (len(got) > 0 || !symbolize.IsPermanent(err)) {
				t.Fatalf("method %d: a flipped bit gave %d bytes and %v", method, len(got), err)
			}
		}
	}
}

func TestLargeSectionIsVerifiedLater(t *testing.T) {
	data := noise(3 << 20)
	compressed := compress(Zlib, data)
	compressed[100] ^= 1 // in a stored block
	readFirst := func(g *Group, name string) error {
		_, err := openIn(t, g, name, Zlib, bytes.NewReader(compressed), len(compressed), len(data)).ReadAt(make([]byte, 1), 0)
		return err
	}
	g := new(Group)
	if err := readFirst(g, ".debug_str"); !symbolize.IsPermanent(err) || g.Taint() != nil {
		t.Errorf("strings: got %v, and the taint %v", err, g.Taint())
	}
	if err := readFirst(g, ".debug_info"); err != nil || g.Taint() != nil {
		t.Errorf("an early read: got %v, and the taint %v", err, g.Taint())
	}
	if err := g.Verify(t.Context()); !symbolize.IsPermanent(err) || g.Taint() != err || g.Memory.Bytes() != 0 {
		t.Errorf("verifying: got %v, the taint %v, and %d bytes kept", err, g.Taint(), g.Memory.Bytes())
	}
	if err := readFirst(g, ".debug_line"); !symbolize.IsPermanent(err) {
		t.Errorf("an early read after verifying: got %v", err)
	}
}

// A flakyReader cuts every third read short.
type flakyReader struct {
	io.ReaderAt
	reads, bytes int
	steady       bool
}

func (f *flakyReader) ReadAt(p []byte, offset int64) (n int, err error) {
	f.reads++
	if f.reads%3 == 0 && !f.steady {
		p, err = p[:len(p)/2], io.ErrUnexpectedEOF
	}
	n, _ = f.ReaderAt.ReadAt(p, offset)
	f.bytes += n
	return n, err
}

func TestInflatesLazilyAndGoesOnAfterFailedReads(t *testing.T) {
	data := noise(4 << 20)
	for _, method := range []uint32{Zlib, Zstd} {
		compressed := compress(method, data)
		source := &flakyReader{ReaderAt: bytes.NewReader(compressed)}
		r := open(t, method, source, len(compressed), len(data))
		read := func(p []byte) {
			for range 1000 {
				_, err := r.ReadAt(p, 0)
				if err == nil {
					return
				}
				if symbolize.IsPermanent(err) {
					t.Fatalf("method %d: a cut read gave %v", method, err)
				}
			}
		}
		got := make([]byte, len(data))
		read(got[:10])
		if source.bytes > len(compressed)/4 {
			t.Errorf("method %d: ten bytes took %d of %d compressed ones", method, source.bytes, len(compressed))
		}
		read(got)
		if !bytes.Equal(got, data) || source.bytes != len(compressed) {
			t.Errorf("method %d: read %d of %d bytes, and the result is right: %v", method, source.bytes, len(compressed), bytes.Equal(got, data))
		}
	}
}

// A skippable frame uses up what was fetched ahead, so that a read fails within the decoder.
func TestZstdStartsAgainIfItMust(t *testing.T) {
	data := noise(200_000)
	encoder, _ := zstd.NewWriter(nil)
	skipped := append([]byte("\x50\x2a\x4d\x18\x00\x00\x08\x00"), make([]byte, 8<<16)...)
	compressed := encoder.EncodeAll(data[100_000:], append(encoder.EncodeAll(data[:100_000], nil), skipped...))
	source := &flakyReader{ReaderAt: bytes.NewReader(compressed), reads: 1}
	r := open(t, Zstd, source, len(compressed), len(data))
	if _, err := r.ReadAt(make([]byte, 1), 0); !errors.Is(err, io.ErrUnexpectedEOF) || symbolize.IsPermanent(err) {
		t.Fatalf("got %v, want the cut read", err)
	}
	source.reads = 0
	if got, err := io.ReadAll(r); err != nil || !bytes.Equal(got, data) {
		t.Errorf("wrong bytes at the second try, error %v", err)
	}
}

func TestSectionsShareTheBudget(t *testing.T) {
	const size = 3 << 20
	compressed := compress(Zstd, make([]byte, size))
	g := new(Group)
	g.Memory.Account = budget.New(0, 12<<20)
	for i, fits := range []bool{true, true, false} {
		_, err := openIn(t, g, ".symtab", Zstd, bytes.NewReader(compressed), len(compressed), size).ReadAt(make([]byte, 1), size-1)
		if fits && err != nil || !fits && !errors.Is(err, symbolize.ErrBudget) {
			t.Errorf("section %d: got %v", i, err)
		}
	}
	if got := g.Bytes(); got < 2*size || got > 12<<20 {
		t.Errorf("the group keeps %d bytes, want %d and more within the budget", got, 2*size)
	}
}

func TestUnknownMethodIsNoDamage(t *testing.T) {
	_, err := new(Group).Open("s", 3, io.NewSectionReader(nil, 0, 1), 1)
	if _, damaged := errors.AsType[*symbolize.DamageError](err); damaged || !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("got %v", err)
	}
}

func zlibOf(stream []byte) *zlibStream {
	return newZlibStream(input{data: io.NewSectionReader(bytes.NewReader(stream), 0, int64(len(stream)))})
}

// agreeWithStandard allows for the two decoders stopping a few bytes apart in bad input.
func agreeWithStandard(t *testing.T, raw []byte) {
	const size = 3 * chunkSize
	want, wantErr := io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(raw)), size))
	stream := append([]byte{0x78, 0x9c}, raw...)
	z := zlibOf(stream)
	defer z.release()
	var got []byte
	for err := error(nil); err == nil && len(got) < size; {
		var chunk []byte
		chunk, err = z.next(t.Context(), chunkSize)
		got = append(got, chunk...)
	}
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
			eachWay(func() { agreeWithStandard(t, raw) })
		}
	}
}

// eachWay runs check with the assembly, where there is any, and with its twin in Go.
func eachWay(check func()) {
	defer func(had bool) { hasAssembly = had }(hasAssembly)
	check()
	hasAssembly = false
	check()
}

func FuzzZlib(f *testing.F) {
	rng := rand.New(rand.NewPCG(5, 5))
	for level := range 4 {
		f.Add(deflate(sample(rng, 30<<(2*level)), level)[2:])
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		eachWay(func() { agreeWithStandard(t, raw) })
	})
}

// FuzzZstd holds our walk over frames and blocks to the decoder by itself.
func FuzzZstd(f *testing.F) {
	f.Add(compress(Zstd, sample(rand.New(rand.NewPCG(9, 9)), 3000)))
	plain, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(1<<20))
	f.Fuzz(func(t *testing.T, stream []byte) {
		want, wantErr := plain.DecodeAll(stream, nil)
		got, err := io.ReadAll(open(t, Zstd, bytes.NewReader(stream), len(stream), max(len(want), 1)))
		if wantErr == nil && len(want) > 0 && (err != nil || !bytes.Equal(got, want)) {
			t.Fatalf("got %d bytes and %v, want %d", len(got), err, len(want))
		}
	})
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
	ours := func(b *testing.B) {
		b.SetBytes(int64(size))
		for b.Loop() {
			z := zlibOf(compressed)
			for left := size; left > 0; left -= chunkSize {
				if _, err := z.next(b.Context(), min(left, chunkSize)); err != nil {
					b.Fatal(err)
				}
			}
		}
	}
	eachWay(func() { b.Run(fmt.Sprint("assembly=", hasAssembly), ours) })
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
