package jitdump

import (
	"bytes"
	"fmt"

	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/problems"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/internal/follow"
	"github.com/symkit/symkit/symbolize/jit"
)

const (
	bigMagic, littleMagic = "JiTD", "DTiJ"

	fileHeaderSize   = 40
	recordHeaderSize = 16
	loadFieldsSize   = recordHeaderSize + 40 // up to the name

	// Of a record, without its code bytes.
	maxRecord = 16 << 20
)

// The kinds of record that say something about addresses.
const (
	loadRecord = iota
	moveRecord
	debugRecord
)

// Detect reports whether head, the first 4 KiB of a file, is that of a jitdump.
func Detect(head []byte) bool {
	magic := string(head[:min(len(head), 4)])
	return magic == bigMagic || magic == littleMagic
}

// A decoder cuts a file into records, and keeps of each only what it will read.
type decoder struct {
	code     *jit.Map
	problems *problems.List
	lines    lineTables

	started   bool // the file's header has been read
	bigEndian bool
	lost      bool // where the next record starts is unknown
	searching bool // for the first record after a gap

	offset uint64 // of the current record, or of the file's header
	seen   uint64 // how many of its bytes have come
	held   []byte // the first of them
}

func newDecoder(code *jit.Map, list *problems.List) follow.Decoder {
	return &decoder{code: code, problems: list}
}

func (d *decoder) damage(format string, args ...any) error {
	return &symbolize.DamageError{Section: "jitdump", Offset: d.offset, Cause: fmt.Sprintf(format, args...)}
}

func (d *decoder) skip(format string, args ...any) {
	if !d.problems.Full() {
		d.problems.Add(d.damage(format, args...))
	}
}

func (d *decoder) at(pos int) cursor.Cursor {
	return cursor.Cursor{Data: d.held, Pos: pos, BigEndian: d.bigEndian}
}

func (d *decoder) Decode(chunk []byte) error {
	for !d.lost {
		if d.searching {
			chunk = d.search(chunk)
			if d.searching {
				return nil
			}
		}
		keep, size, err := d.measure()
		switch {
		case err != nil && !d.started:
			return err
		case err == errGap:
			d.startGap()
		case err != nil:
			d.problems.Add(err)
			d.lost = true
		case d.seen == size:
			d.apply(size)
			d.offset, d.seen, d.held = d.offset+size, 0, d.held[:0]
		case len(chunk) == 0:
			return nil
		case d.seen < keep:
			n := min(keep-d.seen, uint64(len(chunk)))
			d.held, d.seen, chunk = append(d.held, chunk[:n]...), d.seen+n, chunk[n:]
		default:
			n := min(size-d.seen, uint64(len(chunk)))
			d.seen, chunk = d.seen+n, chunk[n:]
		}
	}
	return nil
}

// measure returns the size of the current record and how much of it to keep,
// as far as the bytes that have come tell.
func (d *decoder) measure() (keep, size uint64, err error) {
	if !d.started {
		size, err = d.measureHeader()
		return fileHeaderSize, size, err
	}
	if len(d.held) < recordHeaderSize {
		return recordHeaderSize, recordHeaderSize, nil
	}
	c := d.at(0)
	kind, size := c.U32(), uint64(c.U32())
	switch {
	case size == 0:
		return 0, 0, errGap
	case size < recordHeaderSize:
		return 0, 0, d.damage("a record claims %d bytes, fewer than its header, so the rest of the file is lost", size)
	case kind == loadRecord && len(d.held) < loadFieldsSize:
		return min(size, loadFieldsSize), size, nil
	case kind == loadRecord:
		c = d.at(loadFieldsSize - 16)
		keep = size - min(c.U64(), size)
	case kind == moveRecord, kind == debugRecord:
		keep = size
	}
	if keep > maxRecord {
		keep = 0
	}
	return keep, size, nil
}

