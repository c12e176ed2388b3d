package proc_test

import (
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/proc"
	"github.com/symkit/symkit/symbolize/store"
)

func TestMemoryLeavesOutASharedStore(t *testing.T) {
	const name = "gcc5.elf"
	mappings, shared := load(t, name, fixture.Path(t, name), bias), store.New()
	defer shared.Close()
	alone, sharing := proc.New(mappings), proc.New(mappings, proc.Store(shared))
	defer alone.Close()
	for _, s := range []*proc.Space{alone, sharing} {
		must(s.Resolve(nil, bias+fixture.Mark(t, name, "leaf")))
	}
	if files := shared.Stats().Memory; sharing.Memory() == 0 || files == 0 || alone.Memory()-sharing.Memory() < files/2 {
		t.Errorf("%d bytes alone, and %d beside a store of %d", alone.Memory(), sharing.Memory(), files)
	}
}
