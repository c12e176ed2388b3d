// Package convert translates between pprof's terms and ours, for the packages
// pprof and objtool.
package convert

import (
	"math"
	"path"
	"strings"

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
		return takenBy(file, offsets), nil
	}
	// Windows and macOS list a module from its header on, which is how pprof takes it too.
	id, _ := file.Identity() // which tells the format of the build, also for a debug file
	whole := id.Format == "Mach-O" || id.Format == "PE" && m.Offset == 0 || id.Format == "GSYM" && seemsWhole(file, m)
	if !whole || m.KernelRelocationSymbol != "" {
		slide, isKernel, err := kernelSlide(file, m)
		if err != nil {
			return nil, err
		}
		if isKernel {
			return func(addr uint64) (uint64, error) { return addr - slide, nil }, nil
		}
	}
	taken := takenBy(file, offsets)
	// Otherwise each address goes through its own file offset, because lld starts
	// several segments in one page, so that a mapping's offset identifies none of them.
	return func(addr uint64) (uint64, error) {
		if addr < m.Start || addr >= m.Limit {
			return 0, symbolize.ErrUnmapped
		}
		if whole {
			return file.AddrOfRelative(addr - m.Start)
		}
		linked, err := offsets.AddrOfOffset(addr - m.Start + m.Offset)
		if err != nil {
			return 0, err
		}
		return taken(linked)
	}, nil
}

// seemsWhole is for an index, which does not tell the format of its build. A PE
// file shows by its name, and a universal one by loading nothing from its start.
func seemsWhole(index *objfile.File, m *profile.Mapping) bool {
	extension := strings.ToLower(path.Ext(m.File))
	_, err := index.AddrOfOffset(0)
	return m.Offset == 0 && (extension == ".exe" || extension == ".dll" || strings.Contains(m.File, `\`) || err == symbolize.ErrUnmapped)
}

// takenBy returns the function that turns a link-time address into the one that
// file takes, which differs if file knows only relative addresses.
func takenBy(file *objfile.File, offsets Offsets) func(addr uint64) (uint64, error) {
	layout := file.Layout()
	if !layout.Relative {
		return func(addr uint64) (uint64, error) { return addr, nil }
	}
	base, err := offsets.AddrOfOffset(0) // an image starts with its file's header
	return func(addr uint64) (uint64, error) {
		switch {
		case err == nil:
			return addr - base, nil
		case addr < layout.SameBelow:
			return addr, nil
		}
		return 0, objfile.ErrNoLayout
	}
}
