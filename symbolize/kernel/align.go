package kernel

import (
	"errors"
	"fmt"
	"slices"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
)

const maxSamples = 64

// align returns how far the list's addresses lie above those of f: the KASLR
// offset, or 0 for a module, whose sections are placed already.
//
// All of a sample of functions must agree on it. That refuses another build
// where there is no ID to go by, and a module that has moved since the list
// was read.
func (s *snapshot) align(owner uint32, f *objfile.File) (offset uint64, err error) {
	agreed := 0
	for _, symbol := range s.sample(owner) {
		linked, err := f.ByName(symbol.Name)
		if errors.Is(err, symbolize.ErrNotFound) {
			continue
		} else if err != nil {
			return 0, err
		}
		if agreed == 0 && owner == 0 {
			offset = symbol.Addr - linked.Addr
		}
		if linked.Addr+offset != symbol.Addr {
			// The list leaves out the init code of a module, which may have a namesake.
			if there, err := f.ByAddr(symbol.Addr - offset); err != nil || there.Name != symbol.Name {
				return 0, fmt.Errorf("%w: it puts %q at %#x, not %#x", objfile.ErrMismatch, symbol.Name, linked.Addr+offset, symbol.Addr)
			}
		}
		agreed++
	}
	if agreed == 0 {
		return 0, fmt.Errorf("%w, or stripped: it has none of the list's functions", objfile.ErrMismatch)
	}
	return offset, nil
}

// sample returns functions from all over an owner's code, from the last one
// down, whose names occur once.
func (s *snapshot) sample(owner uint32) []Symbol {
	var code []int
	for n, r := range s.runs {
		for i, end := s.symbolsOf(n); r.owner == owner && i < end; i++ {
			if r.has(r.start+uint64(s.offsets[i])) && isCode(s.kinds[i]) {
				code = append(code, i)
			}
		}
	}
	var sample []Symbol
	uses := map[string]int{}
	for n := len(code) - 1; n >= 0; n -= len(code)/maxSamples + 1 {
		sample = append(sample, s.symbol(code[n], s.runOf(code[n])))
		uses[s.name(code[n])] = 0
	}
	for n, r := range s.runs {
		for i, end := s.symbolsOf(n); r.owner == owner && i < end; i++ {
			if count, sampled := uses[s.name(i)]; sampled {
				uses[s.name(i)] = count + 1
			}
		}
	}
	return slices.DeleteFunc(sample, func(symbol Symbol) bool { return uses[symbol.Name] > 1 })
}
