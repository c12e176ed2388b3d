package mlpd

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/problems"
	"github.com/symkit/symkit/symbolize"
)

const (
	fileMagic        = "\x01ZPM"
	bufferMagic      = "\x01LPM"
	bufferHeaderSize = 48

	maxBuffer = 64 << 20 // Mono's are 64 KiB unless one event needs more
	maxName   = 16 << 10
	maxDepth  = 1024 // Mono stops at 32
)

// Detect reports whether head, the first 4 KiB of a file, is the start of a
// log profile, gzipped or not.
func Detect(head []byte) bool {
	if zip, err := gzip.NewReader(bytes.NewReader(head)); err == nil {
		head, _ = io.ReadAll(io.LimitReader(zip, int64(len(fileMagic))))
	}
	return bytes.HasPrefix(head, []byte(fileMagic))
}

// A Header describes the process that was profiled.
type Header struct {
	Format    int // 16 or 17
	WordSize  int // 4 or 8
	Start     time.Time
	StartTime uint64 // Start on the clock of events; 0 before profiler version 3
	PID       uint32

	Arguments, Architecture, OS string
}

// A Reader streams the events of a profile, holding one buffer at a time. It is
// not safe for concurrent use.
type Reader struct {
	account  *budget.Account // grows with the bytes that are read
	in       window
	zip      *inflater
	header   Header // zero until it is whole
	buffer   decoder
	event    Event
	lost     bool // searching for a buffer header
	problems problems.List
}

// NewReader returns a reader of the profile in r, which may be gzipped.
func NewReader(r io.Reader) *Reader {
	account := budget.New(0, 0)
	return &Reader{account: account, in: window{source: r, account: account}}
}

// Header returns the file's header, or [io.EOF] if it is not all there yet.
func (r *Reader) Header() (Header, error) {
	if r.header.Format != 0 {
		return r.header, nil
	}
	if err := r.in.need(len(gzipMagic)); err != nil {
		return Header{}, err
	}
	if r.zip == nil && bytes.HasPrefix(r.in.rest(), []byte(gzipMagic)) {
		r.zip = newInflater(r.in.rest(), r.in.source, r.account)
		r.zip.failed = r.in.err
		r.in = window{source: r.zip}
	}
	err := r.readHeader()
	return r.header, err
}

func (r *Reader) readHeader() error {
	const versionsEnd = 8
	err := r.in.need(versionsEnd)
	head := r.in.rest()
	if !strings.HasPrefix(fileMagic, string(head[:min(len(head), len(fileMagic))])) {
		return damage(0, "not a Mono log profile")
	} else if err != nil {
		return err
	}
	h := Header{Format: int(head[6]), WordSize: int(head[7])}
	if h.Format != 16 && h.Format != 17 {
		return &symbolize.UnsupportedError{Section: sectionName, Offset: 6, Feature: fmt.Sprint("format ", h.Format)}
	}
	if h.WordSize != 4 && h.WordSize != 8 {
		return damage(7, "pointer size %d is neither 4 nor 8", h.WordSize)
	}
	size, hasClock := 30, head[4] >= 3
	if hasClock {
		size += 8
	}
	for _, text := range []*string{&h.Arguments, &h.Architecture, &h.OS} {
		if err := r.in.need(size + 4); err != nil {
			return err
		}
		n := binary.LittleEndian.Uint32(r.in.rest()[size:])
		if n > maxName {
			return damage(uint64(size), "header text of %d bytes is past the limit of %d", n, maxName)
		}
		size += 4 + int(n)
		if err := r.in.need(size); err != nil {
			return err
		}
		*text = strings.TrimRight(string(r.in.rest()[size-int(n):size]), "\x00")
	}
	c := cursor.Cursor{Data: r.in.rest(), Pos: versionsEnd}
	h.Start = time.UnixMilli(int64(c.U64()))
	if hasClock {
		h.StartTime = c.U64()
	}
	c.Skip(8) // timer overhead and flags
	h.PID = c.U32()
	r.header = h
	r.in.pos += size
	return nil
}

// Next returns the next event in the order of the file, which is that of time
// only within one thread. The event and its slices last until the next call.
//
// It returns [io.EOF] when no whole buffer is left, and can be called again once
// the file has grown. For a gzipped file that needs an [io.Seeker], and inflates
// from the start again. Damaged buffers are not errors: see [Reader.Problems].
func (r *Reader) Next() (*Event, error) {
	for d := &r.buffer; ; {
		if d.Left() == 0 {
			if err := r.nextBuffer(); err != nil {
				return nil, err
			}
			continue
		}
		at := d.Pos
		fault := d.decode(&r.event)
		r.event.Offset = r.in.offset() - uint64(len(d.Data)-at)
		if fault == "" {
			return &r.event, nil
		}
		if bytes.HasPrefix(d.Data[at:], []byte(bufferMagic)) {
			r.report(r.event.Offset, "a buffer's length runs into the next buffer")
			r.in.pos -= len(d.Data) - at
		} else {
			// Events have no length, and each builds on those before it.
			r.report(r.event.Offset, "event %#02x %s; the rest of its buffer is skipped", r.event.Tag, fault)
		}
		d.Cursor = cursor.Cursor{}
	}
}

func (r *Reader) nextBuffer() error {
	if _, err := r.Header(); err != nil {
		return err
	}
	for {
		if err := r.in.need(bufferHeaderSize); err != nil {
			return err
		}
		c := cursor.Cursor{Data: r.in.rest()}
		magic, size := c.Bytes(4), c.U32()
		if string(magic) != bufferMagic {
			r.search("no buffer starts here")
			continue
		} else if size > maxBuffer {
			r.search("a buffer's length is past the limit of 64 MiB")
			continue
		}
		d := decoder{mask: math.MaxUint64 >> (64 - 8*r.header.WordSize)}
		d.time, d.pointerBase, d.objectBase, d.thread, d.lastMethod = c.U64(), c.U64(), c.U64(), c.U64(), c.U64()
		end := bufferHeaderSize + int(size)
		if err := r.in.need(end); err != nil {
			return err
		}
		d.Data = r.in.rest()[bufferHeaderSize:end]
		r.in.pos += end
		r.buffer, r.lost = d, false
		return nil
	}
}

// search steps toward the next buffer header, and reports each gap once.
func (r *Reader) search(cause string) {
	if !r.lost {
		r.report(r.in.offset(), "%s; skipped to the next buffer", cause)
	}
	r.lost = true
	rest := r.in.rest()
	if i := bytes.Index(rest[1:], []byte(bufferMagic)); i >= 0 {
		r.in.pos += 1 + i
	} else {
		r.in.pos += len(rest) - len(bufferMagic) + 1
	}
}

func (r *Reader) report(offset uint64, format string, args ...any) {
	if !r.problems.Full() {
		r.problems.Add(damage(offset, format, args...))
	}
}

// Incomplete reports, after [io.EOF], whether the file ends inside its header,
// a buffer or its gzip stream: it is still being written, or was cut short.
func (r *Reader) Incomplete() bool {
	return r.header.Format == 0 || len(r.in.rest()) > 0 && !r.lost || r.zip != nil && r.zip.cut
}

// Problems returns the first 100 places where damage was skipped, each a
// [*symbolize.DamageError] with its offset in the inflated file.
func (r *Reader) Problems() []error { return r.problems.All() }
