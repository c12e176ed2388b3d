package v8log

import (
	"bytes"

	"github.com/symkit/symkit/symbolize/jit"
)

// describe reads code-source-info, which follows the record that made its code.
func (r *Reader) describe(f *fields) Kind {
	start, scriptID, offset, _ := f.address(), f.signed(), f.signed(), f.signed()
	positions, calls, descriptors := f.next(), f.next(), f.next()
	code, ok := r.code.Find(start)
	fn := r.sources.origins[start].function
	if f.fault != "" || !ok || code.Start != start || fn == nil {
		return 0
	}
	fn.script = r.sources.scripts[uint64(scriptID)]
	if fn.script != nil {
		fn.attach(fn.script, int(offset))
	}
	t := positionTable{functions: []*function{fn}}
	inlined, ok := r.inlinedFunctions(descriptors)
	f.expect(ok, descriptors, "list of functions")
	f.expect(t.readCalls(calls, inlined), calls, "list of inlined calls")
	f.expect(t.readPositions(positions), positions, "list of positions")
	if f.fault != "" {
		return 0
	}
	fn.label(&code)
	code.Positions, code.Calls = t.positions, t.calls
	r.code.Add(code)
	return r.emit(Event{Kind: KindDescribe, Time: r.now, Code: code})
}

// unknownFunction stands for one that was compiled before the log began.
var unknownFunction = &function{name: "(unknown)"}

func (r *Reader) inlinedFunctions(text []byte) (list []*function, ok bool) {
	if len(text) == 0 {
		return nil, true
	}
	text, ok = bytes.CutPrefix(text, []byte("S"))
	for field := range bytes.SplitSeq(text, []byte("S")) {
		descriptor, valid := parseAddress(field)
		fn := r.sources.functions[descriptor]
		ok = ok && valid
		if fn == nil {
			fn = unknownFunction
		}
		list = append(list, fn)
	}
	return list, ok
}

type positionTable struct {
	functions []*function // the code's own, then that of each call
	positions []jit.Position
	calls     []jit.Call
}

// readCalls reads runs of F[function]O<offset>[I<outer call>].
func (t *positionTable) readCalls(text []byte, inlined []*function) bool {
	for len(text) > 0 {
		callee := t.functions[0] // a function that is inlined into itself has no number
		if bytes.HasPrefix(text, []byte("FO")) {
			text = text[1:]
		} else if n, ok := cutNumber(&text, 'F'); !ok || n < 0 {
			return false
		} else if n < len(inlined) {
			callee = inlined[n]
		} else {
			callee = unknownFunction
		}
		at, ok := t.cutPosition(&text)
		if !ok || t.depth(at.Within) >= maxInlining {
			return false
		}
		t.functions = append(t.functions, callee)
		t.calls = append(t.calls, jit.Call{
			Function: callee.title(), StartLine: callee.line, File: at.File, Line: at.Line, Column: at.Column, Within: at.Within,
		})
	}
	return true
}

// maxInlining bounds the frames of one address. V8 stops far sooner.
const maxInlining = 128

func (t *positionTable) depth(within int) (n int) {
	for ; within > 0; within = t.calls[within-1].Within {
		n++
	}
	return n
}

// readPositions reads runs of C<code offset>O<offset>[I<call>].
func (t *positionTable) readPositions(text []byte) bool {
	t.positions = make([]jit.Position, 0, bytes.Count(text, []byte("C")))
	for len(text) > 0 {
		offset, ok := cutNumber(&text, 'C')
		at, valid := t.cutPosition(&text)
		if !ok || !valid {
			return false
		}
		at.Offset = uint32(max(offset, 0)) // -1 is the check of the stack on entry
		t.positions = append(t.positions, at)
	}
	return true
}

// cutPosition takes an offset, which is in the script of the innermost function.
func (t *positionTable) cutPosition(text *[]byte) (at jit.Position, ok bool) {
	offset, ok := cutNumber(text, 'O')
	if ok && len(*text) > 0 && (*text)[0] == 'I' {
		var call int
		call, ok = cutNumber(text, 'I')
		ok, at.Within = ok && 0 <= call && call < len(t.calls), call+1
	}
	if !ok {
		return at, false
	}
	fn := t.functions[at.Within]
	at.Line, at.Column = fn.locate(offset)
	at.File = fn.url
	if at.File == "" && t.functions[0].url != "" {
		at.File = "<unknown>" // V8's word for it; "" would mean the caller's file
	}
	return at, true
}

func cutNumber(text *[]byte, letter byte) (int, bool) {
	t := *text
	if len(t) == 0 || t[0] != letter {
		return 0, false
	}
	end := 1
	for end < len(t) && (isDigit(t[end]) || t[end] == '-') {
		end++
	}
	*text = t[end:]
	return parsePosition(t[1:end])
}
