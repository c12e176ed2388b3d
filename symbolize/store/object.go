package store

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"sync/atomic"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/gsym"
	"github.com/symkit/symkit/symbolize/objfile"
)

// An object is an entry in a bucket: a head, and then its contents in blocks that
// each have a checksum. As an [io.ReaderAt] it gives the contents, verified.
type object struct {
	budget.Holder // which also makes decoders pass their contexts on
	head
	tier      *tier
	id, grade string
	quality   quality
	landmarks section.Landmarks
	layout    storedLayout

	replaced atomic.Bool // or removed, since it was opened
	damaged  atomic.Bool
}

// A head starts an object. The landmarks, the layout and a checksum follow it.
type head struct {
	Magic                 [8]byte
	HeadSize              uint32 // with all that follows it
	Rank, Problems, Stamp uint32
	Size                  int64    // of the contents
	Digest                [32]byte // of the contents
	Start                 [48]byte // of the contents: GSYM's header
}

var objectMagic = [8]byte([]byte("SYMKIT02"))

const (
	blockSize  = 1 << 10
	framedSize = blockSize + sumSize

	usualHead = 16 << 10 // enough for four million functions
	maxHead   = 16 << 20
	maxEntry  = 1<<32 + maxHead // GSYM's limit, and a layout
)

// blockSum ties a block to its place in these very contents, so that no part of
// an object that has taken their name passes.
func (h *head) blockSum(number int64, data []byte) uint32 {
	seed := binary.LittleEndian.Uint32(h.Digest[:]) + uint32(number)
	return crc32.Update(seed, castagnoli, data)
}

// framed returns where a byte of the contents lies in the object, if it starts a
// block or is the end.
func (h *head) framed(offset int64) int64 {
	return int64(h.HeadSize) + offset + (offset+blockSize-1)/blockSize*sumSize
}

// functions returns what GSYM's header says of the table of starts.
func (h *head) functions() (count, startSize int64, base uint64) {
	return int64(binary.LittleEndian.Uint32(h.Start[16:])), int64(h.Start[6]), binary.LittleEndian.Uint64(h.Start[8:])
}

// newObject returns the bytes of the object for some contents, which it goes on reading.
func newObject(id string, contents *io.SectionReader, q quality, entry *objfile.File) (*io.SectionReader, error) {
	h := head{Magic: objectMagic, Rank: q.rank, Problems: q.problems, Stamp: q.stamp, Size: contents.Size()}
	digest := sha256.New()
	if _, err := io.Copy(digest, io.NewSectionReader(contents, 0, h.Size)); err != nil {
		return nil, err
	}
	digest.Sum(h.Digest[:0])
	if _, err := contents.ReadAt(h.Start[:], 0); err != nil {
		return nil, err
	}
	var rest bytes.Buffer
	count, startSize, base := h.functions()
	for i := int64(0); i < count; i += section.LandmarkStride {
		var start [8]byte
		if _, err := contents.ReadAt(start[:startSize], int64(len(h.Start))+i*startSize); err != nil {
			return nil, err
		}
		binary.Write(&rest, binary.LittleEndian, base+binary.LittleEndian.Uint64(start[:]))
	}
	writeLayout(&rest, entry)
	h.HeadSize = uint32(binary.Size(h) + rest.Len() + sumSize)
	encoded, _ := binary.Append(nil, binary.LittleEndian, h)
	encoded = appendSum(id, append(encoded, rest.Bytes()...))
	return io.NewSectionReader(&framer{head: h, encoded: encoded, contents: contents}, 0, h.framed(h.Size)), nil
}

// A framer makes the bytes of an object as they are read, since a client may
// read them twice, to sign them or to try again.
type framer struct {
	head
	encoded  []byte // the head, with all that follows it
	contents io.ReaderAt
}

func (f *framer) ReadAt(p []byte, offset int64) (n int, err error) {
	if offset < int64(len(f.encoded)) {
		n = copy(p, f.encoded[offset:])
	}
	block := make([]byte, framedSize)
	for n < len(p) {
		at := offset + int64(n) - int64(f.HeadSize)
		number := at / framedSize
		data := block[:min(blockSize, f.Size-number*blockSize)]
		if _, err := f.contents.ReadAt(data, number*blockSize); err != nil {
			return n, err
		}
		n += copy(p[n:], binary.LittleEndian.AppendUint32(data, f.blockSum(number, data))[at%framedSize:])
	}
	return n, nil
}

// get returns a part of an object, which is shorter if that ends first.
func (t *tier) get(ctx context.Context, name string, offset, length int64) ([]byte, error) {
	data := bytes.NewBuffer(make([]byte, 0, length+bytes.MinRead))
	err := t.copyRange(ctx, data, name, offset, length)
	return data.Bytes(), err
}

func damagedObject(name string, offset int64, cause string) error {
	return &symbolize.DamageError{Section: name, Offset: uint64(offset), Cause: cause}
}

