package kernel

import (
	"io/fs"
	"iter"

	"github.com/symkit/symkit/symbolize"
)

// A Symbol is one line of the symbol list.
type Symbol struct {
	Name   string
	Module string // "" for the kernel itself, and "bpf" for a BPF program
	Addr   uint64
	Type   byte // as nm prints it: 'T' for global code, 'd' for local data
}

// ByAddr returns the function that covers addr, which tells its module too. It
// opens no debug file. A miss matches [symbolize.ErrNotFound].
func (k *Kernel) ByAddr(addr uint64) (Symbol, error) {
	s := k.current.Load()
	if s == nil {
		return Symbol{}, fs.ErrClosed
	}
	i, r := s.find(addr)
	if r == nil {
		return Symbol{}, symbolize.ErrBetweenSymbols
	}
	return s.symbol(i, r), nil
}

// ByName returns the function or variable of that name. Of several it prefers
// a global one, then the kernel's own, then the lowest address. The first call
// builds an index. A miss matches [symbolize.ErrNotFound].
func (k *Kernel) ByName(name string) (Symbol, error) {
	s := k.current.Load()
	if s == nil {
		return Symbol{}, fs.ErrClosed
	}
	best, bestScore := Symbol{}, -1
	for _, i := range s.named(name) {
		symbol, score := s.symbol(int(i), s.runOf(int(i))), 0
		if symbol.Type >= 'A' && symbol.Type <= 'Z' {
			score += 2
		}
		if symbol.Module == "" {
			score++
		}
		if score > bestScore {
			best, bestScore = symbol, score
		}
	}
	if bestScore < 0 {
		return Symbol{}, symbolize.ErrNotFound
	}
	return best, nil
}

// Symbols yields every symbol in order of address, aliases and data included.
func (k *Kernel) Symbols() iter.Seq[Symbol] {
	return func(yield func(Symbol) bool) {
		s := k.current.Load()
		for n := 0; s != nil && n < len(s.runs); n++ {
			for i, end := s.symbolsOf(n); i < end; i++ {
				if !yield(s.symbol(i, &s.runs[n])) {
					return
				}
			}
		}
	}
}
