package mlpd

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
)

const (
	sectionName = "Mono profile"

	gzipMagic = "\x1f\x8b"
	readSize  = 64 << 10
)

func damage(offset uint64, format string, args ...any) error {
	return &symbolize.DamageError{Section: sectionName, Offset: offset, Cause: fmt.Sprintf(format, args...)}
}

// A window holds the bytes that have been read and not yet decoded.
type window struct {
	source  io.Reader
	account *budget.Account // gets the bytes that are read, unless they are inflated
	err     error           // of a read that also gave bytes
	data    []byte
	pos     int
	base    uint64 // the offset of data[0]
}

func (w *window) rest() []byte   { return w.data[w.pos:] }
func (w *window) offset() uint64 { return w.base + uint64(w.pos) }

// need reads until the rest has n bytes. It grows with the bytes that arrive,
// since n is a claim.
func (w *window) need(n int) error {
	for len(w.rest()) < n {
		if err := w.err; err != nil {
			w.err = nil
			return err
		}
		if len(w.data) == cap(w.data) {
			w.base = w.offset()
			w.data, w.pos = w.data[:copy(w.data, w.rest())], 0
			// Room for as much again keeps the copying linear.
			w.data = slices.Grow(w.data, max(readSize, len(w.data)))
		}
		got, err := w.source.Read(w.data[len(w.data):cap(w.data)])
		w.data = w.data[:len(w.data)+got]
		w.account.Grant(int64(got))
		if got == 0 && err != nil {
			return err
		}
		if err != io.EOF {
			w.err = err
		}
	}
	return nil
}

// An inflater reads a gzip stream that may still be growing. Where the stream
// ends for now it gives io.EOF. Package gzip cannot go on from there, so once
// there is more, the inflater starts again and drops what it has delivered.
type inflater struct {
	source    io.Reader
	stored    io.Reader // source, from the start of the stream
	zip       *gzip.Reader
	account   *budget.Account
	granted   uint64 // the most that has been consumed
	failed    error  // a read of source, until Read has told of it
	consumed  uint64 // of source
	inflated  uint64 // by zip
	delivered uint64
	ended     bool
	cut       bool // it ended before the gzip trailer
	err       error
}

func newInflater(head []byte, source io.Reader, account *budget.Account) *inflater {
	return &inflater{source: source, account: account, granted: uint64(len(head)), stored: io.MultiReader(bytes.NewReader(head), source)}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func (z *inflater) readStored(p []byte) (int, error) {
	n, err := z.stored.Read(p)
	z.consumed += uint64(n)
	if z.consumed > z.granted {
		z.account.Grant(int64(z.consumed - z.granted))
		z.granted = z.consumed
	}
	// Package gzip gives io.ErrUnexpectedEOF for the end of a file too.
	if err != nil && err != io.EOF {
		z.failed, err = err, io.EOF
	}
	return n, err
}

func (z *inflater) Read(p []byte) (n int, err error) {
	if z.ended && z.err == nil && z.failed == nil {
		if err := z.restart(); err != nil {
			return 0, err
		}
	}
	for n == 0 && z.err == nil && !z.ended {
		n, err = z.inflate(p)
		z.inflated += uint64(n)
		fresh := int(z.inflated - min(z.inflated, z.delivered))
		n = copy(p, p[n-fresh:n])
		z.delivered += uint64(n)
		z.note(err)
		if err := z.account.Spend(int64(n)); err != nil {
			z.err = section.Exceeded(sectionName, z.inflated, err)
		}
	}
	switch {
	case n > 0:
		return n, nil
	case z.err != nil:
		return 0, z.err
	case z.failed != nil:
		err, z.failed = z.failed, nil
		return 0, err
	}
	return 0, io.EOF
}

func (z *inflater) inflate(p []byte) (n int, err error) {
	if z.zip == nil {
		if z.zip, err = gzip.NewReader(readerFunc(z.readStored)); err != nil {
			return 0, err
		}
	}
	return z.zip.Read(p)
}

// note takes the outcome of a read from the gzip stream.
func (z *inflater) note(err error) {
	var corrupt flate.CorruptInputError
	switch {
	case err == io.EOF || err == io.ErrUnexpectedEOF:
		z.ended, z.cut = true, err != io.EOF
	case errors.As(err, &corrupt) || err == gzip.ErrChecksum || err == gzip.ErrHeader:
		z.err = damage(z.inflated, "bad gzip data: %v", err)
	default:
		z.err = err
	}
}

// restart goes back to the start of the stream, if that has grown.
func (z *inflater) restart() error {
	if _, err := io.ReadFull(z.source, make([]byte, 1)); err != nil {
		return err
	}
	err := errors.ErrUnsupported
	if s, ok := z.source.(io.Seeker); ok {
		_, err = s.Seek(-int64(z.consumed)-1, io.SeekCurrent)
	}
	if err != nil {
		z.err = fmt.Errorf("a gzipped Mono profile grew, and following it needs to seek: %w", err)
		return z.err
	}
	*z = inflater{source: z.source, stored: z.source, account: z.account, granted: z.granted, delivered: z.delivered}
	return nil
}
