package objfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/elffile"
	"github.com/symkit/symkit/internal/machofile"
	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/internal/section"
)

// ErrFormat means that a file is not of a format that this package reads.
var ErrFormat = errors.New("not an ELF, Mach-O or PE file")

// ErrArch means that a Mach-O file lacks the architecture that was asked for.
// An error that matches it names those that the file has.
var ErrArch = machofile.ErrArch

// Open opens the executable, library, relocatable object or debug file at
// path, which may also be a .dSYM folder. It reads only the headers. Its errors
// are of type [*fs.PathError].
func Open(path string, opts ...Option) (*File, error) {
	c := newConfig(opts)
	at, r, info, err := c.placeOf(path).openFileOrBundle()
	if err != nil {
		if failure, ok := errors.AsType[*fs.PathError](err); ok {
			failure.Path = path
		}
		return nil, err
	}
	f, err := open(c, at, r, info.Size(), info)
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
	f, err := open(c, c.placeOf(r.Name()), r, info.Size(), info)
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
	return open(newConfig(opts), place{}, r, size, nil)
}

func open(c config, at place, r io.ReaderAt, size int64, info fs.FileInfo) (*File, error) {
	account := section.AccountOf(r) // which it has if it is part of another file
	if account == nil {
		account = budget.New(section.Stored(r, size), c.budget)
	}
	f := &File{ctx: context.Background(), file: &file{holder: budget.Hold(account), config: c, account: account}}
	f.memory.Account, f.inflated.Memory.Account = account, account
	var err error
	if f.main, err = f.openImage(at, r, size); err != nil {
		return nil, err
	}
	f.remember(f.main, info)
	f.arch = f.main.arch() // which its debug file must have too
	f.loaded = sync.OnceValue(f.main.segments)
	f.mapped = sync.OnceValue(f.mappedRanges)
	f.buildChain()
	return f, nil
}

func (f *File) openImage(at place, stored io.ReaderAt, size int64) (*image, error) {
	r := section.NewReader(stored, f.account)
	for _, open := range formats {
		switch format, err := open(f, r, size); err {
		case nil:
			m := &image{format: format, contents: r, size: size, stored: section.Stored(stored, size), at: at, hasDWARF: format.hasSection(".debug_info")}
			m.aliases = sync.OnceValue(at.aliases)
			return m, nil
		case errOtherFormat:
		default:
			return nil, err
		}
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
	case strings.HasPrefix(start, "\xca\xfe\xba\xbe"):
		return "it is a Java class"
	case strings.HasPrefix(start, "Microsoft C/C++ MSF"):
		return "it is a PDB file"
	case strings.HasPrefix(start, "MZ") && strings.Contains(start, "\x00"):
		return "it is a DOS program, or is cut short"
	case strings.HasPrefix(start, "\x00asm"):
		return "it is a WebAssembly module"
	case !strings.ContainsFunc(start, func(r rune) bool { return r < '\t' || r == utf8.RuneError }):
		return "it is text"
	}
	return fmt.Sprintf("it starts with % x", start[:min(len(start), 4)])
}