func (d *decoder) measureHeader() (size uint64, err error) {
	if len(d.held) >= len(bigMagic) && !Detect(d.held) {
		return 0, d.damage("it starts with %q, so it is no jitdump", d.held[:len(bigMagic)])
	}
	if len(d.held) < fileHeaderSize {
		return fileHeaderSize, nil
	}
	d.bigEndian = d.held[0] == bigMagic[0]
	c := d.at(len(bigMagic))
	version, size := c.U32(), uint64(c.U32())
	if version != 1 && version != 2 { // producers write 1, and the specification calls itself 2
		return 0, &symbolize.UnsupportedError{Section: "jitdump", Offset: uint64(len(bigMagic)), Feature: fmt.Sprint("version ", version)}
	}
	if size < fileHeaderSize {
		return 0, d.damage("the header claims %d bytes, fewer than %d", size, fileHeaderSize)
	}
	return size, nil
}

func (d *decoder) apply(size uint64) {
	if !d.started {
		c := d.at(12)
		machine, pad := c.U32(), c.U32()
		d.started, d.lines = true, newLineTables(machine, pad, d.bigEndian)
		return
	}
	c := d.at(0)
	kind, _, time := c.U32(), c.U32(), c.U64()
	switch kind {
	case loadRecord:
		d.load(&c, size, time)
	case moveRecord:
		c.Skip(16) // process, thread and vma
		if from, to := c.U64(), c.U64(); c.Short() {
			d.skip("a move record cannot have %d bytes", size)
		} else {
			d.code.Advance(time)
			d.code.Move(from, to)
		}
	case debugRecord:
		start, count := c.U64(), c.U64()
		switch {
		case size > maxRecord:
			d.skip("a line table of %d bytes is over the limit of %d", size, maxRecord)
		case c.Short() || count > uint64(c.Left()/minEntrySize):
			d.skip("a line table of %d bytes is too short for its entries", size)
		default:
			d.lines.await(start, int(count), d.held[c.Pos:], d.offset)
		}
	}
}

func (d *decoder) load(c *cursor.Cursor, size, time uint64) {
	c.Skip(8) // process and thread
	vma := c.U64()
	code := jit.Code{Start: c.U64(), Size: c.U64()}
	c.Skip(8) // index
	code.Name = string(c.CString())
	table, hasLines := d.lines.take(code.Start)
	switch {
	case size-min(code.Size, size) > maxRecord:
		d.skip("the name in a load record is over the limit of %d bytes", maxRecord)
		return
	case c.Short():
		d.skip("a load record of %d bytes is too short for a name and %d bytes of code", size, code.Size)
		return
	}
	if hasLines && code.Size > 0 {
		if cause := d.lines.fill(&code, &table, vma); cause != "" {
			d.problems.Add(&symbolize.DamageError{Section: "jitdump", Offset: table.offset, Cause: cause})
		}
	}
	d.code.Advance(time)
	d.code.Add(code)
	d.lines.paths.sweep(d.code)
}

func (d *decoder) Pause(state follow.State) error {
	if cap(d.held) > 2*len(d.held) { // an idle file needs no room for its largest record
		d.held = bytes.Clone(d.held)
	}
	switch {
	case state != follow.Finished || d.lost || d.searching:
	case !d.started:
		return d.damage("the file ends after %d bytes, inside its header", d.seen)
	case bytes.HasPrefix(d.held[min(len(d.held), loadFieldsSize):], []byte("stub ReportStubBlock<")):
		// It copies a whole block of stubs, of which only a part can be read, and gives up.
		d.skip(".NET stopped writing here, so later code is missing: run it with DOTNET_PerfMapStubGranularity=2")
	case d.seen > 0:
		d.skip("the file ends %d bytes into a record", d.seen)
	}
	return nil
}

func (d *decoder) Memory() int64 {
	return int64(cap(d.held)+d.lines.waitingBytes) + d.lines.paths.bytes
}
