package damage

import (
	"debug/elf"
	"slices"
	"strings"
)

// gsymRecords gives all functions one record, with many rows and deep inlining.
func (g *generator) gsymRecords() *subject {
	const headerSize, linesPart, callsPart, specialRow = 48, 1, 2, 4 + 3
	n, rows, depth := g.upTo(4000), g.upTo(40_000), min(g.upTo(2000), 1000)
	text := slices.Concat([]byte{0}, repeat([]byte("n"), g.upTo(10_000)), []byte{0})
	lines := slices.Concat([]byte{0, 1, 1}, repeat([]byte{specialRow}, rows), []byte{0})
	calls := list(depth, func(i int) []byte {
		return slices.Concat([]byte{1, 0}, uleb(rows), []byte{1}, words(1+i%(len(text)-2)), []byte{1, 1})
	})
	calls = append(calls, make([]byte, depth)...)
	record := slices.Concat(words(rows, 1, linesPart, len(lines)), lines, words(callsPart, len(calls)), calls, words(0, 0))
	files := words(2, 0, 0, 1, 1)
	recordAt, step := headerSize+8*n+len(files), pick(g.Rand, 4, rows)
	return g.subject("gsym", slices.Concat([]byte("MYSG\x01\x00\x04\x00"), words(codeStart, 0, n, recordAt+len(record), len(text)), make([]byte, 20),
		list(n, func(i int) []byte { return words(i * step) }), repeat(words(recordAt), n), files, record, text), codeStart)
}

const goMagic = "\xf1\xff\xff\xff\x00\x00\x01\x08"

// goFunctions is a table of Go 1.20 in which all functions share their tables of
// files and lines, and have tails of one string as names.
func (g *generator) goFunctions() *subject {
	const headerSize, recordSize = 72, 44
	n, rows := g.upTo(1000), g.upTo(15_000)
	names := padded(append(repeat([]byte("n"), g.upTo(15_000)), 0))
	units, files := words(0, 0), padded([]byte("a.go\x00"))
	steps := slices.Concat([]byte{0, 2}, uleb(rows), []byte{0})
	linesAt := len(steps)
	steps = padded(slices.Concat(steps, repeat([]byte{2, 1}, rows), []byte{0}))
	table, at := pack([]byte(goMagic), uint64(n), uint64(1), uint64(codeStart)), headerSize
	for _, piece := range [][]byte{names, units, files, steps, nil} {
		table = append(table, pack(uint64(at))...)
		at += len(piece)
	}
	table = slices.Concat(table, names, units, files, steps,
		list(n, func(i int) []byte { return words(i*rows, 8*n+8+i*recordSize) }), words(n*rows, 0),
		list(n, func(i int) []byte { return words(i*rows, i%len(names), 0, 0, 0, 1, linesAt, 0, 0, 1, 0) }))
	return g.object(g.elf(part{name: ".gopclntab", flags: elf.SHF_ALLOC, data: g.spoil(table)}))
}

const wasmHeader = "\x00asm\x01\x00\x00\x00"

func wasmSection(id byte, pieces ...[]byte) []byte {
	payload := slices.Concat(pieces...)
	return slices.Concat([]byte{id}, uleb(len(payload)), payload)
}

// wasmCode returns a module with one function of that length at the code offset
// codeStart, or with many as debugInfo has them, and the module offset of that place.
func wasmCode(length int) (module []byte, start uint64) {
	const nop, end, many = 0x01, 0x0b, 2000
	body := func(size int) []byte {
		return slices.Concat(uleb(size), []byte{0}, repeat([]byte{nop}, size-2), []byte{end})
	}
	count, size := many, 3
	if length > 0 {
		count, size = 1, min(max(length, 2), 32_000)
	}
	before := len(uleb(count+1)) + 2 + len(uleb(size))
	bodies := repeat(body(size), count)
	module = append([]byte(wasmHeader), wasmSection(10, uleb(count+1), body(codeStart-before), bodies)...)
	return module, uint64(len(module) - len(bodies) + len(uleb(size)))
}

