package dwarfidx

import "github.com/symkit/symkit/internal/rangetab"

// An endlessCall is an inlined call whose length wraps around to 0. Binaryen
// writes that when it has removed the instruction at which the call ended.
// Taken as it stands, it would cover all the rest of its function.
type endlessCall struct {
	start uint64
	call  uint32
}

// maxEndlessRows bounds the work for each such call.
const maxEndlessRows = 64

// endOf infers the end of a call that starts at start: it lasts while the rows
// stay in its file, and nearer to its first line than to the place of the call.
func (t *lineProgram) endOf(start uint64, calledAt position) uint64 {
	place := t.table.Find(start)
	if place == rangetab.None {
		return start
	}
	q := &t.sequences[place]
	rows := from(t.rowsFrom(q, start), start-q.start)
	apart := func(a, b position) uint32 { return max(a.line, b.line) - min(a.line, b.line) }
	var first position
	for i, r := range rows {
		if first.line == 0 { // line 0 says nothing either way
			first = r.value
		}
		left := r.value.file != first.file || calledAt.file == first.file && apart(r.value, calledAt) <= apart(r.value, first)
		if i == maxEndlessRows || r.value.line != 0 && left {
			return q.start + uint64(r.offset)
		}
	}
	return q.end
}
