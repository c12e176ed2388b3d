package symtab

import (
	"context"
	"hash/maphash"
	"math/bits"

	"github.com/symkit/symkit/internal/meter"
)

// A nameIndex is a hash table of records, which needs four bytes a slot where
// a map would need a string for each symbol.
type nameIndex struct {
	seed  maphash.Seed
	slots []uint32 // 1 + the place of a record
}

func (n *nameIndex) build(s *symbols) error {
	n.seed, n.slots = maphash.MakeSeed(), make([]uint32, 2<<bits.Len(uint(len(s.records))))
	names := s.nameReader(context.Background())
	for i := range s.records {
		name, flaws := names.read(&s.records[i])
		if name == "" {
			continue
		}
		slot, err := n.find(s, name)
		if err != nil {
			return err
		}
		if *slot != 0 {
			const decisive = local | oldVersion
			if _, held := names.read(&s.records[*slot-1]); held&decisive <= flaws&decisive {
				continue
			}
		}
		*slot = uint32(i + 1)
	}
	if names.err == nil {
		s.memory.Add(meter.Slice(n.slots))
	}
	return names.err
}

// find returns the slot that holds name, or the empty one where it would go.
func (n *nameIndex) find(s *symbols, name string) (*uint32, error) {
	for i := maphash.String(n.seed, name); ; i++ {
		slot := &n.slots[i&uint64(len(n.slots)-1)]
		if *slot == 0 {
			return slot, nil
		}
		held, _, err := s.name(context.Background(), &s.records[*slot-1])
		if held == name || err != nil {
			return slot, err
		}
	}
}