func (g *generator) wasmDWARF(shape func() debugInfo) *subject {
	g.plain = true
	info := shape()
	module, start := wasmCode(info.codeLength)
	var custom []byte
	for _, p := range info.sections {
		custom = append(custom, wasmSection(0, uleb(len(p.name)), []byte(p.name), g.spoil(p.data))...)
	}
	s := g.subject("wasm", append(slices.Clip(module), custom...), start)
	if g.oneIn(3) {
		s.files[wasmDebug] = append([]byte(wasmHeader), custom...)
	}
	s.mute = true // the code may be too short for the DWARF
	return s
}

// packedText repeats an item in gzip members of its own, which is quick to make.
func (g *generator) packedText(before, item, after string) []byte {
	const memberSize = 1 << 20
	encode := func(text string) []byte { return []byte(text) }
	if g.oneIn(5) {
		encode = func(text string) []byte { return []byte(strings.Join(strings.Split(text, ""), "\x00") + "\x00") } // UTF-16
	}
	size := g.upTo(90 << 20)
	member := gzipped(g.spoil(repeat(encode(item), min(size, memberSize)/len(encode(item))+1)))
	return slices.Concat(gzipped(encode(before)), repeat(member, max(size/memberSize, 1)), gzipped(encode(after)))
}

func (g *generator) sourceMap() *subject {
	module, start := wasmCode(64)
	const digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
	first := string([]byte{digits[start<<1&31|32], digits[start>>4&31|32], digits[start>>9]}) + "AAA"
	head := `{"version":3,"mappings":"` + first
	shape := pick(g.Rand,
		[3]string{head, ",C", `","sources":["a"]}`},
		[3]string{head, ",E,D", `","sources":["a"]}`}, // out of order
		[3]string{head + `","sources":["a"`, `,""`, `]}`},
		[3]string{head + `","sources":["a"],"names":["a"`, `,"ab"`, `]}`},
		[3]string{head + `","sourceRoot":"` + strings.Repeat("r", g.upTo(1000)) + `","sources":["a"`, `,"a"`, `]}`},
		[3]string{head + `","sources":["`, "long", `"]}`},
		[3]string{head + `","sources":["a"],"x":[0`, ",0", `]}`},
		[3]string{head + `","sources":["a"]`, `,"":0`, `}`},
		[3]string{head + `"`, `,"sources":["a"]`, `}`},
		[3]string{"log ", "{ ", head + `","sources":["a"]}`},
	)
	s := g.subject("wasm", module, start)
	s.files[wasmSourceMap], s.target = g.packedText(shape[0], shape[1], shape[2]), wasmSourceMap
	s.mute = true
	return s
}

// symbolMap is used alone, or for a module.
func (g *generator) symbolMap() *subject {
	shape := pick(g.Rand,
		[3]string{"0:f\n", "1:a\n", "2:g"},
		[3]string{"0:f\n", "2:a\n1:b\n", "2:g"},
		[3]string{"0:f\n1:", "long", "\n"},
		[3]string{"0:f\n1:f\n", "\n", "2:g"},
		[3]string{"0:f\n1:f\n", "x\n", "2:g"},
		[3]string{"0:f\n1:f\nx\nx\nx\n", " :", "\n"},
		[3]string{`{"0":"f",`, `2:"a",1:"b",`, `"2":"g"}`},
		[3]string{`{"0":"f","1":"`, `\\`, `"}`},
		[3]string{`{"0":"f","1":"f",`, "''\n", `"2":"g"}`},
	)
	text := g.packedText(shape[0], shape[1], shape[2])
	if g.oneIn(2) {
		return g.subject("symbols", text, 1)
	}
	module, start := wasmCode(0)
	s := g.subject("wasm", module, start)
	s.files[wasmSymbols], s.target = text, wasmSymbols
	return s
}

// goData spreads the first bytes of Go's table over much memory, which is searched.
func (g *generator) goData() *subject {
	const i32Const, end = 0x41, 0x0b
	n, gap := g.upTo(4000), pick(g.Rand, 8, 4<<10, 64<<10, 80<<10)
	segments := list(n, func(i int) []byte {
		addr := i * gap
		return slices.Concat([]byte{0, i32Const, byte(addr) | 0x80, byte(addr>>7) | 0x80, byte(addr>>14) | 0x80, byte(addr>>21) | 0x80, byte(addr >> 28), end, 8}, []byte(goMagic))
	})
	module, start := wasmCode(0)
	s := g.subject("wasm", append(module, wasmSection(11, uleb(n), segments)...), start)
	s.mute = true
	return s
}
