package breakpad

import (
	"bytes"
	"slices"

	"github.com/symkit/symkit/symbolize"
)

// maxDepth keeps the frames of all addresses in proportion to the file.
const maxDepth = 1024

// A function is a decoded FUNC or PUBLIC record.
type function struct {
	name   string
	entry  uint64
	lines  spans[position] // of the innermost frame
	calls  spans[*call]
	damage error
}

type position struct {
	file int32 // an index into the table of files, or none
	line int32
}

// A call is a decoded INLINE record.
type call struct {
	origin int32    // an index into the table of origins, or none
	from   position // in the caller
	calls  spans[*call]
}

// appendFrames also returns the address up to which the frames hold.
func (f *File) appendFrames(dst []symbolize.Frame, fn *function, addr uint64) ([]symbolize.Frame, uint64, error) {
	x := f.index.Load()
	innermost := position{file: none}
	i, until := fn.lines.find(addr)
	if i != none {
		innermost = fn.lines[i].value
	}

	first := len(dst)
	current := &name{text: fn.name, file: none}
	for calls := fn.calls; ; {
		i, end := calls.find(addr)
		until = min(until, end)
		at := innermost
		if i != none {
			at = calls[i].value.from
		}
		if i != none && at.file == none {
			at.file = current.file
		}
		file, err := f.name(&x.files, at.file)
		if err != nil {
			return nil, 0, err
		}
		dst = append(dst, symbolize.Frame{
			Function: current.text, File: file.text, Line: int(at.line),
			Entry: fn.entry, Inlined: len(dst) > first, Source: Source,
		})
		if i == none {
			slices.Reverse(dst[first:])
			return dst, until, nil
		}
		callee := calls[i].value
		current, err = f.name(&x.origins, callee.origin)
		if err != nil {
			return nil, 0, err
		}
		calls = callee.calls
	}
}

// A decoder turns the records of one function into its tables.
type decoder struct {
	*File
	fn   *function
	path []*call // the latest call at each depth
	all  []*call
}

func (f *File) decodeFunction(e entry) (*function, error) {
	fn := &function{entry: e.start}
	d := decoder{File: f, fn: fn}
	if err := f.scanEntry(e, d.add); err != nil {
		return nil, err
	}
	if fn.damage != nil {
		f.memory.Add(sizeOf[function](1) + sizeOf[symbolize.DamageError](1))
		return &function{damage: fn.damage}, nil
	}
	fn.lines = fn.lines.disjoint()
	fn.calls = fn.calls.disjoint()
	memory := sizeOf[function](1) + int64(len(fn.name)) + fn.lines.memory() + fn.calls.memory()
	for _, c := range d.all {
		c.calls = c.calls.disjoint()
		memory += sizeOf[call](1) + c.calls.memory()
	}
	f.memory.Add(memory)
	return fn, nil
}

func (f *File) scanEntry(e entry, visit func(r record, offset int64)) error {
	s := scanner{offset: e.offset, end: e.value}
	return s.scan(f.ctx, f.index.Load().text, func(line []byte, offset int64) {
		visit(parse(line), offset)
	})
}

func (d *decoder) add(r record, offset int64) {
	switch r.kind {
	case "FUNC", "PUBLIC":
		r.symbol()
		d.fn.name = r.name()
	case "line":
		d.addLine(r, offset)
	case "INLINE":
		d.addCall(r, offset)
	}
}

// addLine reads a line record:
//
//	address size line file
func (d *decoder) addLine(r record, offset int64) {
	start, end := r.addresses()
	line := r.lineNumber()
	fileID := r.id()
	r.bad = r.bad || len(r.rest) > 0
	if r.bad {
		d.report(offset, r.fault())
		return
	}
	at := position{file: d.findFile(fileID, offset), line: line}
	d.fn.lines = append(d.fn.lines, span[position]{start: start, end: end, offset: offset, value: at})
}

// addCall reads an INLINE record, whose old layout has an odd number of fields:
//
//	INLINE depth line file origin address size [address size]...
//	INLINE depth line      origin address size [address size]...
func (d *decoder) addCall(r record, offset int64) {
	isOld := r.count()%2 == 1
	depth := r.decimal(0, maxDepth-1)
	c := &call{from: position{line: r.lineNumber()}}
	fileID := int64(none)
	if !isOld {
		fileID = r.id()
	}
	originID := r.id()
	var ranges spans[*call]
	for more := true; more; more = len(r.rest) > 0 && !r.bad {
		start, end := r.addresses()
		ranges = append(ranges, span[*call]{start: start, end: end, offset: offset, value: c})
	}
	switch {
	case r.bad:
		d.spoil(offset, r.fault())
		return
	case d.fn.damage != nil:
		return
	case depth > int64(len(d.path)):
		d.spoil(offset, "the INLINE record has no caller at the depth above it")
		return
	}

	c.from.file = d.findFile(fileID, offset)
	c.origin = d.findName(&d.index.Load().origins, originID, offset, "no INLINE_ORIGIN record has the ID that is used here")
	siblings := &d.fn.calls
	if depth > 0 {
		siblings = &d.path[depth-1].calls
	}
	*siblings = append(*siblings, ranges...)
	d.path = append(d.path[:depth], c)
	d.all = append(d.all, c)
}

// spoil gives the function up. With a call missing, the lines of the callee would
// pass for lines of the caller.
func (d *decoder) spoil(offset int64, cause string) {
	d.report(offset, cause)
	if d.fn.damage == nil {
		d.fn.damage = damage(offset, cause)
	}
}

// A name is a decoded FILE or INLINE_ORIGIN record.
type name struct {
	text string
	file int32 // where an origin in the old layout is defined, or else none
}

var unknownName = &name{file: none}

func (f *File) name(names *table[name], i int32) (*name, error) {
	if i == none {
		return unknownName, nil
	}
	return names.get(f, int(i), (*File).decodeName)
}

// decodeName reads one of these, of which the last is the old layout:
//
//	FILE          id name
//	INLINE_ORIGIN id name
//	INLINE_ORIGIN id file name
func (f *File) decodeName(e entry) (*name, error) {
	n := &name{file: none}
	err := f.scanEntry(e, func(r record, offset int64) {
		r.id()
		if r.kind == "INLINE_ORIGIN" {
			old := r
			fileID := old.id()
			if !old.bad && len(old.rest) > 0 {
				n.file = f.findFile(fileID, offset)
				r = old
			}
		}
		n.text = r.name()
	})
	if err != nil {
		return nil, err
	}
	f.memory.Add(sizeOf[name](1) + int64(len(n.text)))
	return n, nil
}

// name reads the last field. Where dump_syms knows no name, it writes a stand-in.
func (r *record) name() string {
	if bytes.Equal(r.rest, []byte("<name omitted>")) {
		return ""
	}
	return string(r.rest)
}

func (f *File) findFile(id, offset int64) int32 {
	return f.findName(&f.index.Load().files, id, offset, "no FILE record has the ID that is used here")
}

// findName returns the index for an ID that the record at offset uses, or none.
func (f *File) findName(names *table[name], id, offset int64, ifMissing string) int32 {
	if id == none {
		return none
	}
	i, _ := names.find(uint64(id))
	if i == none {
		f.report(offset, ifMissing)
	}
	return int32(i)
}
