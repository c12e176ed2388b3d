package gsym

import (
	"encoding/binary"
	"slices"
)

// The steps of a line that a one-byte opcode can take. A wider choice would
// leave less room for the step of the address.
const (
	leastLineStep = -3
	mostLineStep  = 6
	lineSteps     = mostLineStep - leastLineStep + 1
	maxAddrStep   = (0x100-opFirstSpecial)/lineSteps - 1
)

// encode fills b, once the glossaries have been numbered.
func (o *outliner) encode(b *batch) {
	b.starts, b.offsets = make([]uint64, len(o.functions)), make([]uint32, len(o.functions))
	out := o.text[:0]
	for i, fn := range o.functions {
		b.starts[i], b.offsets[i] = fn.start, uint32(len(out))
		root, rows := &o.nodes[fn.root], o.rows[fn.firstRow:]
		if i+1 < len(o.functions) {
			rows = o.rows[fn.firstRow:o.functions[i+1].firstRow]
		}
		name := o.names.numbers[root.name]
		out = appendU32(appendU32(out, fn.size), name)
		// LLVM reads inlined calls only where there are lines.
		if len(rows) > 1 || rows[0].line != 0 || o.paths.texts[rows[0].file] != "" || root.lastInner != 0 {
			out = appendPart(out, partLines, func(out []byte) []byte { return o.appendLines(out, rows) })
		}
		if entry := encodeEntry(fn.entry, fn.start); root.lastInner != 0 || entry != entryAtStart {
			out = appendPart(out, partCalls, func(out []byte) []byte {
				out = appendULEB(append(out, 1, 0), fn.size) // one range, from the start
				out = appendU32(append(out, root.hasInner()), name)
				out = appendULEB(append(out, 0), entry) // as the file and line of its call
				return o.appendInner(out, root, 0)
			})
		}
		out = appendPadding(appendU32(appendU32(out, partEnd), 0))
	}
	o.text, b.records = out, slices.Clone(out)
}

func appendPart(out []byte, kind uint32, appendBody func([]byte) []byte) []byte {
	out = appendU32(appendU32(out, kind), 0)
	start := len(out)
	out = appendBody(out)
	binary.LittleEndian.PutUint32(out[start-4:], uint32(len(out)-start))
	return out
}

func (o *outliner) appendLines(out []byte, rows []row) []byte {
	last := row{position: position{file: 1, line: rows[0].line}}
	out = appendULEB(appendSLEB(appendSLEB(out, leastLineStep), mostLineStep), last.line)
	for _, r := range rows {
		if r.file = o.paths.numbers[r.file]; r.file != last.file {
			out = appendULEB(append(out, opSetFile), r.file)
		}
		addrStep, lineStep := r.offset-last.offset, int64(r.line)-int64(last.line)
		if lineStep < leastLineStep || lineStep > mostLineStep || addrStep > maxAddrStep && lineStep != 0 {
			out, lineStep = appendSLEB(append(out, opAdvanceLine), lineStep), 0
		}
		if addrStep > maxAddrStep {
			out = appendULEB(append(out, opAdvanceAddr), addrStep)
		} else {
			out = append(out, byte(opFirstSpecial+addrStep*lineSteps+uint32(lineStep-leastLineStep)))
		}
		last = r
	}
	return append(out, opEnd)
}

// appendInner lists the calls within outer, whose first range starts at base.
func (o *outliner) appendInner(out []byte, outer *node, base uint32) []byte {
	if outer.lastInner == 0 {
		return out
	}
	for place := outer.lastInner; place != 0; place = o.nodes[place].neighbour {
		n := &o.nodes[place]
		var count uint32
		for s := n.firstSpan; s != 0; s = o.spans[s].next {
			count++
		}
		out = appendULEB(out, count)
		for s := n.firstSpan; s != 0; s = o.spans[s].next {
			out = appendULEB(appendULEB(out, o.spans[s].start-base), o.spans[s].end-o.spans[s].start)
		}
		out = appendU32(append(out, n.hasInner()), o.names.numbers[n.name])
		out = appendULEB(appendULEB(out, o.paths.numbers[n.from.file]), n.from.line)
		out = o.appendInner(out, n, o.spans[n.firstSpan].start)
	}
	return append(out, 0)
}

func (n *node) hasInner() byte { return byte(min(n.lastInner, 1)) }

func appendULEB(out []byte, n uint32) []byte { return binary.AppendUvarint(out, uint64(n)) }

func appendSLEB(out []byte, n int64) []byte {
	for ; n < -0x40 || n >= 0x40; n >>= 7 {
		out = append(out, byte(n)|0x80)
	}
	return append(out, byte(n)&0x7f)
}
