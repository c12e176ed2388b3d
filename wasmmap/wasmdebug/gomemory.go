package wasmdebug

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"sort"

	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/rangetab"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/pclntab"
	"github.com/symkit/symkit/wasmmap"
)

// hasGoTable looks for the table's first bytes, which outlast the custom
// sections that name Go. They hold too few zeros for a linker to cut them.
func hasGoTable(wasm *wasmmap.Module) (bool, error) {
	const afterVersion, versions = "\xff\xff\xff\x00\x00\x01\x08", "\xf0\xf1\xfa\xfb"
	for segment, err := range wasm.Segments() {
		if err != nil {
			return false, err
		}
		for rest := segment.Data; ; {
			before, after, found := bytes.Cut(rest, []byte(afterVersion))
			if !found {
				break
			}
			if n := len(before); n > 0 && bytes.IndexByte([]byte(versions), before[n-1]) >= 0 {
				return true, nil
			}
			rest = after
		}
	}
	return false, nil
}

// A memory reads as a module's does at its start. It copies nothing, since the
// addresses are claims and may be gigabytes apart.
type memory struct {
	segments []wasmmap.Segment
	runs     []rangetab.Segment // of places in segments
}

// Go's linker leaves out runs of zeros. Longer ones than maxZeros end a region,
// so that the search for the table need not read them.
const maxZeros = 64 << 10

// goMemory returns what it could lay out, even with an error.
func goMemory(wasm *wasmmap.Module) (mem *memory, damage error) {
	mem = new(memory)
	var ranges rangetab.Builder
	for segment, err := range wasm.Segments() {
		switch size := uint64(len(segment.Data)); {
		case err != nil:
			damage = err
		case segment.Addr > math.MaxUint32 || segment.Addr+size > math.MaxUint32:
			if damage == nil {
				damage = &symbolize.DamageError{Section: dataSection, Cause: fmt.Sprintf("a segment at %#x lies beyond the 4 GiB of a Go program", segment.Addr)}
			}
		case size > 0:
			ranges.Add(segment.Addr, segment.Addr+size, uint32(len(mem.segments)))
			mem.segments = append(mem.segments, segment)
		}
	}
	mem.runs = ranges.Flatten(rangetab.Greatest)
	return mem, damage
}

const dataSection = "data section"

func (m *memory) size() int { return meter.Slice(m.segments) + meter.Slice(m.runs) }

// image returns the regions of m, which r reads, and how many bytes they span.
func (m *memory) image(r io.ReaderAt) (image pclntab.Image, total int64) {
	image.WordSize = 8
	first := 0
	for i, run := range m.runs {
		if run.Value != rangetab.None || i+1 < len(m.runs) && m.runs[i+1].Start-run.Start <= maxZeros {
			continue
		}
		// A record may start and end with zeros, and the search wants it aligned.
		const margin = 4 << 10
		start := max(m.runs[first].Start&^(margin-1), margin) - margin
		size := int64(run.Start + margin - start)
		image.Regions = append(image.Regions, pclntab.Region{Addr: start, Data: io.NewSectionReader(r, int64(start), size), Search: true})
		total += size
		first = i + 1
	}
	return image, total
}

func (m *memory) ReadAt(p []byte, off int64) (int, error) {
	clear(p)
	start, end := uint64(off), uint64(off)+uint64(len(p))
	i := max(sort.Search(len(m.runs), func(i int) bool { return m.runs[i].Start > start })-1, 0)
	for ; i < len(m.runs) && m.runs[i].Start < end; i++ {
		if run := m.runs[i]; run.Value != rangetab.None {
			from, to := max(run.Start, start), min(m.runs[i+1].Start, end)
			segment := m.segments[run.Value]
			copy(p[from-start:to-start], segment.Data[from-segment.Addr:])
		}
	}
	return len(p), nil
}
