package damage

import (
	"encoding/binary"
	"fmt"
	"slices"
)

// debugInfo is DWARF 4 with addresses of four bytes. It describes one function
// of codeLength bytes at codeStart, or many of three bytes that are four apart.
type debugInfo struct {
	sections   []part
	codeLength int // 0 for many functions
}

// The codes of abbreviations.
const (
	unitCode = iota + 1
	functionCode
	callCode
	rangedUnitCode
	rangedCallCode
	skeletonCode
	splitUnitCode
	variableCode
	altFunctionCode
	importCode
)

// Each line is a code, a tag, whether it has children, and attributes with forms.
var abbreviations = []byte("" +
	"\x01\x11\x01" + "\x11\x01\x12\x06\x10\x17\x00\x00" + // low_pc, high_pc, stmt_list
	"\x02\x2e\x01" + "\x03\x0e\x11\x01\x12\x06\x00\x00" + // name, low_pc, high_pc
	"\x03\x1d\x01" + "\x03\x0e\x11\x01\x12\x06\x59\x0b\x00\x00" + // those and call_line
	"\x04\x11\x01" + "\x55\x17\x10\x17\x00\x00" + // ranges, stmt_list
	"\x05\x1d\x00" + "\x03\x0e\x55\x17\x00\x00" + // name, ranges
	"\x06\x11\x00" + "\xb0\x42\x08\xb1\x42\x07\x11\x01\x12\x06\x10\x17\x00\x00" + // GNU_dwo_name, GNU_dwo_id, as 1
	"\x07\x11\x01" + "\xb1\x42\x07\x00\x00" + // GNU_dwo_id
	"\x08\x34\x00" + "\x00\x00" +
	"\x09\x2e\x00" + "\x03\xa1\x3e\x11\x01\x12\x06\x00\x00" + // as 2, with the name in the supplement
	"\x0a\x3d\x00" + "\x18\xa0\x3e\x00\x00" + // import, from the supplement
	"\x00")

func uleb(n int) []byte { return binary.AppendUvarint(nil, uint64(n)) }

func words(values ...int) (data []byte) {
	for _, value := range values {
		data = binary.LittleEndian.AppendUint32(data, uint32(value))
	}
	return data
}

func entry(code byte, values ...int) []byte { return append([]byte{code}, words(values...)...) }

func unitAt(abbreviationsAt int, entries ...[]byte) []byte {
	body := slices.Concat(entries...)
	return slices.Concat(words(7+len(body)), []byte{4, 0}, words(abbreviationsAt), []byte{4}, body)
}

func unit(entries ...[]byte) []byte { return unitAt(0, entries...) }

var endOfChildren = []byte{0}

func function(name, start, size int, children ...byte) []byte {
	return slices.Concat(entry(functionCode, name, start, size), children, endOfChildren)
}

func call(name, start, size int) []byte { return append(entry(callCode, name, start, size), 1) }

// smallUnit has function i of many.
func smallUnit(i, abbreviationsAt, linesAt, name int) []byte {
	start := codeStart + 4*i
	return unitAt(abbreviationsAt, entry(unitCode, start, 3, linesAt), function(name, start, 3), endOfChildren)
}

func wholeUnit(size int, children []byte) []byte {
	return unit(entry(unitCode, codeStart, size, 0), children, endOfChildren)
}

var (
	oneFile     = []byte("a.c\x00\x00\x00\x00")
	setAddress  = append([]byte{0, 5, 2}, words(codeStart)...)
	nextRow     = []byte{16} // adds 1 to the address and to the line
	endSequence = []byte{0, 1, 1}
)

func lineTable(dirs, files, program []byte) []byte {
	fixed := []byte{1, 1, 1, 0, 2, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1}
	header := slices.Concat(fixed, dirs, []byte{0}, files, []byte{0})
	return slices.Concat(words(6+len(header)+len(program)), []byte{4, 0}, words(len(header)), header, program)
}

func sequence(rows int) []byte {
	const copyRow = 1
	return slices.Concat(setAddress, []byte{copyRow}, repeat(nextRow, rows), endSequence)
}

func plainLines(rows int) []byte { return lineTable(nil, oneFile, sequence(rows)) }

// newDebugInfo gives the sections that others lack their plainest contents.
func newDebugInfo(codeLength int, info []byte, others ...part) debugInfo {
	sections := []part{
		{name: ".debug_info", data: info},
		{name: ".debug_abbrev", data: abbreviations},
		{name: ".debug_line", data: plainLines(64)},
		{name: ".debug_str", data: []byte("f\x00g\x00")},
	}
	for _, other := range others {
		sections = slices.DeleteFunc(sections, func(p part) bool { return p.name == other.name })
		sections = append(sections, other)
	}
	return debugInfo{sections, codeLength}
}

func debugSection(name string, data ...[]byte) part {
	return part{name: ".debug_" + name, data: slices.Concat(data...)}
}

func oneFunction(size int, children []byte, others ...part) debugInfo {
	return newDebugInfo(size, wholeUnit(size, function(0, codeStart, size, children...)), others...)
}

