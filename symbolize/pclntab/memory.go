package pclntab

import (
	"cmp"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
)

// memory reads an image by address.
type memory struct {
	regions   []region
	wordSize  int
	bigEndian bool
	// kept counts all that the table holds on to, from here or decoded.
	kept meter.Meter
}

// A region keeps the blocks that are read often. A function's data lies in four
// places, and once many are decoded, a system call for each costs more than the rest.
type region struct {
	*section.Section
	addr   uint64
	search bool
	data   *io.SectionReader
	kept   *meter.Meter
	blocks atomic.Pointer[[]block]
}

type block struct {
	data  atomic.Pointer[[]byte]
	reads atomic.Uint32
}

const (
	blockSize  = 16 << 10
	blockPrice = 16      // in reads of a few bytes, which take about as long as keeping it does
	maxBlocks  = 1 << 18 // what lies beyond is read each time
)

func newMemory(image Image) *memory {
	m := &memory{regions: make([]region, len(image.Regions)), wordSize: image.WordSize, bigEndian: image.ByteOrder != nil && cursor.IsBigEndian(image.ByteOrder)}
	var largest int64 // a sum would count twice where regions overlap
	for _, given := range image.Regions {
		if given.Data != nil {
			largest = max(largest, given.Data.Size())
			m.kept.Account = cmp.Or(m.kept.Account, section.AccountOf(given.Data))
		}
	}
	if m.kept.Account == nil {
		m.kept.Account = budget.New(largest, 0)
	}
	for i, given := range image.Regions {
		r := &m.regions[i]
		r.data, r.kept = given.Data, &m.kept
		r.Section, r.addr, r.search = section.New(fmt.Sprintf("segment %#x", given.Addr), given.Data), given.Addr, given.Search
		r.Account = m.kept.Account
	}
	return m
}

func (m *memory) cursor(data []byte) cursor.Cursor {
	return cursor.Cursor{Data: data, BigEndian: m.bigEndian}
}

// locate returns the first region that holds addr, and the offset into it.
func (m *memory) locate(addr uint64) (*region, uint64, error) {
	for i := range m.regions {
		if r := &m.regions[i]; addr >= r.addr && addr-r.addr < r.Size {
			return r, addr - r.addr, nil
		}
	}
	return nil, 0, &symbolize.DamageError{Section: Source, Cause: fmt.Sprintf("the file holds nothing for the address %#x", addr)}
}

// bytes returns size bytes at addr, valid until w is used again.
func (m *memory) bytes(w *section.Window, addr, size uint64) ([]byte, error) {
	r, offset, err := m.locate(addr)
	if err != nil {
		return nil, err
	}
	data := r.cached(offset)
	if uint64(len(data)) < size {
		if data, err = w.Read(r.Section, offset, size, size); err != nil {
			return nil, err
		}
	}
	return data[:size], nil
}

// parse is [section.Window.Parse] for the record at addr.
func (m *memory) parse(w *section.Window, addr uint64, parse func([]byte) (enough bool)) error {
	r, offset, err := m.locate(addr)
	if err != nil || parse(r.cached(offset)) {
		return err
	}
	return w.Parse(r.Section, offset, r.Size, 1024, parse)
}

// cached returns the rest of the block that holds offset. If that is not
// kept it returns nothing, and leaves the error to a read of the exact bytes.
func (r *region) cached(offset uint64) []byte {
	if offset/blockSize >= maxBlocks {
		return nil
	}
	if r.blocks.Load() == nil {
		r.blocks.CompareAndSwap(nil, new(make([]block, min(r.Size/blockSize+1, maxBlocks))))
	}
	slot := &(*r.blocks.Load())[offset/blockSize]
	block := slot.data.Load()
	if block == nil {
		if slot.reads.Add(1) < blockPrice || r.Account.Spare().Fits(blockSize) != nil {
			return nil
		}
		start := offset - offset%blockSize
		data, err := r.Bytes(start, min(blockSize, r.Size-start))
		if err != nil {
			return nil
		}
		block = &data
		slot.data.Store(block)
		r.kept.Add(len(data))
	}
	return (*block)[offset%blockSize:]
}
