package inflate

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/ulikunitz/xz"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/symbolize"
)

func compressXZ(t testing.TB, data []byte, config xz.WriterConfig) []byte {
	var b bytes.Buffer
	w, err := config.NewWriter(&b)
	if err != nil {
		t.Fatal(err)
	}
	w.Write(data)
	w.Close()
	return b.Bytes()
}

func TestXZGivesTheOriginalOrAnError(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 7))
	for round := range 12 {
		data, check := sample(rng, 1+rng.IntN(20_000)), []byte{xz.CRC32, xz.CRC64, xz.SHA256}[round%3]
		compressed := compressXZ(t, data, xz.WriterConfig{DictCap: 1 << 16, BlockSize: 3000 << (round % 4), CheckSum: check})
		if got, err := XZ(t.Context(), "s", compressed, nil); err != nil || !bytes.Equal(got, data) {
			t.Fatalf("round %d: wrong bytes, error %v", round, err)
		}
		for range 10 {
			damaged := bytes.Clone(compressed)
			damaged[rng.IntN(len(damaged))] ^= 1 << rng.IntN(8)
			if got, err := XZ(t.Context(), "s", damaged, budget.New(0, 0)); err == nil && !bytes.HasPrefix(data, got) {
				t.Fatalf("round %d: damage gave wrong bytes and no error", round)
			}
		}
	}
}

func TestXZRefusesBombs(t *testing.T) {
	// A header, a block of 16 bytes, an index that has it hold 2^24+1, and a footer.
	bomb := "\xfd7zXZ\x00\x00\x01...." + "\x01..............." + "\x00\x01\x10\x81\x80\x80\x08\x00...." + "....\x02\x00\x00\x00\x00\x01YZ"
	if _, err := XZ(t.Context(), "s", []byte(bomb), budget.New(0, 32<<20)); !errors.Is(err, symbolize.ErrBudget) {
		t.Errorf("got %v, want the limit", err)
	}
}

func FuzzXZ(f *testing.F) {
	f.Add(compressXZ(f, sample(rand.New(rand.NewPCG(8, 8)), 500), xz.WriterConfig{DictCap: 4096, BlockSize: 200}))
	f.Fuzz(func(t *testing.T, data []byte) {
		if out, _ := XZ(t.Context(), "s", data, budget.New(0, 4<<20)); len(out) > 2<<20 {
			t.Fatalf("%d bytes gave %d", len(data), len(out))
		}
	})
}