// count is how many units or entries that differ can be had.
func (g *generator) count() int {
	if g.plain {
		return g.upTo(1000)
	}
	return g.upTo(10_000)
}

func (g *generator) anyDWARF() debugInfo {
	return pick(g.Rand, g.oneLineTable, g.oneAbbreviationTable, g.oneRangeList, g.oneString, g.overlappingLineTables, g.overlappingUnits,
		g.rows, g.sequences, g.functions, g.inlinedCalls, g.files, g.abbreviations, g.units, g.deepInlining, g.suffixes)()
}

func (g *generator) oneLineTable() debugInfo {
	info := list(g.count(), func(i int) []byte { return smallUnit(i, 0, 0, 0) })
	return newDebugInfo(0, info, debugSection("line", plainLines(g.bulk(4))))
}

// oneAbbreviationTable starts all units at one place in it, or each at its own.
func (g *generator) oneAbbreviationTable() debugInfo {
	filler := []byte{0x7f, 0x34, 0, 0x3a, 0x0b, 0, 0}
	n, step := g.bulk(4*len(filler)), g.IntN(2)
	info := list(g.count(), func(i int) []byte { return smallUnit(i, i*step%n*len(filler), 0, 0) })
	return newDebugInfo(0, info, debugSection("abbrev", repeat(filler, n), abbreviations))
}

// oneRangeList gives the list, or its tails, to units or to inlined calls.
func (g *generator) oneRangeList() debugInfo {
	n, step, base := g.bulk(32), g.IntN(2), codeStart
	forUnits := g.oneIn(2)
	if !forUnits {
		base = 0 // the unit's own start is added
	}
	ranges := debugSection("ranges", repeat(words(base, base+3, base+4, base+7), n), words(0, 0))
	if forUnits {
		return newDebugInfo(0, list(g.count(), func(i int) []byte {
			return unit(entry(rangedUnitCode, i*step%n*16, 0), function(0, codeStart, 3), endOfChildren)
		}), ranges)
	}
	return oneFunction(64, list(g.count(), func(i int) []byte { return entry(rangedCallCode, 2, i*step%n*16) }), ranges)
}

func (g *generator) longString() []byte { return append(repeat([]byte("n"), g.bulk(1<<g.IntN(8))), 0) }

func (g *generator) oneString() debugInfo {
	info := list(g.count(), func(i int) []byte { return smallUnit(i, 0, 0, 0) })
	return newDebugInfo(0, info, debugSection("str", g.longString()))
}

func (g *generator) suffixes() debugInfo {
	n, text := g.count(), g.longString()
	functions := list(n, func(i int) []byte { return function(i%(len(text)-1), codeStart+4*i, 3) })
	return newDebugInfo(0, wholeUnit(4*n, functions), debugSection("str", text))
}

// overlappingLineTables has headers whose lengths all lead to one program.
func (g *generator) overlappingLineTables() debugInfo {
	n, program := g.upTo(500), sequence(g.bulk(4))
	header := lineTable(nil, oneFile, nil)
	headers := list(n, func(i int) []byte {
		toProgram := (n - i) * len(header)
		return slices.Concat(words(toProgram-4+len(program)), header[4:6], words(toProgram-10), header[10:])
	})
	info := list(n, func(i int) []byte { return smallUnit(i, 0, i*len(header), 0) })
	return newDebugInfo(0, info, debugSection("line", headers, program))
}

// overlappingUnits all claim the whole code, and only the last has a function.
func (g *generator) overlappingUnits() debugInfo {
	n := g.upTo(2000)
	empty := wholeUnit(1<<16, repeat([]byte{variableCode}, g.bulk(n)))
	return newDebugInfo(1<<16, append(repeat(empty, n), wholeUnit(1<<16, function(0, codeStart, 1<<16))...))
}

func (g *generator) rows() debugInfo {
	n := g.bulk(1)
	return oneFunction(n, nil, debugSection("line", plainLines(n)))
}

func (g *generator) sequences() debugInfo {
	one := sequence(1 + g.IntN(3))
	return oneFunction(64, nil, debugSection("line", lineTable(nil, oneFile, repeat(one, g.bulk(len(one))))))
}

func (g *generator) functions() debugInfo {
	one := function(0, codeStart, 64)
	return newDebugInfo(64, wholeUnit(64, repeat(one, g.bulk(len(one)))))
}

func (g *generator) inlinedCalls() debugInfo {
	depth := 1 << g.IntN(10)
	nest := append(repeat(call(2, codeStart, 32), depth), repeat(endOfChildren, depth)...)
	return oneFunction(64, repeat(nest, g.bulk(len(nest))))
}

