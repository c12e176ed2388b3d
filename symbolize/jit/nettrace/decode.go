package nettrace

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"strconv"
	"unicode/utf16"

	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/problems"
	"github.com/symkit/symkit/symbolize/jit/etw"
)

// A role is what an event means to us.
type role uint8

const (
	ignored role = iota
	sampleEvent
	methodEvent
	mapAfterMethod
	mapBeforeMethod
	moduleEvent
	moduleUnloadEvent
)

// An eventType is a row of the trace's metadata.
type eventType struct {
	role     role
	provider etw.GUID
	id       uint16
}

// The rundown has the same payloads as the runtime, under other numbers.
var (
	runtimeRoles = map[uint64]role{
		141: methodEvent, 142: methodEvent, 143: methodEvent, 144: methodEvent,
		190: mapAfterMethod, 152: moduleEvent, 153: moduleUnloadEvent,
	}
	rundownRoles = map[uint64]role{
		141: methodEvent, 142: methodEvent, 143: methodEvent, 144: methodEvent,
		149: mapAfterMethod, 150: mapBeforeMethod, 153: moduleEvent, 154: moduleEvent,
	}
)

func typeOf(provider string, id uint64) eventType {
	switch {
	case provider == "Microsoft-Windows-DotNETRuntime":
		return eventType{runtimeRoles[id], etw.CLRProvider, uint16(id)}
	case provider == "Microsoft-Windows-DotNETRuntimeRundown":
		return eventType{rundownRoles[id], etw.CLRRundownProvider, uint16(id)}
	case provider == "Microsoft-DotNETCore-SampleProfiler" && id == 0:
		return eventType{role: sampleEvent}
	}
	return eventType{}
}

// An event has all that it refers to, since it may outlive the tables.
type event struct {
	eventType
	pid     uint32
	time    uint64
	offset  uint64
	writer  *writer
	lost    uint64 // of the writer's events, up to this one
	stack   *stack
	payload []byte
}

// A writer is a thread that writes events, which it numbers.
type writer struct {
	sequence uint32
	lost     uint64
	last     unpaired
}

// A decoder turns blocks into events.
type decoder struct {
	objects  bool // the version is 4 or 5
	wordSize int
	pid      uint32 // of threads that name none
	problems *problems.List
	queue    queue

	types   map[uint64]eventType
	stacks  map[uint32]*stack
	pids    map[uint64]uint32 // by thread
	writers map[uint64]*writer

	lost, firstLoss uint64 // how many events the runtime dropped, and the offset
}

// utf8Text reads a string of version 6.
func utf8Text(c *cursor.Cursor) string { return string(c.Bytes(c.ULEB())) }

// utf16Text reads a string that ends in a NUL.
func utf16Text(c *cursor.Cursor) string {
	var units []uint16
	for unit := c.U16(); unit != 0; unit = c.U16() {
		units = append(units, unit)
	}
	return string(utf16.Decode(units))
}

func (d *decoder) readTrace(b *block) error {
	b.Skip(32) // the clock
	d.wordSize = int(b.U32())
	if d.objects {
		d.pid = b.U32()
	} else {
		for n := b.U32(); n > 0 && !b.Short(); n-- {
			if key, value := utf8Text(&b.Cursor), utf8Text(&b.Cursor); key == "ProcessId" {
				pid, _ := strconv.ParseUint(value, 10, 32)
				d.pid = uint32(pid)
			}
		}
	}
	switch {
	case b.kind != traceBlock || b.Short():
		return b.damage(0, "the first block does not describe the trace")
	case d.wordSize != 4 && d.wordSize != 8:
		return b.damage(32, "the pointer size is %d, not 4 or 8", d.wordSize)
	}
	return nil
}

// read takes any later block. An error spoils only the rest of it.
func (d *decoder) read(b *block) error {
	switch {
	case b.kind == eventBlock:
		return d.readEvents(b, d.takeEvent)
	case b.kind == metadataBlock && d.objects:
		return d.readEvents(b, d.takeMetadataEvent)
	case b.kind == metadataBlock:
		b.Skip(uint64(b.U16()))
		return readRows(b, "metadata", d.readMetadataRow)
	case b.kind == threadBlock:
		return readRows(b, "threads", d.readThreadRow)
	case b.kind == stackBlock:
		return d.readStacks(b)
	case b.kind == sequencePointBlock:
		d.readSequencePoint(b)
	case b.kind == removeThreadBlock:
		for b.Left() > 0 {
			if thread, sequence := b.ULEB(), b.ULEB(); !b.Short() {
				d.reach(thread, uint32(sequence), b.offset)
				delete(d.writers, thread)
				delete(d.pids, thread)
			}
		}
	}
	if b.Short() {
		return b.damage(0, "a list of threads passes the end of its block")
	}
	return nil
}

