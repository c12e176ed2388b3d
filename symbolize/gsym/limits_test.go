package gsym

import (
	"math"
	"slices"
	"strings"
	"testing"
)

// A tally counts what is written to it. WriteString spares most of the copying.
type tally int64

func (n *tally) Write(p []byte) (int, error)       { *n += tally(len(p)); return len(p), nil }
func (n *tally) WriteString(s string) (int, error) { *n += tally(len(s)); return len(s), nil }

func TestLimitOfAFileToWrite(t *testing.T) {
	// The header, one start with its padding, one offset, and a table of one file.
	const tables, recordsAt = 48 + 4 + 4 + 4 + 8, 1<<32 - 4
	x, text := &index{pool: newPool(), functions: 1}, strings.Repeat("n", 8<<20)
	for x.pool.size < recordsAt-tables {
		size := min(uint64(len(text)), recordsAt-tables-x.pool.size)
		x.pool.strings, x.pool.size = append(x.pool.strings, text[:size-1]), x.pool.size+size
	}
	for records, want := range map[int]struct {
		size int64
		err  error
	}{3: {size: math.MaxUint32}, 4: {err: errTooLarge}} {
		x.batches = []*batch{{starts: []uint64{1}, offsets: []uint32{0}, records: make([]byte, records)}}
		var written tally
		if summary, err := x.writeTo(&written); err != want.err || summary.Size != want.size || int64(written) != want.size {
			t.Errorf("%d bytes of records: wrote %d bytes, with %+v and %v; want %+v", records, written, summary, err, want)
		}
	}
}

// Indexing ends as soon as the strings alone are too large.
func TestLimitOfStringsWhileIndexing(t *testing.T) {
	for name, want := range map[string]error{"f": nil, "fg": errTooLarge} {
		x, o := &index{pool: newPool()}, new(outliner)
		x.pool.size = math.MaxUint32 - uint64(len("f\x00"))
		o.functions = slices.Grow(o.functions, 1)[:1]
		o.names.reset()
		o.names.place(name)
		if _, err := x.admit(o); err != want {
			t.Errorf("%q: got %v, want %v", name, err, want)
		}
	}
}
