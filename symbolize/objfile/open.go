package objfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/symkit/symkit/internal/elffile"
	"github.com/symkit/symkit/internal/regular"
)

// ErrFormat means that a file is not of a format that this package reads.
var ErrFormat = errors.New("not an ELF file")

// Open opens the executable, library or debug file at path. It reads only the
// headers. Its errors are of type [*fs.PathError].
func Open(path string, opts ...Option) (*File, error) {
	r, info, err := regular.Open(path)
	if err != nil {
		return nil, err
	}
	f, err := open(path, r, info.Size(), opts)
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
	f, err := open(r.Name(), r, info.Size(), opts)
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
	return open("", r, size, opts)
}

func open(path string, r io.ReaderAt, size int64, opts []Option) (*File, error) {
	elf, err := openELF(r, size)
	if err != nil {
		return nil, err
	}
	f := &File{main: image{path: path, File: elf}}
	for _, opt := range opts {
		opt(&f.config)
	}
	if err := f.prepare(); err != nil {
		return nil, err
	}
	return f, nil
}

func openELF(r io.ReaderAt, size int64) (*elffile.File, error) {
	elf, err := elffile.Open(r, size)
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
