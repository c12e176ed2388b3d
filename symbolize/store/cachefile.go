package store

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"hash"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/symkit/symkit/internal/addrbits"
	"github.com/symkit/symkit/internal/atomicfile"
	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/gsym"
	"github.com/symkit/symkit/symbolize/objfile"
)

// An entry's file is GSYM and then two blocks, which other readers ignore:
//
//	layout   segments, a layoutEnd (absent from the first release's entries)
//	trailer  the three numbers of its quality, trailerMagic, a checksum
const (
	trailerMagic = "SYMKIT01"
	magicOffset  = 12
	sumSize      = 4
	trailerSize  = magicOffset + 8 + sumSize
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// newSum starts with the build ID, so that a file under the wrong name fails.
func newSum(id string) hash.Hash32 {
	sum := crc32.New(castagnoli)
	io.WriteString(sum, id)
	return sum
}

func appendSum(id string, data []byte) []byte {
	sum := newSum(id)
	sum.Write(data)
	return binary.LittleEndian.AppendUint32(data, sum.Sum32())
}

// cutSum undoes appendSum, and reports whether the checksum was right.
func cutSum(id string, data []byte) (rest []byte, ok bool) {
	rest = data[:max(len(data)-sumSize, 0)]
	return rest, bytes.Equal(appendSum(id, slices.Clip(rest)), data)
}

// layoutEnd follows the segments, so that it is found from the end of the file.
type layoutEnd struct {
	Base     uint64 // or SameBelow, if it is Relative
	Flags    uint32 // those below, and the upper half of the tag
	Segments uint32
	Magic    [8]byte
}

var layoutMagic = [8]byte([]byte("LAYOUT01"))

const (
	relativeFlag = 1 << iota
	modeBitFlag

	tagFlags = 0xfffffff0
)

// A storedLayout is what an entry knows of its build's addresses, and GSYM does not.
type storedLayout struct {
	addrbits.Holder
	layout objfile.Layout
}

func writeLayout(w io.Writer, f *objfile.File) error {
	l, bits := f.Layout(), addrbits.Of(f)
	end := layoutEnd{Base: l.Base, Flags: uint32(bits.Tag>>32) & tagFlags, Segments: uint32(len(l.Segments)), Magic: layoutMagic}
	if bits.Mode != 0 {
		end.Flags |= modeBitFlag
	}
	if l.Relative {
		end.Flags |= relativeFlag
		end.Base = l.SameBelow
	}
	return errors.Join(binary.Write(w, binary.LittleEndian, l.Segments), binary.Write(w, binary.LittleEndian, end))
}

// readLayout reads the layout that ends at size, if there is one.
func readLayout(r io.ReaderAt, size int64) (s storedLayout, err error) {
	readBack := func(data any) error {
		length := int64(binary.Size(data))
		size -= length
		return binary.Read(io.NewSectionReader(r, size, length), binary.LittleEndian, data)
	}
	var end layoutEnd
	if err := readBack(&end); err != nil || end.Magic != layoutMagic {
		return s, err
	}
	if int64(end.Segments) > size/int64(binary.Size(objfile.Segment{})) {
		return s, &symbolize.DamageError{Section: "cache entry", Offset: uint64(size), Cause: "its layout does not fit"}
	}
	l := objfile.Layout{Base: end.Base, Relative: end.Flags&relativeFlag != 0, Segments: make([]objfile.Segment, end.Segments)}
	if l.Relative {
		l.Base, l.SameBelow = 0, end.Base
	}
	bits := addrbits.Ignored{Tag: addrbits.Tag(end.Flags&tagFlags) << 32}
	if end.Flags&modeBitFlag != 0 {
		bits.Mode = 1
	}
	return storedLayout{addrbits.Hold(bits), l}, readBack(l.Segments)
}

// A cacheEntry is the container of a GSYM file that knows its build's layout.
type cacheEntry struct {
	index *gsym.File
	storedLayout
}

var entryFormat = objfile.Format{Name: "GSYM", Open: func(r io.ReaderAt, size int64) (objfile.Container, error) {
	index, err := gsym.OpenReader(r, size)
	if err != nil {
		return nil, err
	}
	layout, err := readLayout(r, size)
	return &cacheEntry{index, layout}, err
}}

func (e *cacheEntry) Identity() (debugfind.Identity, error) {
	return debugfind.Identity{Format: "GSYM", BuildID: e.index.BuildID()}, nil
}

func (e *cacheEntry) Layout() objfile.Layout                    { return e.layout }
func (e *cacheEntry) Section(string) (*io.SectionReader, error) { return nil, fs.ErrNotExist }

func (e *cacheEntry) Providers() []objfile.Provider {
	open := func(context.Context, *objfile.Target) (symbolize.Resolver, error) { return e.index, nil }
	return []objfile.Provider{{Name: gsym.Source, HasLines: true, Open: open}}
}

func readEntry(ctx context.Context, path, id string) (*answers, error) {
	data, info, err := regular.Open(path)
	if err != nil {
		return nil, err
	}
	contents, release := section.Open(data, info.Size()).Under(ctx)
	defer release()
	q, err := verify(contents, info.Size(), id)
	var f *objfile.File
	if err == nil { // from the descriptor that was checked, whatever becomes of its name
		found := &debugfind.File{Reader: data, Size: info.Size() - trailerSize, Path: path}
		f, err = objfile.OpenFound(found, debugfind.Identity{}, objfile.Formats(entryFormat))
	}
	if err != nil {
		data.Close()
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	a := newAnswers(f)
	a.cached, a.stored = true, io.NewSectionReader(data, 0, info.Size()-trailerSize)
	a.quality.Store(&q)
	return a, nil
}

// verify reads the whole entry, since GSYM itself would not show a changed byte.
func verify(r io.ReaderAt, size int64, id string) (quality, error) {
	var trailer [trailerSize]byte
	start := max(size-trailerSize, 0)
	damage := func(cause string) (quality, error) {
		return quality{}, &symbolize.DamageError{Section: "cache entry", Offset: uint64(start), Cause: cause}
	}
	if _, err := r.ReadAt(trailer[:], start); err != nil && err != io.EOF {
		return quality{}, err
	}
	if size < trailerSize || string(trailer[magicOffset:trailerSize-sumSize]) != trailerMagic {
		return damage("it is cut, or has no trailer")
	}
	sum := newSum(id)
	if _, err := io.Copy(sum, io.NewSectionReader(r, 0, size-sumSize)); err != nil {
		return quality{}, err
	}
	number := func(offset int) uint32 { return binary.LittleEndian.Uint32(trailer[offset:]) }
	if sum.Sum32() != number(trailerSize-sumSize) {
		return damage("wrong checksum")
	}
	return quality{rank: number(0), problems: number(4), stamp: number(8)}, nil
}

var errNoBetter = errors.New("the cache has an entry that is as good")

// write indexes source, which was assessed as q, unless that turns out no
// better than old, which may be nil.
func (c *cache) write(ctx context.Context, id string, source *objfile.File, q quality, old *answers, progress gsym.Option) error {
	path := c.path(id, q.suffix())
	err := atomicfile.Replace(path, 0o666, func(f *os.File) error {
		sum := newSum(id)
		w := io.MultiWriter(f, sum)
		summary, err := gsym.Write(ctx, w, source, gsym.BuildID([]byte(id)), progress)
		if err != nil {
			return err
		}
		// Damage that costs only a name or a line fails no lookup, and has come
		// to light only now.
		q.problems = max(q.problems, assess(ctx, source).problems)
		if err := ctx.Err(); err != nil {
			return err
		}
		q.problems = max(q.problems, uint32(len(summary.Problems)))
		if old != nil && !q.beats(*old.quality.Load()) {
			return errNoBetter
		}
		if err := writeLayout(w, source); err != nil {
			return err
		}
		trailer, _ := binary.Append(nil, binary.LittleEndian, []uint32{q.rank, q.problems, q.stamp})
		if _, err := w.Write(append(trailer, trailerMagic...)); err != nil {
			return err
		}
		return binary.Write(f, binary.LittleEndian, sum.Sum32())
	})
	if err != nil {
		return &fs.PathError{Op: "write", Path: path, Err: err}
	}
	if partial := c.path(id, partialSuffix); partial != path {
		os.Remove(partial)
	}
	return nil
}
