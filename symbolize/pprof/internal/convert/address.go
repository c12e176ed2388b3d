// Package convert translates between pprof's terms and ours, for the packages
// pprof and objtool.
package convert

import (
	"fmt"
	"math"

	"github.com/google/pprof/profile"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
)

// Offsets converts the offsets of the very file that was mapped, which may be
// another copy of the build than the one that is open.
type Offsets interface {
	AddrOfOffset(offset uint64) (uint64, error)
}

// LinkAddrs returns the function that turns an address in m into a link-time
// address of file.
func LinkAddrs(file *objfile.File, offsets Offsets, m *profile.Mapping) (func(addr uint64) (uint64, error), error) {
	switch {
	case m.KernelRelocationSymbol != "":
		// A kernel's mapping starts at a symbol, and its offset means nothing.
		symbol, err := file.ByName(m.KernelRelocationSymbol)
		if err != nil {
			return nil, fmt.Errorf("finding %q, where the kernel's mapping starts: %w", m.KernelRelocationSymbol, err)
		}
		return func(addr uint64) (uint64, error) { return addr - m.Start + symbol.Addr, nil }, nil
	case m.Start == 0 && m.Offset == 0 && (m.Limit == 0 || m.Limit == math.MaxUint64):
		// This is what producers write when they do not know the mappings.
		return func(addr uint64) (uint64, error) { return addr, nil }, nil
	}
	// Windows and macOS list a module from its header on, which is how pprof takes it too.
	id, _ := file.Identity() // which tells the format of the build, also for a debug file
	whole := id.Format == "Mach-O" || id.Format == "PE" && m.Offset == 0
	// Otherwise each address goes through its own file offset, because lld starts
	// several segments in one page, so that a mapping's offset identifies none of them.
	return func(addr uint64) (uint64, error) {
		if addr < m.Start || addr >= m.Limit {
			return 0, symbolize.ErrUnmapped
		}
		if whole {
			return file.AddrOfRelative(addr - m.Start)
		}
		return offsets.AddrOfOffset(addr - m.Start + m.Offset)
	}, nil
}
