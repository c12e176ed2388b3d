package damage

import (
	"bytes"
	"flag"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
)

var scale = flag.Float64("damage.scale", 0.0002, "the size of the inputs of TestAmplifiers, where 1 is the full size")

// An amplifier makes small files that ask for much memory or work.
type amplifier struct {
	format, name string
	build        func(*generator) *subject
}

const (
	sharedTables = "amplify: shared tables"
	nested       = "amplify: nested compression"
	selfNaming   = "amplify: files that name themselves"
	claims       = "amplify: claims without contents"
	denseDWARF   = "amplify: dense DWARF"
	otherTables  = "amplify: other tables"
	denseWasm    = "amplify: wasm"
)

var amplifiers = []amplifier{
	{sharedTables, "one line table", native((*generator).oneLineTable)},
	{sharedTables, "one abbreviation table", native((*generator).oneAbbreviationTable)},
	{sharedTables, "one range list", native((*generator).oneRangeList)},
	{sharedTables, "one string", native((*generator).oneString)},
	{sharedTables, "overlapping line tables", native((*generator).overlappingLineTables)},
	{sharedTables, "overlapping units", native((*generator).overlappingUnits)},
	{sharedTables, "sections on the same bytes", (*generator).aliasedSections},

	{nested, "DWARF in MiniDebugInfo", (*generator).miniDWARF},
	{nested, "symbols in MiniDebugInfo", (*generator).miniSymbols},
	{nested, "symbols and strings", (*generator).packedSymbols},
	{nested, "relocations", (*generator).packedRelocations},
	{nested, "zdebug in Mach-O", func(g *generator) *subject { return g.object(g.machO(g.anyDWARF().sections, nil)) }},
	{nested, "zdebug in PE", func(g *generator) *subject { return g.object(g.pe(g.anyDWARF().sections, nil)) }},
	{nested, "zstd windows", (*generator).hugeWindows},
	{nested, "empty blocks", (*generator).emptyBlocks},

	{selfNaming, "own dwo", func(g *generator) *subject { return g.split(mainFile) }},
	{selfNaming, "missing dwo files", func(g *generator) *subject { return g.split("missing") }},
	{selfNaming, "own dwp", (*generator).ownPackage},
	{selfNaming, "own supplement", (*generator).ownSupplement},
	{selfNaming, "own debug link", (*generator).ownDebugLink},

	{claims, "empty compressed sections", (*generator).emptyClaims},
	{claims, "sections in a hole", (*generator).sectionsInHole},
	{claims, "dense DWARF before a hole", func(g *generator) *subject { return g.sparse(g.object(g.elf(g.packAll(g.anyDWARF().sections)...))) }},

	{denseDWARF, "rows", native((*generator).rows)},
	{denseDWARF, "sequences", native((*generator).sequences)},
	{denseDWARF, "functions", native((*generator).functions)},
	{denseDWARF, "inlined calls", native((*generator).inlinedCalls)},
	{denseDWARF, "files", native((*generator).files)},
	{denseDWARF, "abbreviations", native((*generator).abbreviations)},
	{denseDWARF, "units", native((*generator).units)},
	{denseDWARF, "deep inlining", native((*generator).deepInlining)},
	{denseDWARF, "suffixes", native((*generator).suffixes)},

	{otherTables, "GSYM records", (*generator).gsymRecords},
	{otherTables, "Go functions", (*generator).goFunctions},
	{otherTables, "Mach-O export trie", (*generator).exportTrie},
	{otherTables, "PE exports", (*generator).peExports},

	{denseWasm, "wasm DWARF", func(g *generator) *subject { return g.wasmDWARF(g.anyDWARF) }},
	{denseWasm, "wasm deep inlining", func(g *generator) *subject { return g.wasmDWARF(g.deepInlining) }},
	{denseWasm, "source map", (*generator).sourceMap},
	{denseWasm, "symbol map", (*generator).symbolMap},
	{denseWasm, "Go data", (*generator).goData},
}

