package etw

import (
	"bytes"
	"container/heap"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/problems"
	"github.com/symkit/symkit/internal/section"
)

const (
	defaultWindow  = 64 << 20
	recordOverhead = 96 // what a waiting record takes beside its payload
	recordWork     = 64 // to sort and decode a record, beside its bytes
)

// A Reader streams, in order of time, the records of an .etl file that are
// about code. It is not safe for concurrent use.
type Reader struct {
	// Window is how many bytes of records wait to be put in order. Windows writes
	// a processor's buffer only once it is full, so a file is not in order. A
	// record that comes later than this allows is still returned, and reported.
	// It starts at 64 MiB, which is about 150,000 records.
	Window int

	in       io.Reader
	problems *problems.List
	account  *budget.Account // grows with the bytes that are read

	stored    bytes.Buffer // the buffer being read, which may be partial
	expanded  []byte
	offset    uint64 // of that buffer, as if none were compressed
	started   bool   // the file's head has been checked
	fixedSize uint32 // of every buffer, or 0 if they differ

	waiting recordHeap
	held    int
	latest  uint64
	end     error // due once no record waits
}

// NewReader returns a reader of the .etl file in r.
func NewReader(r io.Reader) *Reader {
	return &Reader{Window: defaultWindow, in: r, problems: new(problems.List), account: budget.New(0, 0)}
}

// Next returns the next record, whose payload is the caller's.
//
// After the last, it returns [io.EOF], or an error that matches
// [io.ErrUnexpectedEOF] if the input ends within a buffer. Either way, a later
// call reads on if the input has grown. A bad record or buffer is skipped, and
// goes to [Reader.Problems]. Damage that hides where the next buffer starts is
// returned as a [*symbolize.DamageError], after all that came before it.
func (r *Reader) Next() (Record, error) {
	for r.end == nil && r.held <= max(r.Window, 0) {
		r.end = r.readBuffer()
	}
	if len(r.waiting) == 0 {
		err := r.end
		r.end = nil
		return Record{}, err
	}
	record := heap.Pop(&r.waiting).(*Record)
	r.held -= len(record.Payload) + recordOverhead
	if record.Time < r.latest {
		r.report(record.Offset, "an event of process %d comes too late to be put in order of time", record.PID)
	}
	r.latest = max(r.latest, record.Time)
	return *record, nil
}

// Problems returns the first 100 faults that were worked around, each a
// [*symbolize.DamageError].
func (r *Reader) Problems() []error { return r.problems.All() }

func (r *Reader) report(offset uint64, format string, args ...any) {
	if !r.problems.Full() {
		r.problems.Add(damage(offset, format, args...))
	}
}

// need reads until n bytes are stored. Memory grows with what arrives, not with n.
func (r *Reader) need(n uint32) error {
	missing := int64(n) - int64(r.stored.Len())
	if missing <= 0 {
		return nil
	}
	// Unlike io.CopyN, this tells a read that failed from the end of the file.
	got, err := r.stored.ReadFrom(io.LimitReader(r.in, missing))
	r.account.Grant(got)
	if err != nil || got == missing {
		return err
	}
	if r.started && r.stored.Len() == 0 {
		return io.EOF
	}
	cut := damage(r.offset, "the file ends %d bytes into a buffer", r.stored.Len())
	return fmt.Errorf("%w (%w)", cut, io.ErrUnexpectedEOF)
}

func (r *Reader) start() error {
	if err := r.need(fileHeadSize); err != nil {
		return err
	}
	head := r.stored.Bytes()
	if !Detect(head) {
		return damage(0, "not an .etl file: it does not start with a session header")
	}
	if size := readBufferHeader(head).size; size == binary.LittleEndian.Uint32(head[sessionOffset:]) {
		r.fixedSize = size
	}
	r.started = true
	return nil
}

func (r *Reader) readBuffer() error {
	if !r.started {
		if err := r.start(); err != nil {
			return err
		}
	}
	if err := r.need(bufferHeaderSize); err != nil {
		return err
	}
	h := readBufferHeader(r.stored.Bytes())
	if h.compressed && h.size != r.fixedSize {
		r.fixedSize = 0
	}
	size := h.size
	if r.fixedSize != 0 {
		size = r.fixedSize
	} else if size < bufferHeaderSize || size > maxBufferSize {
		return damage(r.offset, "a buffer's size is %d, not from %d to the limit of %d", size, bufferHeaderSize, maxBufferSize)
	}
	if err := r.need(size); err != nil {
		return err
	}
	if h != (bufferHeader{}) { // or else space that was set aside and never used
		if h.size != size {
			r.report(r.offset, "a buffer's size is %d, where all have %d", h.size, size)
		}
		body := r.body(h, r.stored.Bytes()[bufferHeaderSize:])
		r.queueRecords(body)
		size = max(size, bufferHeaderSize+uint32(len(body)))
	}
	r.offset += uint64(size)
	r.stored.Reset()
	return nil
}

// body returns a buffer's records, as far as they can be had.
func (r *Reader) body(h bufferHeader, stored []byte) []byte {
	limit := uint64(len(stored))
	if h.compressed {
		limit = maxBufferSize
	}
	if h.filled < bufferHeaderSize || uint64(h.filled-bufferHeaderSize) > limit {
		r.report(r.offset, "a buffer claims to hold %d bytes, not from %d to its limit of %d", h.filled, bufferHeaderSize, limit+bufferHeaderSize)
		return nil
	}
	size := int(h.filled - bufferHeaderSize)
	if !h.compressed {
		return stored[:size]
	}
	if err := r.account.Afford(int64(size)); err != nil {
		if !r.problems.Full() {
			r.problems.Add(section.Exceeded(sectionName, r.offset, err))
		}
		return nil
	}
	r.expanded = slices.Grow(r.expanded[:0], size)[:size]
	n, err := expand(r.expanded, stored)
	if err != nil {
		r.report(r.offset+bufferHeaderSize+uint64(n), "%v", err)
	}
	return r.expanded[:n]
}

func (r *Reader) queueRecords(body []byte) {
	for pos := 0; pos+8 <= len(body); {
		b, offset := body[pos:], r.offset+bufferHeaderSize+uint64(pos)
		if binary.LittleEndian.Uint32(b) == padding {
			return
		}
		size, header := recordSize(b)
		if size < header || size > len(b) {
			r.report(offset, "a record's size is %d, not from %d to the %d bytes left: the rest of its buffer is skipped", size, header, len(b))
			return
		}
		record := Record{Offset: offset}
		if wanted, err := readRecord(&record, b[:size], header); err != nil {
			r.problems.Add(err)
		} else if wanted {
			r.queue(record)
		}
		pos += align(size)
	}
}

func (r *Reader) queue(record Record) {
	record.Payload = bytes.Clone(record.Payload)
	heap.Push(&r.waiting, &record)
	r.account.Spend(recordWork) // the next buffer finds out if that was too much
	r.held += len(record.Payload) + recordOverhead
}

// A recordHeap has the earliest record on top. Ties keep the file's order.
type recordHeap []*Record

func (h recordHeap) Len() int      { return len(h) }
func (h recordHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *recordHeap) Push(x any)   { *h = append(*h, x.(*Record)) }

func (h recordHeap) Less(i, j int) bool {
	a, b := h[i], h[j]
	return a.Time < b.Time || a.Time == b.Time && a.Offset < b.Offset
}

func (h *recordHeap) Pop() any {
	last := len(*h) - 1
	record := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return record
}
