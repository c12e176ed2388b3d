// Package convert translates between pprof's terms and ours, for the packages
// pprof and objtool.
package convert

import (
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
	if m.Start == 0 && m.Offset == 0 && (m.Limit == 0 || m.Limit == math.MaxUint64) {
		// This is what producers write when they do not know the mappings.
		return func(addr uint64) (uint64, error) { return addr, nil }, nil
	}
	// Windows and macOS list a module from its header on, which is how pprof takes it too.
	id, _ := file.Identity() // which tells the format of the build, also for a debug file
	whole := id.Format == "Mach-O" || id.Format == "PE" && m.Offset == 0
	if !whole || m.KernelRelocationSymbol != "" {
		slide, isKernel, err := kernelSlide(file, m)
		if err != nil {
			return nil, err
		}
		if isKernel {
			return func(addr uint64) (uint64, error) { return addr - slide, nil }, nil
		}
	}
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