// open reads the head of an object.
func (t *tier) open(ctx context.Context, id, grade string) (*object, error) {
	o, name := &object{tier: t, id: id, grade: grade}, objectName(id, grade)
	data, err := t.get(ctx, name, 0, usualHead)
	if err != nil {
		return nil, err
	}
	fixed, err := binary.Decode(data, binary.LittleEndian, &o.head)
	if err != nil || o.Magic != objectMagic || o.HeadSize > maxHead {
		return nil, damagedObject(name, 0, "it is cut, or has no head")
	}
	if o.HeadSize > usualHead {
		if data, err = t.get(ctx, name, 0, int64(o.HeadSize)); err != nil {
			return nil, err
		}
	}
	data, ok := cutSum(id, data[:min(len(data), int(o.HeadSize))])
	if !ok {
		return nil, damagedObject(name, 0, "wrong checksum")
	}
	count, _, _ := o.functions()
	landmarks := (count + section.LandmarkStride - 1) / section.LandmarkStride
	if o.Size < int64(len(o.Start)) || o.Size > maxEntry || int64(fixed)+8*landmarks > int64(len(data)) {
		return nil, damagedObject(name, 0, "its sizes do not fit")
	}
	o.landmarks = make(section.Landmarks, landmarks)
	binary.Decode(data[fixed:], binary.LittleEndian, []uint64(o.landmarks))
	if o.layout, err = readLayout(bytes.NewReader(data), int64(len(data))); err != nil {
		return nil, err
	}
	o.quality = quality{rank: o.Rank, problems: o.Problems, stamp: o.Stamp}
	o.Holder = budget.Hold(budget.New(o.Size, 0))
	return o, nil
}

// answers makes no request.
func (o *object) answers() (*answers, error) {
	format := objfile.Format{Name: "GSYM", Open: func(r io.ReaderAt, size int64) (objfile.Container, error) {
		index, err := gsym.OpenReader(r, size)
		return &cacheEntry{index, o.layout}, err
	}}
	f, err := objfile.OpenReader(o, o.Size, objfile.Formats(format))
	if err != nil {
		return nil, err
	}
	a := newAnswers(f)
	a.cached, a.remote = true, o
	a.quality.Store(&o.quality)
	return a, nil
}

// Landmarks spares a lookup the search for its part of the table of functions.
func (o *object) Landmarks() section.Landmarks { return o.landmarks }

func (o *object) name() string { return objectName(o.id, o.grade) }

func (o *object) ReadAt(p []byte, offset int64) (int, error) {
	return o.ReadAtContext(context.Background(), p, offset)
}

var errReplaced = errors.New("it has been replaced or removed")

// ReadAtContext fails with no error that a decoder would remember, since the
// object may be mended.
func (o *object) ReadAtContext(ctx context.Context, p []byte, offset int64) (int, error) {
	end := offset + int64(len(p))
	switch {
	case offset < 0 || end > o.Size:
		return 0, io.EOF
	case len(p) == 0:
		return 0, nil
	case end <= int64(len(o.Start)):
		return copy(p, o.Start[offset:]), nil
	}
	err := o.read(ctx, p, offset)
	switch {
	case err == nil:
		return len(p), nil
	case ctx.Err() != nil:
		return 0, ctx.Err()
	case o.isReplaced(ctx):
		err = errReplaced
	case symbolize.IsPermanent(err):
		o.damaged.Store(true)
	case err != fs.ErrNotExist:
		return 0, err
	}
	return 0, &bucketError{o.name(), err}
}

// read fills p in one request, from blocks that it has verified.
func (o *object) read(ctx context.Context, p []byte, offset int64) error {
	at, end := offset-offset%blockSize, min((offset+int64(len(p))+blockSize-1)/blockSize*blockSize, o.Size)
	data, err := o.tier.get(ctx, o.name(), o.framed(at), o.framed(end)-o.framed(at))
	if err != nil {
		return err
	}
	for ; at < end; at += blockSize {
		size := int(min(blockSize, end-at))
		if len(data) < size+sumSize {
			return damagedObject(o.name(), o.framed(at), "it is cut short")
		}
		if o.blockSum(at/blockSize, data[:size]) != binary.LittleEndian.Uint32(data[size:]) {
			return damagedObject(o.name(), o.framed(at), "wrong checksum")
		}
		p, data = p[copy(p, data[max(offset-at, 0):size]):], data[size+sumSize:]
	}
	return nil
}

// isReplaced looks at the head again, to explain a read that failed.
func (o *object) isReplaced(ctx context.Context) bool {
	if !o.replaced.Load() {
		if now, err := o.tier.open(ctx, o.id, o.grade); err == fs.ErrNotExist || err == nil && now.Digest != o.Digest {
			o.replaced.Store(true)
		}
	}
	return o.replaced.Load()
}

// verify reads all of the object.
func (o *object) verify(ctx context.Context) error {
	piece := make([]byte, min(o.Size, 8<<20))
	for at := int64(0); at < o.Size; at += int64(len(piece)) {
		if err := o.read(ctx, piece[:min(int64(len(piece)), o.Size-at)], at); err != nil {
			return err
		}
	}
	return nil
}