// A header is that of an event. A compressed one tells how it differs from the last.
type header struct {
	typeID, thread, writer uint64
	sequence, stackID      uint32
	time, size             uint64
	sorted                 bool // no later event is older
}

func (d *decoder) readEvents(b *block, take func(h *header, payload []byte, offset uint64)) error {
	const minHeader = 20
	headerSize, compressed := b.U16(), b.U16()&1 != 0
	b.Skip(uint64(headerSize) - 4)
	if headerSize < minHeader || b.Short() {
		return b.damage(0, "a block of %d bytes has a header of %d", len(b.Data), headerSize)
	}
	var h header
	for b.Left() > 0 {
		start := b.Pos
		var payload []byte
		if compressed {
			payload = d.readCompressed(&b.Cursor, &h)
		} else {
			payload = d.readPlain(&b.Cursor, &h)
		}
		if b.Short() {
			return b.damage(start, "an event passes the end of its block")
		}
		take(&h, payload, b.offset+uint64(start))
	}
	return nil
}

func (d *decoder) readPlain(block *cursor.Cursor, h *header) (payload []byte) {
	c := cursor.Cursor{Data: block.Bytes(uint64(block.U32()))}
	id := c.U32()
	h.typeID, h.sorted = uint64(id&math.MaxInt32), id > math.MaxInt32
	h.sequence, h.thread, h.writer = c.U32(), c.U64(), c.U64()
	c.Skip(4) // processor
	h.stackID, h.time = c.U32(), c.U64()
	if d.objects {
		c.Skip(32) // activities
		block.Skip(uint64(min(-block.Pos&3, block.Left())))
	} else {
		c.Skip(4) // labels
	}
	payload = c.Bytes(uint64(c.U32()))
	if c.Short() {
		block.Fail()
	}
	return payload
}

func (d *decoder) readCompressed(c *cursor.Cursor, h *header) (payload []byte) {
	const hasType, hasWriter, hasThread, hasStack, hasActivity, hasRelated, isSorted, hasSize = 1, 2, 4, 8, 16, 32, 64, 128
	flags := c.U8()
	if flags&hasType != 0 {
		h.typeID = c.ULEB()
	}
	h.sequence++
	if flags&hasWriter != 0 {
		h.sequence += uint32(c.ULEB())
		h.writer = c.ULEB()
		c.ULEB() // processor
	}
	if flags&hasThread != 0 {
		h.thread = c.ULEB()
	}
	if flags&hasStack != 0 {
		h.stackID = uint32(c.ULEB())
	}
	h.time += c.ULEB()
	switch {
	case flags&hasActivity != 0 && d.objects:
		c.Skip(16)
	case flags&hasActivity != 0:
		c.ULEB() // the labels that took its place
	}
	if flags&hasRelated != 0 && d.objects {
		c.Skip(16)
	}
	h.sorted = flags&isSorted != 0
	if flags&hasSize != 0 {
		h.size = c.ULEB()
	}
	return c.Bytes(h.size)
}

func (d *decoder) skip(offset uint64, format string, args ...any) {
	if !d.problems.Full() {
		d.problems.Add(damage(offset, format, args...))
	}
}

func (d *decoder) takeEvent(h *header, payload []byte, offset uint64) {
	w := d.reach(h.writer, h.sequence-1, offset)
	w.sequence = h.sequence
	kind, known := d.types[h.typeID]
	if !known {
		d.skip(offset, "events of type %d are skipped, since no metadata describes it", h.typeID)
		d.types[h.typeID] = kind // to say so once
	}
	if kind.role != ignored {
		e := event{
			eventType: kind, pid: cmp.Or(d.pids[h.thread], d.pid), time: h.time, offset: offset,
			writer: w, lost: w.lost, payload: bytes.Clone(payload),
		}
		if kind.role == sampleEvent {
			e.stack = d.stack(h.stackID, offset)
		}
		d.queue.add(&e)
	}
	if h.sorted {
		d.queue.release(h.time)
	}
}

