package elffile

import (
	"encoding/binary"
	"iter"
	"math/bits"

	"github.com/symkit/symkit/internal/section"
)

// ExportedFunctions is a hash table of the functions that are not local, by the
// value of their symbols. It costs a tenth of decoding and sorting the same records,
// and does not read the local ones at all.
type ExportedFunctions struct {
	*SymbolTable
	// Lists of records, which count from 1 here: where each starts, and how it goes on.
	first, next []uint32
	shift       int
}

// ExportedFunctions reads the table of the section type kind.
func (f *File) ExportedFunctions(kind uint32) (*ExportedFunctions, error) {
	var locals uint64
	if s := f.SectionOfType(kind); s != nil && kind == SectionSymbols {
		locals = uint64(s.Info)
	}
	t, err := f.symbolsFrom(kind, locals)
	if err != nil {
		return nil, err
	}
	if err := f.Account().Fits(int64(t.Memory() + 8*t.Len())); err != nil {
		return nil, section.Exceeded("symbol table", 0, err)
	}
	order := bits.Len(uint(t.Len() / 2))
	e := &ExportedFunctions{SymbolTable: t, first: make([]uint32, 1<<order), next: make([]uint32, t.Len()+1), shift: 64 - order}
	size, infoAt := int(f.symbolSize()), 4
	if f.WordSize == 4 {
		infoAt = 12
	}
	isUsual := f.WordSize == 8 && !f.BigEndian
	for i := range t.Len() {
		record := t.records[i*size:]
		if record[infoAt]&0xf != SymbolFunction {
			continue
		}
		value := binary.LittleEndian.Uint64(record[8:])
		if !isUsual {
			value = t.At(i).Addr
		}
		list := &e.first[e.hash(value)]
		e.next[i+1], *list = *list, uint32(i+1)
	}
	return e, nil
}

// hash ignores the bit that may select an instruction set.
func (e *ExportedFunctions) hash(addr uint64) uint64 {
	return addr / 2 * 0x9e3779b97f4a7c15 >> e.shift
}

// Near yields the functions whose value is addr in all but the lowest bit, among a few others.
func (e *ExportedFunctions) Near(addr uint64) iter.Seq[Symbol] {
	return func(yield func(Symbol) bool) {
		for i := e.first[e.hash(addr)]; i != 0 && yield(e.At(int(i-1))); {
			i = e.next[i]
		}
	}
}

// Memory is the size of the records and the lists.
func (e *ExportedFunctions) Memory() int {
	return e.SymbolTable.Memory() + 4*(len(e.first)+len(e.next))
}

// bytesFrom reads s without its first skip bytes.
func (f *File) bytesFrom(s *Section, skip uint64) ([]byte, error) {
	r, err := f.Contents(s)
	if err != nil {
		return nil, err
	}
	whole := section.New(s.Name, r)
	skip = min(skip, whole.Size)
	return whole.Bytes(skip, whole.Size-skip)
}
