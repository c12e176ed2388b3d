package gdbjit

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"sync"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/problems"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/jit"
	"github.com/symkit/symkit/symbolize/objfile"
)

// Source is the [symbolize.Frame.Source] of this package's frames.
const Source = "gdbjit"

// DescriptorSymbol names the head of the list. It is in the library that has
// the JIT, such as libLLVM, which need not be the executable.
const DescriptorSymbol = "__jit_debug_descriptor"

// A Process says where the list is, and how it is laid out.
type Process struct {
	Memory     io.ReaderAt // read at run-time addresses, as /proc/PID/mem is
	Descriptor uint64      // the run-time address of [DescriptorSymbol]

	WordSize  int              // 4 or 8; 0 means 8
	ByteOrder binary.ByteOrder // nil means little-endian
	Packed    bool             // a uint64 is aligned to 4 bytes only, as on i386
}

// A Reader keeps a map in step with the list of one process, and is a
// [symbolize.Resolver] over its addresses. It is safe for concurrent use.
type Reader struct {
	process    Process
	code       *jit.Map
	problems   problems.List
	maxEntries int

	mu      sync.Mutex
	objects map[identity]object
	bytes   uint64
	account *budget.Account // one for all objects, or many small ones would each get a budget
	pace    *pace           // nil unless the reader is bounded
}

// An object is what is kept of one entry. Without functions, that is nothing.
type object struct {
	functions []jit.Code
	file      *objfile.File
	opened    int64 // the file's memory before any lookup
}

// An identity tells objects apart. A JIT may free one and put another of the
// same size in its place, which then has other addresses in its section headers.
type identity struct {
	addr, size uint64
	ends       uint32 // a checksum of its first and last bytes, where those are
}

// The list changes under us, so whatever it says may be garbage.
const (
	maxEntries    = 1 << 20
	maxObjectSize = 256 << 20
	maxTotalSize  = 1 << 30
)

// Objects are small, so what a file takes beside its tables counts: its headers,
// and once it has been looked into, its decoders.
const openFileCost, decodersCost = 3 << 10, 8 << 10

// NewReader returns a reader whose map is empty until the first [Reader.Refresh].
func NewReader(process Process, opts ...jit.Option) *Reader {
	if process.WordSize != 4 {
		process.WordSize = 8
	}
	return &Reader{process: process, code: jit.New(Source, opts...), maxEntries: maxEntries, objects: make(map[identity]object), account: budget.New(0, 0)}
}

// Map returns the code as of the last refresh, over run-time addresses. The
// list has no times: for a history, call its Advance before each refresh.
func (r *Reader) Map() *jit.Map { return r.code }

// Resolve implements [symbolize.Resolver] for the code as of the last refresh.
func (r *Reader) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	return r.code.Resolve(dst, addr)
}

// Memory implements [symbolize.MemoryReporter], for the map, the copies of the
// objects and what has been decoded of them.
func (r *Reader) Memory() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.memory()
}

func (r *Reader) memory() int64 {
	total := r.code.Memory()
	for id, o := range r.objects {
		total += int64(2*meter.MapEntry + meter.Slice(o.functions))
		if o.file == nil {
			continue
		}
		decoded := max(o.file.Memory()-r.account.Borrowed(), 0) // which each file counts as its own
		total += int64(id.size) + openFileCost + decoded
		if decoded > o.opened {
			total += decodersCost
		}
	}
	return total
}

// Problems returns why objects were skipped, for the first 100, and tells if
// the budget has no room left for lines.
func (r *Reader) Problems() []error {
	const oneObject = 1 << 20
	all := r.problems.All()
	if err := r.account.Bulk().Fits(oneObject); err != nil {
		all = append(all, fmt.Errorf("some JIT code may have no lines: %w", err))
	}
	return all
}

// Refresh walks the list, copies the objects that are new, and removes the
// code of those that are gone. If the list cannot be walked to its end, as
// when it changes meanwhile, it adds what it found and removes nothing.
func (r *Reader) Refresh() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pace != nil {
		return r.refreshPaced()
	}
	list, err := r.walk(nil)
	r.update(list)
	return err
}

// A listing is what a walk has found.
type listing struct {
	descriptor string     // its bytes
	objects    []identity // newest first
	whole      bool
}

// update returns the first reason why an object was left for another time.
func (r *Reader) update(list listing) (refused error) {
	listed := r.withoutOverlaps(list.objects)
	if list.whole {
		r.removeAllBut(listed)
		// Objects that are gone have left their tables in the account.
		counted, _ := r.account.Used()
		r.account.Keep(r.memory() - counted)
	}
	var tried uint64
	for _, id := range slices.Backward(listed) { // the newest is at the head, and must win
		if _, known := r.objects[id]; known {
			continue
		}
		err := r.admit(id, tried)
		if err == nil {
			tried += id.size
			err = r.add(id)
		}
		if isInterruption(err) {
			return err
		}
		r.problems.Add(err)
		refused = cmp.Or(refused, err)
	}
	return refused
}

