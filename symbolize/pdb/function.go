package pdb

import (
	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/rangetab"
	"github.com/symkit/symkit/symbolize"
)

// A function is a procedure whose symbols have been decoded.
type function struct {
	name      string
	innermost rangetab.Table // to an index of sites
	sites     []site
}

// A site is an inlined call, with the lines of the function that was called.
type site struct {
	name   string
	parent uint32 // an earlier site, or rangetab.None
	rows   rows
}

const maxInlineDepth = 1000

func (fn *function) appendInlined(dst []symbolize.Frame, addr, entry uint64, span *rangetab.Span) []symbolize.Frame {
	for i := fn.innermost.Narrow(addr, span); i != rangetab.None; i = fn.sites[i].parent {
		dst = append(dst, symbolize.Frame{Function: fn.sites[i].name, Entry: entry, Inlined: true, Source: Source})
		fn.sites[i].rows.place(&dst[len(dst)-1], addr, span)
	}
	return dst
}

// procedureName takes the bytes from the record of a procedure or thunk on.
func procedureName(data []byte) string {
	kind, r := nextRecord(&cursor.Cursor{Data: data})
	if kind == symThunk {
		r.Skip(21)
	} else {
		r.Skip(35)
	}
	return string(r.CString())
}

func (f *File) readFunction(x *index, m *module, p *procedure, fn *function) error {
	data, err := f.read(m.Section, p.symbols.offset, p.symbols.size)
	named := data
	if err == nil && p.named.offset != p.symbols.offset {
		named, err = f.read(m.Section, p.named.offset, p.named.size)
	}
	if err != nil {
		return err
	}
	*fn = function{name: procedureName(named)}
	if fn.name == "" {
		f.problems.Add(m.Damage(p.symbols.offset, "a procedure has no name"))
	}
	var covered rangetab.Builder
	parent, depth, size := uint32(rangetab.None), 0, len(fn.name)
	c := cursor.Cursor{Data: data}
	for nextRecord(&c); c.Left() > 0; {
		at := p.symbols.offset + uint64(c.Pos)
		switch kind, r := nextRecord(&c); kind {
		case symSeparated, symLocalProc, symGlobalProc, symLocalProcID, symGlobalProcID: // whose sites are their own
			r.Skip(4)
			if end, next := uint64(r.U32()), p.symbols.offset+uint64(c.Pos); end > next {
				c.Skip(end - next)
			}
		case symInlineSiteEnd:
			if depth > 0 {
				parent, depth = fn.sites[parent].parent, depth-1
			}
		case symInlineSite, symInlineSite2:
			r.Skip(8)
			id := r.U32()
			if kind == symInlineSite2 {
				r.Skip(4)
			}
			if depth == maxInlineDepth {
				return m.Unsupported(at, "inlining deeper than %d", maxInlineDepth)
			}
			s := site{parent: parent}
			if s.rows, err = f.readAnnotations(m, at, r, uint32(p.start), id); err != nil {
				return err
			}
			if s.name, err = f.inlineeName(x, m, id); f.tolerate(err) != nil {
				return err
			}
			parent, depth = uint32(len(fn.sites)), depth+1
			for _, row := range s.rows {
				covered.Add(uint64(row.start), uint64(row.end), parent)
			}
			fn.sites = append(fn.sites, s)
			size += meter.Slice(s.rows)
		}
	}
	if c.Short() {
		return m.Damage(p.symbols.offset, "the symbols of a procedure reach past its end")
	}
	fn.innermost = covered.TableBy(rangetab.Greatest) // a site comes after those around it
	f.memory.Add(size, meter.Slice(fn.sites), fn.innermost.Memory())
	return nil
}

// The operations by which an inline site gives its code and lines.
const (
	opStop = iota
	opSetOffset
	opSetPiece
	opAddOffset
	opLength
	opFile
	opAddLine
	opLineEnd
	opRangeKind
	opColumn
	opColumnEndDelta
	opAddOffsetAndLine
	opLengthAndOffset
	opColumnEnd
)

// readAnnotations decodes the rows of the site at a place in the module. Their
// addresses count from base.
func (f *File) readAnnotations(m *module, at uint64, c cursor.Cursor, base, inlinee uint32) (all rows, err error) {
	from, hasOrigin := m.origins[inlinee]
	now := row{start: base, line: from.line}
	if hasOrigin {
		now.file, err = f.fileName(m, from.file)
	}
	isOpen := false
	closeRow := func(end uint32) {
		if isOpen {
			all[len(all)-1].end, isOpen = end, false
		}
	}
	addRow := func(distance uint32) {
		now.start += distance
		closeRow(now.start)
		now.end = now.start
		all, isOpen = append(all, now), true
		if !hasOrigin {
			all[len(all)-1].line = 0
		}
	}
	for c.Left() > 0 && err == nil {
		op := c.U8()
		if op == opStop {
			break
		}
		switch n := operand(&c); op {
		case opSetOffset:
			now.start = base + n
		case opSetPiece:
			if n != 0 {
				return nil, m.Unsupported(at, "an inline site in several pieces of its function")
			}
		case opAddOffset:
			addRow(n)
		case opLength:
			now.start += n
			closeRow(now.start)
		case opFile:
			now.file, err = f.fileName(m, n)
		case opAddLine:
			now.line += signed(n)
		case opColumn:
			now.column = n
		case opAddOffsetAndLine:
			now.line += signed(n >> 4)
			addRow(n & 15)
		case opLengthAndOffset: // this length does not move the offset
			addRow(operand(&c))
			closeRow(now.start + n)
		case opLineEnd, opRangeKind, opColumnEndDelta, opColumnEnd:
		default:
			return nil, m.Unsupported(at, "operation %d of an inline site", op)
		}
	}
	if c.Short() {
		return nil, m.Damage(at, "an inline site is cut short")
	}
	all.sort()
	return all, err
}

// operand reads a number of one, two or four bytes, the highest first.
func operand(c *cursor.Cursor) uint32 {
	n := uint32(c.U8())
	switch {
	case n < 0x80:
		return n
	case n < 0xC0:
		return n&0x3F<<8 | uint32(c.U8())
	case n < 0xE0:
		return n&0x1F<<24 | uint32(c.U8())<<16 | uint32(c.U8())<<8 | uint32(c.U8())
	}
	c.Fail()
	return 0
}

// signed returns the two's complement of an operand whose lowest bit is its sign.
func signed(n uint32) uint32 {
	if n&1 != 0 {
		return -(n >> 1)
	}
	return n >> 1
}
