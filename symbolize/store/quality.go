package store

import (
	"context"
	"fmt"
	"hash/crc32"
	"math"
	"os"

	"github.com/symkit/symkit/dwarfidx"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/pclntab"
	"github.com/symkit/symkit/symbolize/symtab"
)

// A quality says what an entry was made from. Entries store it, so the meaning
// of its numbers must not change.
type quality struct {
	rank     uint32 // the sum of the weights of the sources
	problems uint32 // damage, and companions that were not found
	stamp    uint32 // changes with the files that were read
}

const (
	dwarfWeight = 64

	// convertedWeight marks an uploaded Breakpad file, which lacks the layout and often
	// the inlined calls. It outranks all else that is incomplete, and is never complete,
	// so that it gives way to the file that it was made from.
	convertedWeight = 1 << 16
)

// weights has the sources that count for more than 1.
var weights = map[string]uint32{dwarfidx.Source: dwarfWeight, pclntab.Source: 32, symtab.StaticSource: 16}

// assess tells how good an index of f would be, but for damage deep in it.
func assess(ctx context.Context, f *objfile.File) quality {
	info, stamp := under(ctx, f).Info(), crc32.New(castagnoli)
	note := func(path string) {
		if stat, err := os.Stat(path); err == nil {
			fmt.Fprintln(stamp, stat.Size(), stat.ModTime().UnixNano())
		}
	}
	q := quality{problems: uint32(len(info.Problems))}
	for _, source := range info.Sources {
		if source.Name != symbolize.BoundsSource { // which adds nothing to an entry
			q.rank += max(weights[source.Name], 1)
			note(source.Path)
		}
	}
	if info.HasLines && q.rank < dwarfWeight { // any source of lines counts as DWARF does
		q.rank += dwarfWeight - 1
	}
	found := map[string]bool{} // by kind, since a missing dwz file is no problem until a lookup needs it
	for _, search := range info.Searches {
		found[search.For] = found[search.For] || search.Err == nil
		if search.Err == nil {
			note(search.Path)
		}
	}
	for kind, ok := range found {
		// With lines from elsewhere, only a part of those is still missed.
		isPart := kind == string(debugfind.Supplement) || kind == string(debugfind.Split)
		if !ok && (isPart || q.rank < dwarfWeight) {
			q.problems++
		}
	}
	fmt.Fprintln(stamp, q.problems)
	q.stamp = stamp.Sum32()
	return q
}

// rankOfBreakpad corrects the rank that was assessed for an upload. One that was
// made from a stripped file has only names, which its header does not tell.
func rankOfBreakpad(f *objfile.File, assessed uint32) uint32 {
	for r := range f.ResolveRanges(0, math.MaxUint64) {
		if len(r.Frames) > 0 && r.Frames[0].Line != 0 {
			return assessed + convertedWeight
		}
	}
	return weights[symtab.StaticSource]
}

// complete means that no source is worth a look any more.
func (q quality) complete() bool {
	return q.rank >= dwarfWeight && q.rank < convertedWeight && q.problems == 0
}

func (q quality) suffix() string {
	if q.rank >= dwarfWeight {
		return dwarfSuffix
	}
	return partialSuffix
}

func (q quality) beats(old quality) bool {
	if q.complete() || old.complete() {
		return !old.complete()
	}
	return q.rank > old.rank || q.rank == old.rank && q.problems < old.problems
}

// promises reports whether a source so assessed is worth indexing in place of
// old. The same files would only show the same damage again.
func (q quality) promises(old quality) bool {
	return q.beats(old) && (q.stamp != old.stamp || q.rank != old.rank)
}
