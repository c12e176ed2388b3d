package pclntab

import (
	"fmt"
	"math/bits"
	"slices"
	"sync"

	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/rangetab"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
)

// A decoder is the scratch memory for decoding one function at a time.
type decoder struct {
	header *header
	window section.Window
	used   *[]span // collects what is read, for [Table.Regions]

	record record
	size   uint32
	work   int64 // bytes of tables read for this function
	// The function's three PC tables. The values of calls are places in tree.
	lines, files, calls []run
	tree                []call

	spilt []row
	keys  []scopeKey
	// latest has for each call, the function itself first, its latest scope.
	latest []uint32
	paths  [16]knownPath
}

// A scopeKey is a scope as the PC tables have it.
type scopeKey struct {
	call, file int32
	highLine   uint32
}

// A knownPath spares the many calls inlined from one file their lookups.
type knownPath struct {
	number int32
	path   string
}

var decoders = sync.Pool{New: func() any { return new(decoder) }}

func newDecoder(h *header) *decoder {
	d := decoders.Get().(*decoder)
	d.header = h
	return d
}

func (d *decoder) release() {
	d.header, d.used = nil, nil
	decoders.Put(d)
}

// notGo stands for the functions that have no lines: linker marks, and the C
// code that the Go linker lists when it links a cgo program by itself.
var notGo = &function{failure: symbolize.ErrNotFound}

// decode returns the function at a place in the index. With a problem, it
// lacks its inlined frames.
func (d *decoder) decode(x *index, place uint32) (f *function, problem, err error) {
	account := d.header.memory.kept.Account.Bulk()
	if err := account.Spend(0); err != nil {
		return nil, nil, section.Exceeded(Source, x.recordAt(place), err)
	}
	// Functions can share their tables, so a small file could take any time.
	defer func() {
		if err == nil || symbolize.IsPermanent(err) {
			account.Spend(d.work) // the next function gets the refusal
		}
	}()
	d.work = 0
	if err := d.readFunction(x, place); err != nil || d.size == 0 {
		return notGo, nil, err
	}
	d.tree = d.tree[:0]
	if x.inlining {
		if err := d.readTree(x.treeBase); symbolize.IsPermanent(err) {
			d.tree, problem = d.tree[:0], fmt.Errorf("%w at %#x: %w", ErrNoInlining, x.entry(place), err)
		} else if err != nil {
			return nil, nil, err
		}
	}
	if d.files, err = d.readRuns(d.files, d.record.files, d.size); err != nil {
		return nil, nil, err
	}
	d.files = extend(d.files, d.size)

	// A cell takes as many bytes as its code, and each run can start a scope.
	const scopeSize = 48
	need := int64(d.size) + scopeSize*int64(d.runCount())
	if err := account.Borrow(need); err != nil {
		return nil, nil, section.Exceeded(Source, d.record.at, err)
	}
	defer account.Return(need)
	d.work += int64(d.size / cellSpan)
	f = &function{entry: x.entry(place), size: d.size, rowTable: d.mergeRuns(), failure: symbolize.ErrNotFound}
	if err := d.nameScopes(f); err != nil {
		return nil, nil, err
	}
	d.header.memory.kept.Add(meter.Of[function](), meter.Slice(f.cells), meter.Slice(f.spilt), meter.Slice(f.inner))
	return f, problem, nil
}

func (d *decoder) runCount() int { return len(d.lines) + len(d.files) + len(d.calls) }

// readFunction sets record, size, lines and calls.
func (d *decoder) readFunction(x *index, place uint32) (err error) {
	if d.record, err = d.readRecord(x.recordAt(place)); err != nil {
		return err
	}
	entry := x.entry(place)
	if recorded := x.text.addr(d.record.entry); recorded != entry {
		return d.header.table.Damage(d.record.at, "the function at %#x has the record of one at %#x", entry, recorded)
	}
	span := rangetab.Everything
	x.ranges.Narrow(entry, &span)
	limit := uint32(min(span.Last-entry, maxFunctionSize-1) + 1)
	d.size = 0
	if d.lines, err = d.readRuns(d.lines, d.record.lines, limit); err != nil || len(d.lines) == 0 {
		return err
	}
	d.size = d.lines[len(d.lines)-1].end
	d.calls, err = d.readRuns(d.calls, d.record.calls, d.size)
	d.calls = extend(d.calls, d.size)
	return err
}

// mergeRuns makes rows of the three PC tables, and sets keys to their scopes.
func (d *decoder) mergeRuns() rowTable {
	t := rowTable{
		lineBits: uint8(32 - bits.Len(uint(d.runCount()))),
		cells:    make([]cell, (d.size+cellSpan-1)/cellSpan),
		spilt:    d.spilt[:0],
	}
	lowLine := uint32(1)<<t.lineBits - 1
	d.keys = d.keys[:0]
	d.latest = slices.Grow(d.latest[:0], len(d.tree)+1)[:len(d.tree)+1]
	clear(d.latest)
	d.scopeOf(scopeKey{call: -1, file: d.files[0].value})

	lines, files, calls := d.lines, d.files, d.calls
	for pc := uint32(0); pc < d.size; {
		key, line := scopeKey{call: calls[0].value, file: files[0].value}, uint32(max(lines[0].value, 0))
		if key.call < -1 || int(key.call) >= len(d.tree) {
			// The position is that of a callee which has no name, and would
			// be wrong under the name of this function.
			key, line = scopeKey{call: -1, file: -1}, 0
		}
		key.highLine = line &^ lowLine
		end := min(lines[0].end, files[0].end, calls[0].end)
		t.add(row(d.scopeOf(key)<<t.lineBits|line&lowLine), pc, end)
		pc, lines, files, calls = end, after(lines, end), after(files, end), after(calls, end)
	}
	d.spilt, t.spilt = t.spilt, append([]row(nil), t.spilt...)
	return t
}

func (d *decoder) scopeOf(key scopeKey) uint32 {
	latest := &d.latest[key.call+1]
	if int(*latest) >= len(d.keys) || d.keys[*latest] != key {
		*latest = uint32(len(d.keys))
		d.keys = append(d.keys, key)
	}
	return *latest
}

// nameScopes turns keys into the scopes of f.
func (d *decoder) nameScopes(f *function) error {
	name, err := d.header.names.String(uint64(d.record.name))
	if err != nil {
		return err
	}
	f.inner = make([]scope, len(d.keys)-1)
	clear(d.paths[:])
	for i, key := range d.keys {
		s := scope{name: name, startLine: max(d.record.startLine, 0)}
		if key.call >= 0 {
			c := &d.tree[key.call]
			s = scope{name: c.name, startLine: max(c.startLine, 0), inlined: true, caller: f.at(c.site)}
		}
		s.highLine = key.highLine
		if s.file, err = d.path(key.file); err != nil {
			return err
		}
		if i == 0 {
			f.root = s
		} else {
			f.inner[i-1] = s
		}
	}
	return nil
}

func (d *decoder) path(number int32) (_ string, err error) {
	known := &d.paths[uint32(number)%uint32(len(d.paths))]
	if known.number != number || known.path == "" {
		known.number = number
		known.path, err = d.header.file(d.record.unit, number)
		d.work += int64(len(known.path) / 64)
	}
	return known.path, err
}
