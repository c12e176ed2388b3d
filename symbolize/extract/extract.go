// Package extract writes an ELF debug file with only what symbolizing needs, for
// an agent to upload in place of the binary. It is a package of its own so that
// other importers do not link its compressors.
//
// The extract gives the answers that the original gives, to package objfile and to
// llvm-symbolizer, whether it is opened alone or found as a debug file. It keeps:
//
//   - the notes, and the program headers, so that file offsets convert as before;
//   - the symbol tables, and what names the stubs of the PLT, which is the only code;
//   - the sections of DWARF that lookups read, and links to other debug files;
//   - Go's table, its inline trees, and the runtime's record that locates them;
//   - .eh_frame if there is no .symtab, for function bounds.
//
// A debugger will miss the locations of variables, macros and call frames. Only the
// one file is read: extract from a separate debug file, a dwz supplement or a .dwp
// file each by itself. Offsets into a relocatable object are lost, and so are the
// hashes that stand in for a missing build ID.
//
// # Layout
//
// Sections keep their numbers. A loaded one that is dropped becomes SHT_NOBITS, and
// any other SHT_NULL. Loaded segments keep the offsets of the original, as with
// eu-strip, so they do not lead to bytes of the extract.
//
// Go's parts follow as sections that have an address but are not loaded, which lets
// them be compressed: .gopclntab, .go.module, and .go.data for the rest. The
// original .gopclntab stays for its symbols, as .gopclntab.nobits.
package extract

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/symkit/symkit/internal/atomicfile"
	"github.com/symkit/symkit/internal/format/elffile"
	"github.com/symkit/symkit/internal/format/inflate"
	"github.com/symkit/symkit/internal/regular"
)

// ErrFormat means that a file is not ELF.
var ErrFormat = elffile.ErrNotELF

// A Method is a way to compress sections.
type Method uint32

// The methods, as ELF numbers them. LLVM reads Zstd from version 16 on.
const (
	None Method = 0
	Zlib Method = inflate.Zlib
	Zstd Method = inflate.Zstd
)

// An Option changes how an extract is written.
type Option func(*config)

type config struct {
	method   Method
	chosen   bool // by the caller
	progress func(written int64)
}

// Compress sets the method for DWARF and Go's table. Symbol tables stay plain,
// since LLVM could not read them otherwise.
//
// The default is [Zlib], which is quick and which all tools read. For a Go program
// it is [Zstd], which makes up for the table that other debug files leave out.
func Compress(m Method) Option { return func(c *config) { c.method, c.chosen = m, true } }

// Progress has report called now and then with the number of bytes written so far.
func Progress(report func(written int64)) Option { return func(c *config) { c.progress = report } }

// Write streams the extract of the ELF file of size bytes in r to w. It holds no
// DWARF in memory, and makes no temporary file.
//
// The header has to tell the size of what follows, so Write compresses twice,
// first only to count. [WriteFile] does so once, and writes the same bytes.
func Write(ctx context.Context, w io.Writer, r io.ReaderAt, size int64, opts ...Option) error {
	return withPlan(ctx, r, size, opts, func(p *plan) error {
		counted, err := p.write(ctx, io.Discard, 0, nil)
		if err != nil {
			return err
		}
		written, err := p.writeBuffered(ctx, w, counted)
		if err == nil && written != counted {
			err = errors.New("the file changed while it was read")
		}
		return err
	})
}

// WriteFile writes the extract of the ELF file at path to out, whole or not at all.
// If the process is killed, a temporary file may stay beside out, but on the usual
// file systems of Linux never a partial one.
func WriteFile(ctx context.Context, out, path string, opts ...Option) error {
	r, info, err := regular.Open(path)
	if err != nil {
		return err
	}
	defer r.Close()
	if old, err := os.Stat(out); err == nil && os.SameFile(old, info) {
		return fmt.Errorf("%s is the input, and will not be overwritten", out)
	}
	err = withPlan(ctx, r, info.Size(), opts, func(p *plan) error {
		return atomicfile.WriteLarge(out, func(f *os.File) error {
			headersAt, err := p.writeBuffered(ctx, f, 0)
			if err == nil {
				_, err = f.WriteAt(p.fileHeader(headersAt), 0)
			}
			return err
		})
	})
	if err != nil {
		return fmt.Errorf("extracting from %s: %w", path, err)
	}
	return nil
}

func withPlan(ctx context.Context, r io.ReaderAt, size int64, opts []Option, use func(*plan) error) error {
	c := config{method: Zlib}
	for _, opt := range opts {
		opt(&c)
	}
	if c.method > Zstd {
		return fmt.Errorf("unknown method of compression %d", c.method)
	}
	f, err := elffile.Open(r, size)
	if err != nil {
		return err
	}
	var inflated inflate.Group // for Go's table, if the input is an extract itself
	defer inflated.Close()
	inflated.Memory.Account, f.Decompress = f.Account(), inflated.Open
	f, release := f.Under(ctx)
	defer release()
	p, err := newPlan(ctx, f, c)
	if err != nil {
		return err
	}
	return errors.Join(use(p), inflated.Taint())
}

func (p *plan) writeBuffered(ctx context.Context, w io.Writer, headersAt uint64) (uint64, error) {
	buffered := bufio.NewWriterSize(w, 64<<10)
	headersAt, err := p.write(ctx, buffered, headersAt, p.progress)
	if err != nil {
		return 0, err
	}
	return headersAt, buffered.Flush()
}
