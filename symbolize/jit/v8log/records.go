package v8log

import (
	"bytes"
	"fmt"

	"github.com/symkit/symkit/internal/format/v8name"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/jit"
)

// apply takes a line or a piece of one, and reports whether it made an event.
func (r *Reader) apply(line []byte, ends bool) bool {
	if r.lines.continued {
		r.scanScript(line, ends) // a colour at its end moves no line start
		return false
	}
	line = withoutColour(line)
	keyword, rest, prefix := findRecord(line)
	if r.broken.text != nil {
		if ends && !startsRecord(keyword, rest) {
			return r.continueName(line)
		}
		r.dropBrokenName()
	}
	if !ends && keyword != "script-source" {
		r.skip(r.lines.at, "skipped a line that is longer than 16 MiB")
		return false
	}
	f := fields{rest: trimEnd(rest)}
	var kind Kind
	switch keyword {
	case "tick":
		kind = r.tick(&f)
	case "code-creation":
		if kind = r.create(&f); kind == 0 && f.fault == "" {
			r.broken = brokenName{text: bytes.Clone(trimEnd(rest)), at: r.lines.at, prefix: prefix}
		}
	case "code-source-info":
		kind = r.describe(&f)
	case "code-move":
		kind = r.move(&f)
	case "code-delete":
		kind = r.remove(&f)
	case "sfi-move":
		if from, to := f.address(), f.address(); f.fault == "" {
			moveKey(r.sources.functions, from, to)
		}
	case "script-source":
		f.rest = rest // spaces count
		r.startScript(&f, ends)
	case "shared-library":
		r.addLibrary(&f)
	case "":
		if line = trimEnd(line); len(line) > 0 {
			r.skip(r.lines.at, fmt.Sprintf("skipped %q, which is no record", line[:min(len(line), 60)]))
		}
	}
	if f.fault != "" {
		r.skip(r.lines.at, "skipped "+keyword+": "+f.fault)
	}
	return kind != 0
}

func trimEnd(text []byte) []byte { return bytes.TrimRight(text, " \t") }

func (r *Reader) emit(e Event) Kind {
	r.event = e
	return e.Kind
}

// create returns 0 with no fault if the name goes on in the next line.
func (r *Reader) create(f *fields) Kind {
	tag, time, start, size := f.creation()
	if f.fault != "" {
		return 0
	}
	code := jit.Code{Start: start, Size: size}
	var from origin
	if name, descriptor, tier, ok := cutFunctionFields(f.rest); ok {
		r.sources.collect(r.code)
		from = origin{r.sources.function(descriptor, name), tier == v8name.Bytecode}
		from.function.label(&code)
	} else if v8name.IsFunctionTag(string(tag)) {
		return 0
	} else {
		code.Name = string(tag) + ": " + unescape(f.rest)
	}
	r.advance(time)
	r.code.Add(code)
	if size > 0 {
		r.sources.setOrigin(start, from)
	}
	return r.emit(Event{Kind: KindAdd, Time: r.now, Code: code})
}

func (r *Reader) move(f *fields) Kind {
	from, to := f.address(), f.address()
	if f.fault != "" {
		return 0
	}
	if r.code.Move(from, to) {
		moveKey(r.sources.origins, from, to)
		r.sources.collect(r.code)
	}
	return r.emit(Event{Kind: KindMove, Time: r.now, From: from, To: to})
}

// moveKey leaves nothing under to if there was nothing under from.
func moveKey[V any](m map[uint64]V, from, to uint64) {
	v, ok := m[from]
	delete(m, from)
	delete(m, to)
	if ok {
		m[to] = v
	}
}

func (r *Reader) remove(f *fields) Kind {
	start := f.address()
	if f.fault != "" {
		return 0
	}
	r.code.Remove(start)
	delete(r.sources.origins, start)
	return r.emit(Event{Kind: KindRemove, Time: r.now, From: start})
}

func (r *Reader) addLibrary(f *fields) {
	path, start, end := f.next(), f.address(), f.address()
	var slide int64
	if !f.done {
		slide = f.signed()
	}
	f.expect(start <= end, path, "range: it ends before its start")
	// The executable comes once for each of its segments, always from its base.
	if old, ok := r.libraries.Find(start); f.fault != "" || ok && old.Start == start && old.Size > end-start {
		return
	}
	r.libraries.Add(jit.Code{Start: start, Size: end - start, Name: unescapePath(path)})
	r.slides[start] = slide
}

// Limits of a tick. V8 records at most 255 addresses.
const (
	maxStack  = 1024
	maxFrames = 8192
)

func (r *Reader) tick(f *fields) Kind {
	pc, time, inCallback, top, state := f.address(), f.decimal(), f.decimal(), f.address(), f.decimal()
	if inCallback != 0 {
		pc, top = top, 0
	}
	r.stack, r.frames = r.stack[:0], r.frames[:0]
	r.push(pc)
	// A function that has built no frame yet has its caller on top of the stack.
	if top != 0 && r.originAt(top).function != nil {
		r.pushCaller(top)
	}
	for previous := pc; !f.done && f.fault == ""; {
		field := f.next()
		addr, ok := parseAddress(field)
		switch {
		case ok:
		case string(field) == "overflow":
			continue
		case len(field) > 1 && (field[0] == '+' || field[0] == '-'):
			addr, ok = parseHex(bytes.TrimPrefix(field[1:], []byte("0x")))
			if field[0] == '-' {
				addr = -addr
			}
			addr += previous
			previous = addr // as in V8's own reader, only a difference moves the base
		}
		f.expect(ok, field, "address")
		r.pushCaller(addr)
		if len(r.stack) > maxStack || len(r.frames) > maxFrames {
			f.fault = "the stack is too deep"
		}
	}
	if f.fault == "" && r.lines.unended && r.endsInHalfAnAddress() {
		f.fault = "the log ends within an address"
	}
	if f.fault != "" {
		return 0
	}
	r.advance(time + 1) // so that a move, which has no time, comes after the tick
	return r.emit(Event{Kind: KindTick, Time: time, State: State(min(state, 255)), Stack: r.stack, Frames: r.frames})
}

// endsInHalfAnAddress tells a tick that was cut from one that only lost its line
// end: the last address is in no known code, and far below the one before it.
func (r *Reader) endsInHalfAnAddress() bool {
	n, last := len(r.stack), r.frames[len(r.frames)-1]
	return n > 1 && last.Function == "" && last.File == "" && r.stack[n-1] < r.stack[n-2]/8
}

func (r *Reader) originAt(addr uint64) origin {
	if code, ok := r.code.Find(addr); ok {
		return r.sources.origins[code.Start]
	}
	return origin{}
}

// pushCaller steps back from a return address. An interpreted frame already gives its call.
func (r *Reader) pushCaller(addr uint64) {
	if addr != 0 && !r.originAt(addr).bytecode {
		addr--
	}
	r.push(addr)
}

func (r *Reader) push(addr uint64) {
	r.stack = append(r.stack, addr)
	var err error
	if r.frames, err = r.code.Resolve(r.frames, addr); err != nil {
		library, _ := r.libraries.Find(addr)
		r.frames = append(r.frames, symbolize.Frame{File: library.Name, Source: Source})
	}
}
