package radix

import (
	"cmp"
	"math/rand"
	"slices"
	"testing"
	"testing/quick"
)

func TestOrderMatchesStableSort(t *testing.T) {
	property := func(seed int64, mask, base uint64) bool {
		rng := rand.New(rand.NewSource(seed))
		// Few varying bits give ties, and gaps between them give skipped digits.
		for range rng.Intn(6) {
			mask &= rng.Uint64()
		}
		keys := make([]uint64, rng.Intn(1<<rng.Intn(12)))
		want := make([]uint32, len(keys))
		for i := range keys {
			keys[i], want[i] = base^rng.Uint64()&mask, uint32(i)
		}
		slices.SortStableFunc(want, func(a, b uint32) int { return cmp.Compare(keys[a], keys[b]) })
		given := slices.Clone(keys)
		return slices.Equal(Order(given), want) && slices.Equal(given, keys)
	}
	if err := quick.Check(property, &quick.Config{MaxCount: 1000, Rand: rand.New(rand.NewSource(1))}); err != nil {
		t.Error(err)
	}
}
