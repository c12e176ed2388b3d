package symbolize_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/symkit/symkit/symbolize"
)

func TestMissesAreDistinctAndMatchErrNotFound(t *testing.T) {
	misses := []symbolize.Miss{
		0, symbolize.ErrUnmapped, symbolize.ErrBetweenSymbols, symbolize.ErrStripped, symbolize.ErrNoDebugFile, symbolize.ErrNeedsPDB,
	}
	for _, miss := range misses {
		err := fmt.Errorf("libc: %w", miss)
		if found, ok := errors.AsType[symbolize.Miss](err); !ok || found != miss || !errors.Is(err, symbolize.ErrNotFound) {
			t.Errorf("%v does not survive wrapping", miss)
		}
		if !strings.HasPrefix(miss.Error(), symbolize.ErrNotFound.Error()) {
			t.Errorf("%q does not read as a miss", miss)
		}
		for _, other := range misses {
			if other != miss && (errors.Is(err, other) || other.Error() == miss.Error()) {
				t.Errorf("miss %d passes for miss %d", miss, other)
			}
		}
	}
}

func TestDamageIsNotAMiss(t *testing.T) {
	err := &symbolize.DamageError{Section: ".debug_line", Offset: 64, Cause: "unknown version 9"}
	if errors.Is(err, symbolize.ErrNotFound) {
		t.Error("damage matches ErrNotFound")
	}
	for _, part := range []string{".debug_line", "0x40", "unknown version 9"} {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("%q lacks %q", err, part)
		}
	}
}