// reach notes that a thread has got to a sequence number. What has not come by
// then was dropped. A number that falls is that of a new thread with the same ID.
func (d *decoder) reach(thread uint64, sequence uint32, offset uint64) *writer {
	w := d.writers[thread]
	if w == nil {
		w = new(writer)
		d.writers[thread] = w
	}
	if gap := int32(sequence - w.sequence); gap > 0 {
		w.sequence = sequence
		w.lost += uint64(gap)
		d.lost += uint64(gap)
		d.firstLoss = cmp.Or(d.firstLoss, offset)
	}
	return w
}

func (d *decoder) reportLosses() {
	if d.lost > 0 {
		d.problems.Add(damage(d.firstLoss, "%s; if the runtime dropped them, raise DOTNET_EventPipeCircularMB", missing(d.lost)))
	}
}

func missing(events uint64) string {
	if events == 1 {
		return "1 event is missing"
	}
	return fmt.Sprint(events, " events are missing")
}

func (d *decoder) takeMetadataEvent(_ *header, payload []byte, offset uint64) {
	c := cursor.Cursor{Data: payload}
	typeID, provider, id := c.U32(), utf16Text(&c), c.U32()
	if c.Short() {
		d.skip(offset, "metadata of %d bytes is too short", len(payload))
		return
	}
	d.types[uint64(typeID)] = typeOf(provider, uint64(id))
}

// readRows takes rows that each start with their size.
func readRows(b *block, table string, read func(row *cursor.Cursor)) error {
	for b.Left() > 0 || b.Short() {
		start := min(b.Pos, len(b.Data))
		row := cursor.Cursor{Data: b.Bytes(uint64(b.U16()))}
		read(&row)
		if row.Short() {
			return b.damage(start, "a row of the %s is too short", table)
		}
	}
	return nil
}

func (d *decoder) readMetadataRow(c *cursor.Cursor) {
	if typeID, provider, id := c.ULEB(), utf8Text(c), c.ULEB(); !c.Short() {
		d.types[typeID] = typeOf(provider, id)
	}
}

func (d *decoder) readThreadRow(c *cursor.Cursor) {
	const name, processID, threadID, keyValue = 1, 2, 3, 4
	thread := c.ULEB()
	delete(d.pids, thread)
	for c.Left() > 0 {
		switch c.U8() {
		case name:
			c.Skip(c.ULEB())
		case processID:
			d.pids[thread] = uint32(c.ULEB())
		case threadID:
			c.ULEB()
		case keyValue:
			c.Skip(c.ULEB())
			c.Skip(c.ULEB())
		default: // from a later version, and of unknown size
			return
		}
	}
}

func (d *decoder) readStacks(b *block) error {
	id, count := b.U32(), b.U32()
	for ; count > 0 || b.Short(); id, count = id+1, count-1 {
		start := min(b.Pos, len(b.Data))
		c := cursor.Cursor{Data: b.Bytes(uint64(b.U32()))}
		if b.Short() || len(c.Data)%d.wordSize != 0 {
			return b.damage(start, "stack %d is not whole", id)
		}
		s := &stack{addrs: make([]uint64, len(c.Data)/d.wordSize)}
		for i := range s.addrs {
			s.addrs[i] = c.Uint(d.wordSize)
		}
		d.stacks[id] = s
	}
	return nil
}

// stack returns an empty stack for one that is unknown, so that its samples still count.
func (d *decoder) stack(id uint32, offset uint64) *stack {
	s := d.stacks[id]
	if s == nil {
		if id != 0 {
			d.skip(offset, "a sample has stack %d, which the trace lacks", id)
		}
		s = new(stack)
		d.stacks[id] = s
	}
	return s
}

func (d *decoder) readSequencePoint(b *block) {
	const dropThreads, dropMetadata = 1, 2
	d.queue.release(math.MaxUint64)
	d.stacks = map[uint32]*stack{}
	b.Skip(8) // time
	var flags uint32
	if !d.objects {
		flags = b.U32()
	}
	for n := b.U32(); n > 0; n-- {
		var thread, sequence uint64
		if d.objects {
			thread, sequence = b.U64(), uint64(b.U32())
		} else {
			thread, sequence = b.ULEB(), b.ULEB()
		}
		if b.Short() {
			break
		}
		d.reach(thread, uint32(sequence), b.offset)
	}
	if flags&dropThreads != 0 {
		d.pids, d.writers = map[uint64]uint32{}, map[uint64]*writer{}
	}
	if flags&dropMetadata != 0 {
		d.types = map[uint64]eventType{}
	}
}