// A generator draws the sizes and the mix of one input.
type generator struct {
	*rand.Rand
	scale    float64
	full     bool // every size is the greatest that scale allows
	damaging bool // sections may be damaged before they are compressed
	plain    bool // the container has no compression
}

// generate shrinks the input until it is a small one.
func (a amplifier) generate(seed uint64, g generator) *subject {
	for ; ; g.scale *= 0.6 {
		attempt := g
		attempt.Rand = rand.New(rand.NewPCG(seed, 0))
		s := a.build(&attempt)
		if s.stored(s.files[s.target]) < smallInput {
			s.format = a.format
			if g.full || attempt.oneIn(2) {
				s.fillUp()
			}
			return s
		}
	}
}

// fillUp pads the main file, which earns all the budget that a small input can have.
func (s *subject) fillUp() {
	const margin = 100
	padding := make([]byte, max(smallInput-margin-s.stored(s.files[s.target]), 0))
	switch s.use {
	case "wasm":
		padding = wasmSection(0, []byte{0}, padding)
	case "symbols":
		return
	}
	s.files[s.main] = slices.Concat(s.files[s.main], padding)
}

// upTo returns a count that is spread over the six powers of two below most.
func (g *generator) upTo(most int) int {
	share := math.Exp2(-6 * g.Float64())
	if g.full {
		share = 1
	}
	return max(int(float64(most)*g.scale*share), 2)
}

// bulk is like upTo for a count of items of that size, which only compression
// makes room for.
func (g *generator) bulk(size int) int {
	if g.plain {
		return g.upTo(40_000 / size)
	}
	return g.upTo(24 << 20 / size)
}

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// spoil reaches what a checksum or a decompressor would shield from damage.
func (g *generator) spoil(data []byte) []byte {
	if !g.damaging || len(data) == 0 || !g.oneIn(3) {
		return data
	}
	data, _ = mutate(g.Rand, bytes.Clone(data), []region{{0, len(data)}})
	return data
}

const (
	mainFile  = "main"
	codeStart = 0x1000
	codeSize  = 1 << 28
)

// subject asks about the first bytes of the code, and about some further on.
func (g *generator) subject(use string, data []byte, start uint64) *subject {
	s := alone("", use, mainFile, data)
	s.dense = start
	for i := range uint64(20) {
		s.addrs = append(s.addrs, start+4*i, start+g.Uint64N(4<<i))
	}
	return s
}

func (g *generator) object(data []byte) *subject { return g.subject("object", data, codeStart) }

// sparse ends the file in a hole, on the systems where that takes no room.
func (g *generator) sparse(s *subject) *subject {
	if runtime.GOOS == "linux" || runtime.GOOS == "darwin" || runtime.GOOS == "freebsd" {
		s.hole = holeSize
	}
	return s
}

const holeSize = 1 << 32

func repeat(unit []byte, n int) []byte { return bytes.Repeat(unit, n) }

// list joins n items that differ.
func list(n int, item func(i int) []byte) (all []byte) {
	for i := range n {
		all = append(all, item(i)...)
	}
	return all
}

// An input that the first check refuses amplifies nothing, so small ones must be
// answered. With -damage.scale=1 this tries each at its worst.
func TestAmplifiers(t *testing.T) {
	c := new(child)
	defer c.stop()
	for _, a := range amplifiers {
		t.Run(a.name, func(t *testing.T) {
			dir := t.TempDir()
			s := a.generate(*seed, generator{scale: *scale, full: true})
			data := s.files[s.target]
			s.lay(t, dir, data)
			o := c.run(s.job(dir, *seed), s.caps(data))
			t.Logf("%d bytes: %d answers, %v of CPU, %d MB so far", s.stored(data), o.Answers, o.CPU, o.Memory/1e6)
			switch {
			case o.Failure != "":
				t.Error(o.Failure)
				s.keep(t, strings.ReplaceAll(a.name, " ", "-"), data)
			case o.Answers == 0 && *scale < 0.01 && !s.mute:
				t.Error("no address is answered")
			}
		})
	}
}
