package kernel_test

import (
	"strings"
	"testing"
)

func TestLimitOfListedLines(t *testing.T) {
	if got := read(t, kallsyms+strings.Repeat("ffffffff810 t cut\n", 17)).Info().Problems; len(got) != 16 {
		t.Errorf("17 bad lines gave %d problems", len(got))
	}
}
