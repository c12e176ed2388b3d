package breakpad

import (
	"bytes"
	"io"
	"math"
	"slices"
	"sync/atomic"
)

// An index says where in the text each function and name is.
type index struct {
	text               io.ReaderAt
	functions, publics table[function] // by address
	files, origins     table[name]     // by ID
}

// An entry is a record that has not been decoded. Its value is the offset at which
// its text ends, which for a FUNC is after its line and INLINE records.
type entry = span[int64]

// A table has entries, and what each decodes to once that has been needed.
type table[T any] struct {
	spans[int64]
	decoded []atomic.Pointer[T]
}

func (t *table[T]) add(e entry) {
	if len(t.spans) == cap(t.spans) {
		// Append grows a large slice by a quarter, and would copy it five times over.
		t.spans = slices.Grow(t.spans, len(t.spans))
	}
	t.spans = append(t.spans, e)
}

func (t *table[T]) last() *entry { return &t.spans[len(t.spans)-1] }

func (t *table[T]) finish() {
	t.spans = t.disjoint()
	t.decoded = make([]atomic.Pointer[T], len(t.spans))
}

func (t *table[T]) get(f *File, i int, decode func(*File, entry) (*T, error)) (*T, error) {
	return once(f, &t.decoded[i], i, func() (*T, error) { return decode(f, t.spans[i]) })
}

func (t *table[T]) memory() int64 { return t.spans.memory() + sizeOf[*T](len(t.decoded)) }

// An indexer builds the index. It keeps its place when a read fails or a context
// ends, so that even lookups with short deadlines get through a large file.
type indexer struct {
	index
	scanner
	raw       []byte // what has been read of a file in UTF-16
	owner     owner
	lostAfter map[uint64]bool // the addresses of the FUNC records that a bad one follows
}

// An owner is what the line and INLINE records at some place belong to.
type owner int

const (
	noFunction owner = iota
	lastFunction
	lostFunction
)

func (f *File) buildIndex() (*index, error) {
	x := &f.indexer
	before := x.memory()
	defer func() { f.memory.Add(x.memory() - before) }()
	if x.text == nil {
		if err := x.openText(f); err != nil {
			return nil, err
		}
	}
	err := x.scan(f.ctx, x.text, func(line []byte, offset int64) {
		// Most lines are the body of a function or STACK records, and need no parsing yet.
		isBody := startsWithAddress(line) || bytes.HasPrefix(line, []byte("INLINE "))
		switch {
		case isBody && x.owner == lastFunction && !isCut(line):
			x.functions.last().value = offset + int64(len(line))
		case !bytes.HasPrefix(line, []byte("STACK ")):
			x.add(f, line, offset)
		}
	})
	if err != nil {
		return nil, err
	}
	x.finish()
	return &x.index, nil
}

// openText makes the file readable as UTF-8.
func (x *indexer) openText(f *File) error {
	if !f.header.isUTF16 {
		x.text = f.r
		x.scanner = scanner{offset: f.header.end, end: f.size}
		return nil
	}
	size := f.size &^ 1 // less half a character, if the file was cut
	block := make([]byte, min(blockSize, size))
	for offset := int64(len(x.raw)); offset < size && !endsInHole(x.raw); offset += blockSize {
		block = block[:min(blockSize, size-offset)]
		if err := read(f.ctx, f.r, block, offset); err != nil {
			return err
		}
		x.raw = append(x.raw, block...)
	}
	text := bytes.Clone(toUTF8(x.raw))
	f.memory.Add(int64(cap(text)))
	x.raw = nil
	x.text = bytes.NewReader(text)
	x.scanner = scanner{offset: min(f.header.end, int64(len(text))), end: int64(len(text))}
	return nil
}

