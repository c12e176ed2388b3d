package dwarfidx_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/symkit/symkit/symbolize"
)

// A program is a made-up binary, which knows the right answer at each address.
type program struct {
	span
	sources []*source
}

// A source is a compilation unit.
type source struct {
	dir       string
	files     []sourceFile // numbered from 1
	inlines   []*declaration
	functions []*scope
	sequences []*sequence
}

type sourceFile struct{ dir, name string }

type declaration struct {
	name, linkageName string
	line              int
	home              *source
}

// A scope is a function or an inlined call.
type scope struct {
	*declaration
	spans  []span
	from   position // of a call
	calls  []*scope
	nested []*scope // functions within a function, whose code lies elsewhere
}

type position struct{ file, line, column int }

type sequence struct {
	span
	rows []row
}

type row struct {
	addr uint64
	position
}

type dice struct{ *rand.Rand }

func newDice(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, 0))} }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func pick[T any](d dice, from ...T) T { return from[d.IntN(len(from))] }

func (d dice) position(s *source) position {
	return position{1 + d.IntN(len(s.files)), pick(d, 0, 1+d.IntN(9), 1+d.IntN(9), d.IntN(100000)), pick(d, 0, d.IntN(80), d.IntN(900))}
}

// newProgram makes a program whose code begins at start. With across, units
// inline each other's functions, as after link-time optimization.
func newProgram(d dice, start uint64, across bool) *program {
	p := &program{span: span{start, start}}
	count := 0
	declare := func(s *source) *declaration {
		count++
		name := fmt.Sprintf("f%d%s", count, strings.Repeat("x", pick(d, 0, 0, 0, 0, 0, 30, 1500)))
		return &declaration{name, pick(d, "", "_Z"+name), 1 + d.IntN(70000), s}
	}
	var all []*declaration
	for i := range 4 {
		s := &source{dir: fmt.Sprint("/work", i), files: []sourceFile{{"", fmt.Sprint(i, ".c")}, {"sub", "a.h"}, {"/usr/include", "b.h"}, {"", "/gen/c.h"}}}
		s.inlines = []*declaration{declare(s), declare(s), declare(s)}
		p.sources, all = append(p.sources, s), append(all, s.inlines...)
	}
	type piece struct {
		*source
		function *scope // nil for assembly
	}
	var pieces []piece
	for _, s := range p.sources {
		var last *scope
		for range 2 + d.IntN(4) {
			f := &scope{declaration: pick(d, declare(s), declare(s), pick(d, s.inlines...))}
			if last != nil && d.oneIn(3) {
				last.nested = append(last.nested, f)
			} else {
				s.functions = append(s.functions, f)
			}
			last, pieces = f, append(pieces, slices.Repeat([]piece{{s, f}}, pick(d, 1, 1, 2, 3))...)
		}
		pieces = append(pieces, piece{s, nil})
	}
	d.Shuffle(len(pieces), func(i, j int) { pieces[i], pieces[j] = pieces[j], pieces[i] })
	for i, piece := range pieces {
		code := span{p.end, p.end + 4*(1+d.Uint64N(pick[uint64](d, 4, 20, 60)))}
		if i == 0 {
			code.end += 2400
		}
		p.end = code.end + pick[uint64](d, 0, 0, 12)
		if f := piece.function; f != nil {
			f.spans = slices.Insert(f.spans, d.IntN(len(f.spans)+1), code)
		}
		q := &sequence{span: code}
		for addr := code.start; addr < code.end; addr += 4 * pick[uint64](d, 0, 1, 1, 1, 2, 5, 22) {
			q.rows = append(q.rows, row{addr, d.position(piece.source)})
		}
		piece.sequences = slices.Insert(piece.sequences, d.IntN(len(piece.sequences)+1), q)
	}
	for _, s := range p.sources {
		callees := s.inlines
		if across {
			callees = all
		}
		for _, f := range flatten(s.functions) {
			f.inline(d, s, callees, d.IntN(5))
		}
	}
	return p
}

func flatten(functions []*scope) (all []*scope) {
	for _, f := range functions {
		all = append(append(all, f), flatten(f.nested)...)
	}
	return all
}

// inline hands out parts of c's code to new calls.
func (c *scope) inline(d dice, s *source, callees []*declaration, depth int) {
	if depth == 0 {
		return
	}
	parts := make([][]span, 3) // the last stays with c
	for _, whole := range c.spans {
		for start := whole.start; start < whole.end; {
			end := min(whole.end, start+1+d.Uint64N(whole.end-whole.start))
			i := d.IntN(len(parts))
			parts[i], start = append(parts[i], span{start, end}), end
		}
	}
	for _, spans := range parts[:2] {
		if len(spans) > 0 {
			call := &scope{declaration: pick(d, callees...), spans: spans, from: d.position(s)}
			call.inline(d, s, callees, depth-1)
			c.calls = append(c.calls, call)
		}
	}
}

func (s span) holds(addr uint64) bool { return addr >= s.start && addr < s.end }

func scopeAt(scopes []*scope, addr uint64) *scope {
	for _, c := range scopes {
		if slices.ContainsFunc(c.spans, func(s span) bool { return s.holds(addr) }) {
			return c
		}
	}
	return nil
}

func (s *source) path(number int) string {
	switch f := s.files[number-1]; {
	case f.name[0] == '/':
		return f.name
	case f.dir == "":
		return s.dir + "/" + f.name
	case f.dir[0] == '/':
		return f.dir + "/" + f.name
	default:
		return s.dir + "/" + f.dir + "/" + f.name
	}
}

// answers maps each address that has frames to them.
type answers map[uint64][]symbolize.Frame

func answersOf(sources ...*source) answers {
	want := answers{}
	for _, s := range sources {
		for _, q := range s.sequences {
			function, rows := scopeAt(flatten(s.functions), q.start), q.rows
			for addr := q.start; addr < q.end; addr++ {
				for len(rows) > 1 && rows[1].addr <= addr {
					rows = rows[1:]
				}
				want[addr] = s.frames(function, addr, rows[0].position)
			}
		}
	}
	return want
}

func (s *source) frames(function *scope, addr uint64, innermost position) (frames []symbolize.Frame) {
	if function == nil {
		return []symbolize.Frame{{File: s.path(innermost.file), Line: innermost.line, Column: innermost.column, Source: "dwarf"}}
	}
	for c := function; c != nil; {
		inner, where := scopeAt(c.calls, addr), innermost
		if inner != nil {
			where = inner.from
		}
		frames = append(frames, symbolize.Frame{
			Function: cmp.Or(c.linkageName, c.name), StartLine: c.line, Entry: function.spans[0].start, Inlined: c != function,
			File: s.path(where.file), Line: where.line, Column: where.column, Source: "dwarf",
		})
		c = inner
	}
	slices.Reverse(frames)
	return frames
}

// addresses returns all of the program's, and a few on either side.
func (p *program) addresses() (addrs []uint64) {
	for addr := p.start - 4; addr < p.end+4; addr++ {
		addrs = append(addrs, addr)
	}
	return addrs
}
