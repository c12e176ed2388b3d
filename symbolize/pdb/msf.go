package pdb

import (
	"context"
	"encoding/binary"
	"io"
	"strings"

	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/section"
)

const (
	msfMagic  = "Microsoft C/C++ MSF 7.00\r\n\x1aDS\x00\x00\x00"
	msfzMagic = "Microsoft MSFZ Container\r\n\x1aALD\x00\x00"
	oldMagic  = "Microsoft C/C++ program database"

	nilStream = 0xFFFFFFFF // as a size
	noStream  = 0xFFFF     // as a stream's number
)

var le = binary.LittleEndian

// A stream is one of the numbered parts of a PDB.
type stream struct {
	contents io.ReaderAt
	size     int64
}

// A reader hands the context of a lookup down to the file. Package section does
// that only for a reader that holds an account.
type reader struct {
	holder
	read func(ctx context.Context, p []byte, offset int64) (int, error)
}

func (r *reader) ReadAt(p []byte, offset int64) (int, error) {
	return r.read(context.Background(), p, offset)
}

func (r *reader) ReadAtContext(ctx context.Context, p []byte, offset int64) (int, error) {
	return r.read(ctx, p, offset)
}

// A paged stream is stored in pages, which may lie anywhere in the file.
type paged struct {
	file     io.ReaderAt
	pages    []byte // a number of four bytes for each
	pageSize int64
}

// read reads each run of adjacent pages at once. The bytes must lie within the stream.
func (s *paged) read(ctx context.Context, p []byte, offset int64) (n int, err error) {
	page := func(i int64) int64 { return int64(le.Uint32(s.pages[4*i:])) }
	for n < len(p) && err == nil {
		at, left := offset+int64(n), int64(len(p)-n)
		first, skip := at/s.pageSize, at%s.pageSize
		count := int64(1)
		for count*s.pageSize-skip < left && page(first+count) == page(first)+count {
			count++
		}
		var got int
		got, err = section.ReadAt(ctx, s.file, p[n:n+int(min(left, count*s.pageSize-skip))], page(first)*s.pageSize+skip)
		n += got
	}
	return n, err
}

// openContainer reads the directory of streams.
func (f *File) openContainer(r io.ReaderAt, size int64) error {
	file := section.New("PDB header", io.NewSectionReader(r, 0, size))
	magic, err := file.Bytes(0, min(file.Size, uint64(len(msfMagic))))
	switch {
	case err != nil:
		return err
	case string(magic) == msfzMagic:
		return f.openMSFZ(r, file)
	case string(magic) == oldMagic:
		return file.Unsupported(0, "PDB 2.0")
	case !strings.HasPrefix(string(magic), msfMagic[:24]):
		return ErrFormat
	}
	header, err := file.Bytes(32, 20)
	if err != nil {
		return err
	}
	pageSize, directorySize := int64(le.Uint32(header)), int64(le.Uint32(header[12:]))
	if pageSize < 512 || pageSize > 1<<16 || pageSize&(pageSize-1) != 0 {
		return file.Damage(32, "the page size is %d", pageSize)
	}
	if directorySize > size {
		return file.Damage(44, "the directory is larger than the file")
	}
	inPages := func(pages []byte) io.ReaderAt { return &reader{f.holder, (&paged{r, pages, pageSize}).read} }
	listSize := func(size int64) int64 { return 4 * ((size + pageSize - 1) / pageSize) }

	// The header lists the pages that list the pages of the directory.
	data, err := file.Bytes(52, uint64(listSize(listSize(directorySize))))
	if err != nil {
		return err
	}
	var directory *section.Section
	for _, size := range []int64{listSize(directorySize), directorySize} {
		directory = section.New("PDB directory", io.NewSectionReader(inPages(data), 0, size))
		if data, err = f.read(directory, 0, directory.Size); err != nil {
			return err
		}
	}
	c := cursor.Cursor{Data: data}
	sizes := c.Bytes(4 * uint64(c.U32()))
	f.streams = make([]stream, min(len(sizes)/4, noStream))
	for i := range f.streams {
		if n := int64(le.Uint32(sizes[4*i:])); n != nilStream {
			f.streams[i] = stream{inPages(c.Bytes(uint64(listSize(n)))), min(n, size)}
		}
	}
	if c.Short() {
		return directory.Damage(0, "it is cut short")
	}
	f.memory.Add(len(data), meter.Slice(f.streams), len(f.streams)*(meter.Of[paged]()+meter.Of[reader]()))
	return nil
}

// stream returns an empty section for a stream that does not exist.
func (f *File) stream(name string, number uint32) *section.Section {
	if number >= uint32(len(f.streams)) || f.streams[number].size == 0 {
		return section.New(name, nil)
	}
	s := &f.streams[number]
	return section.New(name, io.NewSectionReader(s.contents, 0, s.size))
}

// read charges the budget, since streams can share pages and records can share bytes.
func (f *File) read(s *section.Section, offset, size uint64) ([]byte, error) {
	if offset > s.Size || size > s.Size-offset {
		return nil, s.Damage(offset, "%d bytes reach past its end", size)
	} else if size == 0 {
		return nil, nil
	}
	if err := f.afford(s, offset, size); err != nil {
		return nil, err
	}
	w := section.Window{Context: f.ctx}
	return w.Read(s, offset, size, size)
}

// afford counts the decoding of so many bytes, unless the budget is gone or the context has ended.
func (f *File) afford(s *section.Section, offset, size uint64) error {
	if err := f.ctx.Err(); err != nil {
		return err
	}
	if size > section.MaxRead {
		return s.Unsupported(offset, "a table of %d bytes", size)
	}
	err := f.memory.Account.Fits(int64(size))
	if err == nil {
		err = f.memory.Account.Afford(int64(size))
	}
	return section.Exceeded(s.Name, offset, err)
}

// nextRecord reads a symbol or a type. If it is damaged, c is left short.
func nextRecord(c *cursor.Cursor) (kind uint16, body cursor.Cursor) {
	body.Data = c.Bytes(uint64(c.U16()))
	if kind = body.U16(); body.Short() {
		c.Fail()
	}
	return kind, body
}
