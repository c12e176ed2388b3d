package pclntab

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/symkit/symkit/symbolize"
)

// An Image is a program's memory as it stands before the program starts, with
// pointers that hold addresses of the image. It need not include the code.
type Image struct {
	Regions   []Region
	WordSize  int              // of a pointer: 4 or 8, and 8 for WebAssembly
	ByteOrder binary.ByteOrder // nil means little-endian

	// TableAddr is where the table starts, or 0 if that is not known. With it
	// some tables can be read even though their module record is lost.
	TableAddr uint64
}

// A Region is a run of an image's bytes, such as a segment. The table must lie
// within one. Where regions overlap, they must agree.
type Region struct {
	Addr uint64
	Data *io.SectionReader

	// Search says to look here for the runtime's module record, which leads
	// to the table. It lies in writable data.
	Search bool
}

// New finds the table in image, whose regions lookups go on reading. It
// returns [symbolize.ErrStripped] if there is none.
//
// For WebAssembly the resolver takes Go's own PCs, as runtime.Callers gives
// them: (0x1000 + the function's place in the code section) << 16 + a counter.
func New(image Image) (*Table, error) {
	if image.WordSize != 4 && image.WordSize != 8 {
		return nil, fmt.Errorf("pclntab: the image has a word size of %d: want 4 or 8", image.WordSize)
	}
	mem := newMemory(image)
	t, err := findByModule(mem, image.TableAddr)
	if t != nil || err != nil {
		return t, err
	}
	return openWithoutModule(mem, image.TableAddr)
}

func openWithoutModule(mem *memory, addr uint64) (*Table, error) {
	if addr == 0 {
		return nil, symbolize.ErrStripped
	}
	h, err := readHeader(mem, addr)
	if err != nil {
		return nil, err
	}
	if h.format >= go118 && h.text == 0 {
		// The start of .text will not do: a C linker puts its own code first.
		return nil, h.table.Damage(0, "no module record says where the Go code starts")
	}
	return newTable(h, nil), nil
}