// isInterruption reports whether the caller's memory reader has been told to stop.
func isInterruption(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

// withoutOverlaps keeps the newest of objects that share memory. No JIT makes
// those, and a short list of them would have the same bytes copied over and over.
func (r *Reader) withoutOverlaps(listed []identity) []identity {
	taken := jit.New(Source)
	for _, id := range slices.Backward(listed) {
		taken.Add(jit.Code{Start: id.addr, Size: id.size})
	}
	return slices.DeleteFunc(listed, func(id identity) bool {
		kept, _ := taken.Find(id.addr)
		overlaps := id.size > 0 && (kept.Start != id.addr || kept.Size != id.size)
		if overlaps && !r.problems.Full() {
			r.problems.Add(listDamage(id.addr, "an object overlaps a newer one"))
		}
		return overlaps
	})
}

func (r *Reader) read(addr, size uint64) ([]byte, error) {
	if addr > math.MaxInt64-size {
		return nil, fmt.Errorf("reading memory at %#x: no such address", addr)
	}
	if r.pace != nil {
		r.pace.balance -= int64(size) + readCost
	}
	data := make([]byte, size)
	if n, err := r.process.Memory.ReadAt(data, int64(addr)); n < len(data) {
		return nil, fmt.Errorf("reading memory at %#x: %w", addr+uint64(n), cmp.Or(err, io.ErrUnexpectedEOF))
	}
	return data, nil
}

func (r *Reader) record(addr uint64, size int) (cursor.Cursor, error) {
	data, err := r.read(addr, uint64(size))
	return cursor.Cursor{Data: data, BigEndian: r.process.ByteOrder != nil && cursor.IsBigEndian(r.process.ByteOrder)}, err
}

const listName = "JIT object list"

func listDamage(addr uint64, format string, args ...any) error {
	return &symbolize.DamageError{Section: listName, Offset: addr, Cause: fmt.Sprintf(format, args...)}
}

// walk goes through the list, up to the first object at which stop, if given, is true.
func (r *Reader) walk(stop func(identity) bool) (list listing, err error) {
	word := r.process.WordSize
	c, err := r.record(r.process.Descriptor, 8+2*word)
	if err != nil {
		return list, err
	}
	list.descriptor = string(c.Data)
	if version := c.U32(); version == 0 {
		return list, listDamage(r.process.Descriptor, "its descriptor has version 0, not 1")
	} else if version > 1 {
		return list, &symbolize.UnsupportedError{Section: listName, Offset: r.process.Descriptor, Feature: fmt.Sprint("version ", version)}
	}
	c.Skip(uint64(4 + word)) // the last action, and its entry
	sizeAt := 3 * word
	if word == 4 && !r.process.Packed {
		sizeAt += 4
	}
	seen := make(map[uint64]bool)
	for entry := c.Uint(word); entry != 0; {
		if seen[entry] || len(seen) == r.maxEntries {
			return list, listDamage(entry, "it runs in a circle, or past the limit of %d entries", r.maxEntries)
		}
		seen[entry] = true
		if c, err = r.record(entry, sizeAt+8); err != nil {
			return list, err
		}
		next, _, object := c.Uint(word), c.Uint(word), c.Uint(word)
		c.Pos = sizeAt
		switch id, err := r.identify(object, c.U64()); {
		case isInterruption(err):
			return list, err
		case err != nil:
			r.problems.Add(err)
		case stop != nil && stop(id):
			return list, nil
		default:
			list.objects = append(list.objects, id)
		}
		entry = next
	}
	list.whole = true
	return list, nil
}

func (r *Reader) identify(addr, size uint64) (identity, error) {
	id := identity{addr: addr, size: size}
	if size > maxObjectSize {
		return id, listDamage(addr, "an object of %d bytes is over the limit of %d", size, maxObjectSize)
	}
	part := min(size, 2<<10)
	for _, at := range []uint64{addr, addr + size - part} {
		data, err := r.read(at, part)
		if err != nil {
			return id, err
		}
		id.ends = crc32.Update(id.ends, crc32.IEEETable, data)
	}
	return id, nil
}

// admit also counts the bytes that this refresh has tried to copy, since a list
// of objects that cannot be read would otherwise have no limit.
func (r *Reader) admit(id identity, tried uint64) error {
	switch {
	case max(r.bytes, tried)+id.size > maxTotalSize:
		return listDamage(r.process.Descriptor, "the objects are over the limit of %d bytes in all", maxTotalSize)
	case r.pace != nil && r.account.Bulk().Fits(int64(id.size)) != nil: // the rest is for their lines
		return listDamage(r.process.Descriptor, "the objects are over the limit of %d bytes of memory", boundedMemory)
	}
	return nil
}

// add fails only if the object cannot be copied, which a later refresh tries again.
func (r *Reader) add(id identity) error {
	data, err := r.read(id.addr, id.size)
	if err != nil {
		return err
	}
	r.account.Grant(int64(len(data)))
	functions, file, err := readObject(data, r.account)
	if err != nil {
		r.problems.Add(fmt.Errorf("the object at %#x: %w", id.addr, err))
	}
	var kept object
	if len(functions) > 0 {
		kept = object{functions: functions, file: file, opened: file.Memory()}
		r.account.Keep(int64(id.size) + openFileCost)
	}
	r.account.Keep(2 * meter.MapEntry)
	r.objects[id] = kept
	r.bytes += id.size
	r.code.Add(functions...)
	return nil
}

func (r *Reader) removeAllBut(listed []identity) {
	kept := make(map[identity]bool, len(listed))
	for _, id := range listed {
		kept[id] = true
	}
	for id, o := range r.objects {
		if kept[id] {
			continue
		}
		for _, f := range o.functions {
			if live, _ := r.code.Find(f.Start); live.Detail == f.Detail { // else other code has evicted it
				r.code.Remove(f.Start)
			}
		}
		delete(r.objects, id)
		r.bytes -= id.size
	}
}