// files may share a long directory, which is joined to each that a row uses.
func (g *generator) files() debugInfo {
	const setFile = 4
	file := []byte("a\x00\x01\x00\x00")
	n, dir := g.bulk(2*len(file)), []byte("/\x00")
	if g.oneIn(2) {
		dir = g.longString()
	}
	used := min(n, g.count())
	rows := list(used, func(i int) []byte { return slices.Concat([]byte{setFile}, uleb(i+1), nextRow) })
	return oneFunction(used, nil, debugSection("line", lineTable(dir, repeat(file, n), slices.Concat(setAddress, rows, endSequence))))
}

// abbreviations has an entry of one byte with a great many attributes of none.
func (g *generator) abbreviations() debugInfo {
	const wideCode = 0x7f
	flagPresent := []byte{0x3f, 0x19}
	wide := slices.Concat([]byte{wideCode, pick[byte](g.Rand, 0x34, 0x1d, 0x2e), 0}, repeat(flagPresent, g.bulk(2<<g.IntN(16))), []byte{0, 0})
	return oneFunction(64, repeat([]byte{wideCode}, g.bulk(4)), debugSection("abbrev", wide, abbreviations))
}

func (g *generator) units() debugInfo {
	one := pick(g.Rand, unit(), unit(endOfChildren), smallUnit(0, 0, 0, 0))
	return newDebugInfo(0, append(smallUnit(0, 0, 0, 0), repeat(one, g.bulk(len(one)))...))
}

func (g *generator) deepInlining() debugInfo {
	n, depth := g.bulk(pick(g.Rand, 1, 32)), 1000
	if g.plain {
		n = min(n, 30_000)
	}
	nest := append(repeat(call(2, codeStart, n), depth), repeat(endOfChildren, depth)...)
	return oneFunction(n, nest, debugSection("line", plainLines(n)))
}

// splitSections has skeletons that name files, and a large split unit for them.
func (g *generator) splitSections(name string) []part {
	const id = 7
	spell := pick(g.Rand, func(int) string { return name }, func(i int) string { return string(repeat([]byte("./"), i%500)) + name })
	if name != mainFile {
		spell = func(i int) string { return fmt.Sprint(name, i, ".dwo") }
	}
	skeletons := list(g.count(), func(i int) []byte {
		return unit([]byte{skeletonCode}, []byte(spell(i)+"\x00"), words(id, 0, codeStart+4*i, 3, 0))
	})
	filler := repeat([]byte{variableCode}, g.bulk(2))
	split := pick(g.Rand, unit(entry(splitUnitCode, id, 0), filler, endOfChildren),
		append(unit(entry(splitUnitCode, id+1, 0), filler, endOfChildren), unit(entry(splitUnitCode, id, 0), endOfChildren)...))
	return newDebugInfo(0, skeletons, debugSection("info.dwo", split), debugSection("abbrev.dwo", abbreviations)).sections
}

func (g *generator) split(name string) *subject {
	return g.object(g.elf(g.packAll(g.splitSections(name))...))
}

func (g *generator) ownPackage() *subject {
	const id, infoColumn, abbreviationColumn = 7, 1, 3
	sections := g.splitSections(mainFile)
	split := sections[slices.IndexFunc(sections, func(p part) bool { return p.name == ".debug_info.dwo" })]
	slots := 1 << g.IntN(18)
	index := debugSection("cu_index", words(2, 2, 1, slots), repeat(words(id, 0), slots), repeat(words(1), slots),
		words(infoColumn, abbreviationColumn, 0, 0, len(split.data), len(abbreviations)))
	s := g.object(g.elf(g.packAll(append(sections, index))...))
	s.links = []string{mainFile + ".dwp"}
	return s
}

const buildID = "0123456789abcdefghij"

var buildIDNote = part{name: ".note.gnu.build-id", kind: 7, data: append(words(4, len(buildID), 3), "GNU\x00"+buildID...)}

// ownSupplement has units that import the first of the supplement, which does so too.
func (g *generator) ownSupplement() *subject {
	const firstEntry = 11
	first := wholeUnit(3, append(entry(importCode, firstEntry), repeat([]byte{variableCode}, g.bulk(2))...))
	rest := list(g.count(), func(i int) []byte {
		start := codeStart + 4*i
		return unit(entry(unitCode, start, 3, 0), entry(importCode, firstEntry), entry(altFunctionCode, 0, start, 3), endOfChildren)
	})
	sections := g.packAll(newDebugInfo(0, append(first, rest...), debugSection("str", g.longString())).sections)
	return g.object(g.elf(append(sections, buildIDNote, part{name: ".gnu_debugaltlink", data: []byte(mainFile + "\x00" + buildID)})...))
}

// ownDebugLink is also found by its build ID, and holds the same as MiniDebugInfo.
func (g *generator) ownDebugLink() *subject {
	link := part{name: ".gnu_debuglink", data: append(padded([]byte(mainFile+"\x00")), 0, 0, 0, 0)}
	sections := append(g.packAll(g.symbols()), buildIDNote, link)
	s := g.object(g.elf(append(sections, miniDebugInfo(g.elf(sections...)))...))
	s.links = []string{fmt.Sprintf(".build-id/%x/%x.debug", buildID[:1], buildID[1:]), ".debug/" + mainFile}
	return s
}
