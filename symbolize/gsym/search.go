package gsym

import (
	"math"
	"slices"
	"sort"

	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
)

// pageSize is how many starts are read at once. A search over remote storage
// takes a request for each halving of the pages, unless the reader has landmarks.
const pageSize = section.LandmarkStride

// A page is a run of the table of functions.
type page struct {
	first   uint64   // the number of its first function
	starts  []uint64 // never empty, and never falling
	records once.Cell[records]
}

// records is the part of a page that a search for another does not need.
type records struct {
	offsets   []uint32
	functions []once.Cell[function]
}

// maxAliases bounds the search among functions with the same start. LLVM keeps
// those that differ in size.
const maxAliases = 16

// locate returns the function at addr, or why there is none. Either holds for
// the addresses up to last.
func (f *File) locate(addr uint64) (fn *function, last uint64, err error) {
	p, last, err := f.pageAt(addr)
	if err != nil {
		return nil, last, err
	}
	end := len(p.starts)
	if addr < math.MaxUint64 {
		end, _ = slices.BinarySearch(p.starts, addr+1)
	}
	if end < len(p.starts) {
		last = min(last, p.starts[end]-1)
	}
	first := end - 1
	for first > max(end-maxAliases, 0) && p.starts[first-1] == p.starts[first] {
		first--
	}
	for i := first; i < end; i++ {
		if fn, err = f.function(p, i); err != nil {
			return nil, last, err
		}
		if addr <= fn.last {
			return fn, min(last, fn.last), nil
		}
	}
	return nil, last, symbolize.ErrBetweenSymbols
}

func (f *File) pageCount() int { return int((uint64(f.count) + pageSize - 1) / pageSize) }

// pageExtent returns the number of a page's first function, and how many it has.
func (f *File) pageExtent(i int) (first, count uint64) {
	first = uint64(i) * pageSize
	return first, min(uint64(f.count)-first, pageSize)
}

func (f *File) pageCells() []once.Cell[page] {
	pages, _ := f.pages.Get(func(pages *[]once.Cell[page]) error {
		*pages = make([]once.Cell[page], f.pageCount())
		f.memory.Add(meter.Slice(*pages))
		return nil
	})
	return *pages
}

// landmarkAt is like pageAt, but reads nothing, and gives the page's number or -1.
func (f *File) landmarkAt(addr uint64) (i int, last uint64) {
	next := sort.Search(len(f.landmarks), func(i int) bool { return f.landmarks[i] > addr })
	if next == len(f.landmarks) {
		return next - 1, math.MaxUint64
	}
	return next - 1, f.landmarks[next] - 1
}

// pageAt returns the last page that starts by addr. The search takes the same
// course for the addresses up to last.
func (f *File) pageAt(addr uint64) (found *page, last uint64, err error) {
	pages := f.pageCells()
	low, high, last := 0, len(pages), uint64(math.MaxUint64)
	if f.landmarks != nil {
		low, last = f.landmarkAt(addr)
		low, high = max(low, 0), low+1
	}
	for low < high {
		middle := (low + high) / 2
		p, err := pages[middle].GetContext(f.ctx, func(p *page) error { return f.readPage(p, middle) })
		switch {
		case err != nil:
			return nil, last, err
		case p.starts[0] <= addr:
			found, low = p, middle+1
		default:
			last, high = min(last, p.starts[0]-1), middle
		}
	}
	if found == nil {
		return nil, last, symbolize.ErrBetweenSymbols
	}
	return found, last, nil
}

func (f *File) readPage(p *page, i int) error {
	first, count := f.pageExtent(i)
	size := uint64(f.startSize)
	data, err := f.bytes(headerSize+first*size, count*size)
	if err != nil {
		return err
	}
	p.first, p.starts = first, make([]uint64, count)
	c := f.cursor(data)
	for i := range p.starts {
		p.starts[i] = f.base + c.Uint(int(size))
	}
	if !slices.IsSorted(p.starts) {
		return f.data.Damage(headerSize+first*size, "the functions are out of order")
	}
	f.memory.Add(meter.Of[page](), meter.Slice(p.starts))
	return nil
}

func (f *File) readRecords(p *page, r *records) error {
	data, err := f.bytes(f.offsetsAt()+4*p.first, 4*uint64(len(p.starts)))
	if err != nil {
		return err
	}
	r.offsets, r.functions = make([]uint32, len(p.starts)), make([]once.Cell[function], len(p.starts))
	c := f.cursor(data)
	for i := range r.offsets {
		r.offsets[i] = c.U32()
	}
	f.memory.Add(meter.Slice(r.offsets), meter.Slice(r.functions))
	return nil
}

// Bounds on the first read for a record.
const usualRecord, maxGuess = 4 << 10, 1 << 20

func (f *File) function(p *page, i int) (*function, error) {
	r, err := p.records.GetContext(f.ctx, func(r *records) error { return f.readRecords(p, r) })
	if err != nil {
		return nil, err
	}
	return r.functions[i].GetContext(f.ctx, func(fn *function) error {
		guess := uint32(usualRecord)
		if i+1 < len(r.offsets) && r.offsets[i+1]-r.offsets[i] <= maxGuess { // writers put them in order
			guess = r.offsets[i+1] - r.offsets[i]
		}
		return f.readFunction(fn, p.starts[i], uint64(r.offsets[i]), uint64(guess))
	})
}
