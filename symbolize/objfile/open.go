package objfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/format/machofile"
	"github.com/symkit/symkit/internal/format/zipfile"
	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/internal/section"
)

// ErrFormat means that a file is not of a format that this package reads, nor of
// one given to [Formats].
var ErrFormat = errors.New("not an ELF, Mach-O or PE file, nor of another known format")

// ErrArch means that a Mach-O file lacks the architecture that was asked for.
// An error that matches it names those that the file has.
var ErrArch = machofile.ErrArch

// Open opens the executable, library, relocatable object or debug file at
// path, which may also be a .dSYM folder, or an uncompressed member of a zip
// archive, as in "base.apk!/lib/libx.so". It reads only the headers, but all of
// a WebAssembly module. Its errors are of type [*fs.PathError].
func Open(path string, opts ...Option) (*File, error) {
	c := newConfig(opts)
	at, r, err := c.openPath(path)
	if err != nil {
		return nil, err
	}
	info := r.Info
	if r.IsMember() {
		info = nil
	}
	f, err := open(c, at, r.Reader, r.Size, info)
	if err != nil {
		r.Reader.Close()
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	f.owned.add(r.Reader)
	return f, nil
}

// openPath opens path, or else the one file in that bundle, and returns which.
func (c *config) openPath(path string) (regular.Path, *zipfile.File, error) {
	at := regular.Within(c.root, path)
	r, err := zipfile.Open(at)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		switch files := at.Bundled(); len(files) {
		case 0:
		case 1:
			at = files[0]
			r, err = zipfile.Open(at)
		default:
			err = &fs.PathError{Op: "open", Err: fmt.Errorf("it holds several files: name one, such as %s", files[0])}
		}
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		failure.Path = path
	}
	return at, r, err
}

// OpenFile is like [Open] for a file that is open already. The caller closes
// r, after the last lookup.
func OpenFile(r *os.File, opts ...Option) (*File, error) {
	info, err := regular.Stat(r)
	if err != nil {
		return nil, err
	}
	c := newConfig(opts)
	f, err := open(c, regular.Within(c.root, r.Name()), r, info.Size(), info)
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
	return open(newConfig(opts), regular.Path{}, r, size, nil)
}

func open(c config, at regular.Path, r io.ReaderAt, size int64, info fs.FileInfo) (*File, error) {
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
	if m, ok := f.main.native.(*machOFile); ok {
		f.arch = m.Arch() // which its debug file must have too
	}
	f.foundLines.Store(f.main.hasLines())
	f.layout = sync.OnceValue(f.readLayout)
	f.mapped = sync.OnceValue(f.mappedRanges)
	f.bits = f.readPointerBits()
	f.bitsHolder = f.bits.hold()
	f.buildChain()
	return f, nil
}