func (x *indexer) add(f *File, line []byte, offset int64) {
	r := parse(line)
	e := entry{offset: offset, value: offset + int64(len(line))}
	switch r.kind {
	case "FUNC":
		e.start, e.end = r.symbol()
		if r.bad {
			x.loseFunction()
		} else {
			x.functions.add(e)
			x.owner = lastFunction
		}
	case "PUBLIC":
		e.start, e.end = r.symbol()
		if r.bad {
			x.losePublic()
		} else {
			x.publics.add(e)
		}
		x.owner = noFunction
	case "FILE":
		addName(&x.files, &r, e)
	case "INLINE_ORIGIN":
		addName(&x.origins, &r, e)
	case "line", "INLINE":
		if r.kind == "line" {
			r.hex()
		}
		if x.owner == lastFunction {
			x.functions.last().value = e.value
		} else if x.owner == noFunction && !r.bad {
			f.report(offset, "the record belongs to no FUNC")
		}
	case "MODULE":
		f.report(offset, "a second MODULE record starts here, and the rest is not read")
		x.end = offset
	case "", "STACK":
		return
	}
	if r.bad {
		f.report(offset, r.fault())
	}
	if r.cut && e.value == x.end && x.expectsFunctions(r.kind) {
		x.loseFunction()
	}
}

// expectsFunctions reports whether a file that was cut in a record of this kind
// may have lost FUNC records below the last PUBLIC. Writers put them before it.
// If there are files and no functions yet, this one did not.
func (x *indexer) expectsFunctions(kind string) bool {
	return kind != "PUBLIC" || len(x.functions.spans) == 0 && len(x.files.spans) > 0
}

// symbol reads a FUNC or PUBLIC record up to its name:
//
//	FUNC   [m] address size parameters name
//	PUBLIC [m] address      parameters name
func (r *record) symbol() (start, end uint64) {
	r.skip("m")
	if r.kind == "FUNC" {
		start, end = r.addresses()
	} else {
		start, end = r.hex(), math.MaxUint64
	}
	r.hex()
	return start, end
}

func addName(names *table[name], r *record, e entry) {
	e.start = uint64(r.decimal(0, math.MaxInt64))
	e.end = e.start + 1
	if !r.bad {
		names.add(e)
	}
}

// loseFunction and losePublic keep a PUBLIC from naming the code of a bad record.
// Writers sort each kind by address, so that code lies after the last good one.
func (x *indexer) loseFunction() {
	if x.lostAfter == nil {
		x.lostAfter = map[uint64]bool{}
	}
	x.lostAfter[startBefore(x.functions.spans, len(x.functions.spans))] = true
	x.owner = lostFunction
}

func (x *indexer) losePublic() {
	if len(x.publics.spans) > 0 {
		public := x.publics.last()
		public.end = public.start + 1
	}
}

func startBefore(s spans[int64], i int) uint64 {
	if i == 0 {
		return 0
	}
	return s[i-1].start
}

func (x *indexer) finish() {
	x.boundPublics()
	x.functions.finish()
	x.publics.spans = slices.DeleteFunc(x.publics.spans, func(public entry) bool {
		i, _ := x.functions.find(public.start)
		return i != none
	})
	x.publics.finish()
	x.files.finish()
	x.origins.finish()
	x.lostAfter = nil
}

// boundPublics ends each PUBLIC at the next record of either kind.
func (x *indexer) boundPublics() {
	const pageSize = 4096
	functions, publics := x.functions.spans, x.publics.spans
	functions.sort()
	publics.sort()
	for i := range publics {
		public := &publics[i]
		nextFunction, nextPublic := functions.after(public.start), publics.after(public.start)
		if nextFunction < len(functions) {
			public.end = min(public.end, functions[nextFunction].start)
		}
		if nextPublic < len(publics) {
			public.end = min(public.end, publics[nextPublic].start)
		}
		if x.lostAfter[startBefore(functions, nextFunction)] {
			public.end = public.start + 1
		}
		if public.end == math.MaxUint64 {
			public.end = public.start - public.start%pageSize + pageSize
		}
	}
}

func (x *indexer) memory() int64 {
	return int64(cap(x.raw)) + x.functions.memory() + x.publics.memory() + x.files.memory() + x.origins.memory()
}
