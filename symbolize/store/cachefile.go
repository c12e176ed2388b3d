package store

import (
	"context"
	"encoding/binary"
	"errors"
	"hash"
	"hash/crc32"
	"io"
	"io/fs"
	"os"

	"github.com/symkit/symkit/internal/atomicfile"
	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/gsym"
	"github.com/symkit/symkit/symbolize/objfile"
)

// An entry's file is GSYM and then a trailer, which other readers ignore: the
// three numbers of its quality, trailerMagic, and a checksum.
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

// A gsymFile keeps the descriptor that was checked, whatever becomes of its name.
type gsymFile struct {
	*gsym.File
	data *os.File
}

func (f gsymFile) Close() error { return errors.Join(f.File.Close(), f.data.Close()) }

func readEntry(ctx context.Context, path, id string) (*answers, error) {
	data, info, err := regular.Open(path)
	if err != nil {
		return nil, err
	}
	contents, release := section.Open(data, info.Size()).Under(ctx)
	defer release()
	q, err := verify(contents, info.Size(), id)
	var index *gsym.File
	if err == nil {
		index, err = gsym.OpenReader(data, info.Size()-trailerSize)
	}
	if err != nil {
		data.Close()
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return &answers{file: gsymFile{index, data}, quality: q, cached: true}, nil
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
		if old != nil && !q.beats(old.quality) {
			return errNoBetter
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
