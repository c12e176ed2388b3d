package gsym

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/rangetab"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
)

// A decoder is the scratch in which one record is decoded.
type decoder struct {
	window section.Window
	rows   []row
	calls  []call
	ranges rangetab.Builder
	open   []openCall
}

// An openCall is one whose inner calls are being read.
type openCall struct {
	number uint32
	base   uint64 // what their ranges count from
}

var decoders = sync.Pool{New: func() any { return new(decoder) }}

func (f *File) readFunction(fn *function, start, offset, guess uint64) error {
	if err := f.checkRoom(offset); err != nil {
		return err
	}
	d := decoders.Get().(*decoder)
	d.window.Context = f.ctx
	defer func() {
		d.window.Context = nil
		decoders.Put(d)
	}()
	d.ranges.Reset()
	var size uint32
	var lines, calls []byte
	var used int
	err := d.window.Parse(f.data, offset, f.data.Size, guess, func(data []byte) bool {
		c := f.cursor(data)
		size, fn.name, lines, calls = c.U32(), c.U32(), nil, nil
		for kind := c.U32(); kind != partEnd; kind = c.U32() {
			// Later releases of LLVM add other kinds, which lookups do not need.
			if part := c.Bytes(uint64(c.U32())); kind == partLines {
				lines = part
			} else if kind == partCalls {
				calls = part
			}
		}
		used = min(c.Pos, len(data))
		return !c.Short()
	})
	// LLVM gives a symbol without a size all up to the next, which is a guess.
	fn.start, fn.entry, fn.last = start, start, start+min(uint64(max(size, 1)-1), math.MaxUint64-start)
	if err == nil {
		if cause := errors.Join(d.readLines(fn, f.cursor(lines)), d.readCalls(fn, f.cursor(calls))); cause != nil {
			err = f.data.Damage(offset, "%v", cause)
		}
	}
	if err == nil || symbolize.IsPermanent(err) {
		f.memory.Add(meter.Of[function](), meter.Slice(fn.rows), meter.Slice(fn.calls), fn.innermost.Memory())
		f.data.Account.Spend(int64(used + 4*d.ranges.Len())) // the next record gets the refusal
	}
	return err
}

func (d *decoder) readLines(fn *function, c cursor.Cursor) error {
	if len(c.Data) == 0 {
		return nil
	}
	least, most := c.SLEB(), c.SLEB()
	if most < least {
		return errors.New("a line table has no valid steps")
	}
	steps := min(uint64(most-least), math.MaxUint8) + 1
	at := position{file: 1, line: uint32(c.ULEB())}
	var offset uint64
	d.rows = d.rows[:0]
	for op := c.U8(); op != opEnd; op = c.U8() {
		switch op {
		case opSetFile:
			at.file = uint32(min(c.ULEB(), math.MaxUint32))
			continue
		case opAdvanceLine:
			at.line += uint32(c.SLEB())
			continue
		case opAdvanceAddr:
			offset += min(c.ULEB(), 1<<32)
		default:
			n := uint64(op - opFirstSpecial)
			offset, at.line = offset+n/steps, at.line+uint32(least)+uint32(n%steps)
		}
		if offset > fn.last-fn.start {
			break
		}
		if n := len(d.rows); n > 0 && d.rows[n-1].offset == uint32(offset) { // the last at an address counts
			d.rows = d.rows[:n-1]
		}
		d.rows = append(d.rows, row{offset: uint32(offset), position: at})
	}
	if c.Short() {
		return errors.New("a line table has no end")
	}
	fn.rows = slices.Clone(d.rows)
	return nil
}

// readCalls reads a tree in preorder, whose root is the function itself.
func (d *decoder) readCalls(fn *function, c cursor.Cursor) error {
	if len(c.Data) == 0 {
		return nil
	}
	d.calls, d.open = d.calls[:0], d.open[:0]
	for {
		count, isRoot := c.ULEB(), len(d.open) == 0
		around, self := openCall{base: fn.start}, openCall{number: rangetab.None}
		if !isRoot {
			around, self.number = d.open[len(d.open)-1], uint32(len(d.calls))
		}
		for i := uint64(0); i < count && !c.Short(); i++ {
			start := around.base + c.ULEB()
			if end := start + c.ULEB(); !isRoot {
				d.ranges.Add(start, end, self.number)
			}
			if i == 0 {
				self.base = start
			}
		}
		if count == 0 { // the end of a list of inner calls
			d.open = d.open[:max(len(d.open)-1, 0)]
		} else {
			if len(d.open) > maxInlineDepth {
				return fmt.Errorf("inlined calls nest deeper than the limit of %d", maxInlineDepth)
			}
			if hasInner := c.U8() != 0; hasInner {
				d.open = append(d.open, self)
			}
			name, file, line := c.U32(), c.ULEB(), c.ULEB()
			if isRoot {
				fn.entry = decodeEntry(uint32(line), fn.start)
			} else {
				from := position{file: uint32(min(file, math.MaxUint32)), line: uint32(line)}
				d.calls = append(d.calls, call{name: name, caller: around.number, from: from})
			}
		}
		if c.Short() {
			return errors.New("a tree of inlined calls has no end")
		}
		if len(d.open) == 0 {
			fn.calls, fn.innermost = slices.Clone(d.calls), d.ranges.TableBy(rangetab.Greatest)
			return nil
		}
	}
}
