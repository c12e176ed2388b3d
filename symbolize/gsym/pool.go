package gsym

import (
	"strings"

	"github.com/symkit/symkit/internal/meter"
)

// A pool is the strings and files of a whole index.
type pool struct {
	strings []string
	size    uint64 // of the strings, with the NUL after each
	offsets map[string]uint32

	files   []byte // the entries of the file table
	numbers map[string]uint32
}

// LLVM refuses a function whose name is at offset 0, and a row with file 0. So
// both tables start with that entry, and "unknown" gets one of its own.
func newPool() pool {
	return pool{
		strings: []string{""}, size: 1, offsets: make(map[string]uint32),
		files: make([]byte, fileEntrySize), numbers: make(map[string]uint32),
	}
}

// memory counts the strings too, since they will be written out.
func (p *pool) memory() int64 {
	return int64(p.size) + int64(len(p.offsets)+len(p.numbers))*(meter.MapEntry+16)
}

// name returns the offset of text in the string table.
func (p *pool) name(text string) uint32 {
	offset, ok := p.offsets[text]
	if !ok {
		offset, p.offsets[text] = uint32(p.size), uint32(p.size)
		text = strings.ReplaceAll(text, "\x00", "\uFFFD") // which would end it
		p.strings, p.size = append(p.strings, text), p.size+uint64(len(text))+1
	}
	return offset
}

// file returns the number of path in the file table.
func (p *pool) file(path string) uint32 {
	number, ok := p.numbers[path]
	if !ok {
		number = uint32(len(p.files) / fileEntrySize)
		p.numbers[path] = number
		dir, base := splitPath(path)
		p.files = appendU32(appendU32(p.files, p.name(dir)), p.name(base))
	}
	return number
}

// A glossary stands in for the pool within one stretch, until it is that
// stretch's turn.
type glossary struct {
	places  map[string]uint32
	texts   []string // in order of first use
	numbers []uint32 // what the pool gave each
	hashed  int64    // bytes, since the last charge
}

func (g *glossary) reset() {
	if clear(g.places); g.places == nil {
		g.places = make(map[string]uint32)
	}
	g.texts, g.numbers = g.texts[:0], g.numbers[:0]
}

func (g *glossary) place(text string) uint32 {
	g.hashed += int64(len(text))
	place, ok := g.places[text]
	if !ok {
		place = uint32(len(g.texts))
		g.places[text], g.texts = place, append(g.texts, text)
	}
	return place
}

func (g *glossary) number(inPool func(string) uint32) {
	for _, text := range g.texts {
		g.numbers = append(g.numbers, inPool(text))
	}
}
