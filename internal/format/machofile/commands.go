package machofile

import (
	"bytes"
	"slices"

	"github.com/symkit/symkit/internal/cursor"
)

const commandsName = "load commands"

// Load commands.
const (
	commandSegment32      = 0x1
	commandSymbols        = 0x2
	commandDynamicSymbols = 0xb
	commandSegment64      = 0x19
	commandUUID           = 0x1b
	commandDyldInfo       = 0x22
	commandMinimumIOS     = 0x25
	commandFunctionStarts = 0x26
	commandMinimumTVOS    = 0x2f
	commandMinimumWatchOS = 0x30
	commandBuildVersion   = 0x32
	commandExports        = 0x33
	commandChainedFixups  = 0x34

	requiredByDyld = 0x80000000
)

func (f *File) readCommands(data []byte, count uint32) error {
	all, counted := f.cursor(data), false
	for i := range count {
		start := all.Pos
		kind, size := all.U32()&^requiredByDyld, all.U32()
		c := f.cursor(all.Bytes(uint64(size) - 8))
		if all.Short() {
			return damage(commandsName, start, "command %d of %d does not fit", i+1, count)
		}
		switch kind {
		case commandSegment32:
			f.readSegment(&c, 4)
		case commandSegment64:
			f.readSegment(&c, 8)
		case commandSymbols:
			f.symbols, f.names = readExtent(&c), readExtent(&c)
			if !counted {
				f.Defined, f.Locals = uint32(f.symbols.size), uint32(f.symbols.size)
			}
			f.symbols.size *= f.symbolSize()
		case commandDynamicSymbols:
			locals, exported := readExtent(&c), readExtent(&c)
			f.Defined, f.Locals, counted = uint32(locals.size+exported.size), uint32(locals.size), true
			c.Skip(32) // undefined symbols, and three tables of old
			f.indirect = readExtent(&c)
			f.indirect.size *= 4
		case commandMinimumIOS, commandMinimumTVOS, commandMinimumWatchOS:
			f.ForDevice = true
		case commandBuildVersion:
			const iOS, tvOS, watchOS, bridgeOS, visionOS = 2, 3, 4, 5, 11
			f.ForDevice = slices.Contains([]uint32{iOS, tvOS, watchOS, bridgeOS, visionOS}, c.U32())
		case commandUUID:
			f.UUID = bytes.Clone(c.Bytes(16))
		case commandDyldInfo:
			c.Skip(32) // rebases and three kinds of binding
			f.exports = readExtent(&c)
		case commandExports:
			f.exports = readExtent(&c)
		case commandFunctionStarts:
			f.starts = readExtent(&c)
		case commandChainedFixups:
			f.fixups = readExtent(&c)
		}
		if c.Short() {
			return damage(commandsName, start, "a command of type %#x needs more than its %d bytes", kind, size)
		}
		if len(f.Segments) > maxSegments {
			return damage(commandsName, start, "the segments exceed the limit of %d", maxSegments)
		}
	}
	return nil
}

func readExtent(c *cursor.Cursor) extent {
	return extent{offset: uint64(c.U32()), size: uint64(c.U32())}
}

func (f *File) readSegment(c *cursor.Cursor, word int) {
	s := Segment{Name: readName(c), Addr: c.Uint(word), MemSize: c.Uint(word), Offset: c.Uint(word), FileSize: c.Uint(word)}
	c.Skip(4) // the most protection
	s.Protection = c.U32()
	f.Segments = append(f.Segments, s)
	count := c.U32()
	c.Skip(4)
	for ; count > 0 && !c.Short(); count-- {
		in := Section{Name: readName(c), Segment: readName(c), Addr: c.Uint(word), Size: c.Uint(word), Offset: uint64(c.U32())}
		c.Skip(12) // alignment and relocations
		in.flags = c.U32()
		in.firstTarget, in.stubSize = c.U32(), c.U32()
		c.Skip(uint64(word) - 4)
		f.Sections = append(f.Sections, in)
	}
}

// NameSize is the room for a name. Longer ones are cut.
const NameSize = 16

func readName(c *cursor.Cursor) string {
	name, _, _ := bytes.Cut(c.Bytes(NameSize), []byte{0})
	return string(name)
}
