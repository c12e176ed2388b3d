package objfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/symkit/symkit/internal/elffile"
	"github.com/symkit/symkit/internal/inflate"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/regular"
)

// ErrFormat means that a file is not of a format that this package reads.
var ErrFormat = errors.New("not an ELF file")

// Open opens the executable, library, relocatable object or debug file at
// path. It reads only the headers. Its errors are of type [*fs.PathError].
func Open(path string, opts ...Option) (*File, error) {
	c := newConfig(opts)
	at := c.placeOf(path)
	r, info, err := at.open()
	if err != nil {
		if failure, ok := errors.AsType[*fs.PathError](err); ok {
			failure.Path = path
		}
		return nil, err
	}
	f, err := open(c, at, r, info.Size())
	if err != nil {
		r.Close()
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	f.owned.add(r)
	return f, nil
}

// OpenFile is like [Open] for a file that is open already. The caller closes
// r, after the last lookup.
func OpenFile(r *os.File, opts ...Option) (*File, error) {
	info, err := regular.Stat(r)
	if err != nil {
		return nil, err
	}
	c := newConfig(opts)
	f, err := open(c, c.placeOf(r.Name()), r, info.Size())
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: r.Name(), Err: err}
	}
	return f, nil
}

// OpenBytes opens a file that is in memory, and must not change while in use.
func OpenBytes(data []byte, opts ...Option) (*File, error) {
	return OpenReader(bytes.NewReader(data), int64(len(data)), opts...)
}

// OpenReader opens the file of size bytes in r, which lookups go on reading,
// from several goroutines at once. A read that fails is tried again by the
// next lookup that needs it.
func OpenReader(r io.ReaderAt, size int64, opts ...Option) (*File, error) {
	return open(newConfig(opts), place{}, r, size)
}

func open(c config, at place, r io.ReaderAt, size int64) (*File, error) {
	f := &File{config: c}
	var err error
	if f.main, err = f.openImage(at, r, size); err != nil {
		return nil, err
	}
	f.loaded = sync.OnceValue(f.main.loadedSegments)
	f.mapped = sync.OnceValue(f.mappedRanges)
	f.buildChain()
	return f, nil
}

func (f *File) openImage(at place, r io.ReaderAt, size int64) (*image, error) {
	elf, err := f.openELF(r, size)
	if err != nil {
		return nil, err
	}
	if elf.Type == elffile.Relocatable {
		elf.Place(f.sectionAddrs)
	}
	hasDWARF := elf.Section(".debug_info") != nil || elf.Section(".zdebug_info") != nil
	return &image{File: elf, at: at, hasDWARF: hasDWARF, memory: &f.memory}, nil
}

func (f *File) openELF(r io.ReaderAt, size int64) (*elffile.File, error) {
	elf, err := elffile.Open(r, size)
	if err == nil {
		f.memory.Add(meter.Slice(elf.Sections), 16*len(elf.Sections), meter.Slice(elf.Segments)) // with their names
		elf.Decompress = func(name string, method uint32, stored *io.SectionReader, size uint64) (*io.SectionReader, error) {
			return inflate.New(name, method, stored, size, &f.memory)
		}
	}
	if !errors.Is(err, elffile.ErrNotELF) {
		return elf, err
	}
	start := make([]byte, max(0, min(size, 64)))
	n, _ := r.ReadAt(start, 0) // it only adds to the message
	return nil, fmt.Errorf("%w: %s", ErrFormat, describe(string(start[:n])))
}

// describe says what a file that starts so seems to be.
func describe(start string) string {
	switch {
	case start == "":
		return "it is empty"
	case strings.HasPrefix(elffile.Magic, start):
		return "it is cut short"
	case strings.HasPrefix(start, "!<arch>\n"):
		return "it is an archive"
	case strings.HasPrefix(start, "\x00asm"):
		return "it is a WebAssembly module"
	case !strings.ContainsFunc(start, func(r rune) bool { return r < '\t' || r == utf8.RuneError }):
		return "it is text"
	}
	return fmt.Sprintf("it starts with % x", start[:min(len(start), 4)])
}
