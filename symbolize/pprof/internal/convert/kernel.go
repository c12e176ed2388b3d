package convert

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/symkit/symkit/symbolize/objfile"
)

const (
	upperHalf       = 1 << 63 // where 64-bit kernels live
	pageSize        = 4096
	powerPageOffset = 0xc000000000000000 // which perf writes as the offset on PowerPC
)

// NamesKernel reports whether a mapping's file is called as Linux's image is.
func NamesKernel(file string) bool {
	base := file[strings.LastIndexAny(file, `/\`)+1:]
	return strings.HasPrefix(base, "[kernel.kallsyms]") || strings.Contains(base, "vmlinux")
}

// kernelSlide returns how far a kernel or one of its modules lies from its
// link-time addresses. The offset of such a mapping is no file offset, so this
// goes by the shapes that pprof knows. It is not ok for any other mapping.
func kernelSlide(file *objfile.File, m *profile.Mapping) (slide uint64, ok bool, err error) {
	code, hasCode := codeSegment(file)
	isHigh := m.Start >= upperHalf || code >= upperHalf
	isNamed := m.KernelRelocationSymbol != "" || NamesKernel(m.File)
	if !isHigh && !isNamed && m.Start%pageSize == 0 { // which spares ordinary files the search by name
		return 0, false, nil
	}
	symbol, err := file.ByName(cmp.Or(m.KernelRelocationSymbol, "_stext"))
	hasSymbol := err == nil
	switch {
	case !hasSymbol && m.KernelRelocationSymbol != "":
		return 0, false, fmt.Errorf("finding %q, where the kernel's mapping starts: %w", m.KernelRelocationSymbol, err)
	case !hasSymbol && !(isHigh && hasCode):
		return 0, false, nil
	case !hasCode:
		code = symbol.Addr
	}
	// A kernel moves by whole pages, so the start's place in its page tells what lies there.
	atSymbol := hasSymbol && (m.Start-symbol.Addr)%pageSize == 0
	hasNoOffset := m.Offset == 0 || m.Offset == m.Start || m.Offset == powerPageOffset
	switch {
	case m.Start-m.Offset == code: // the offset is the slide
		return m.Offset, true, nil
	case hasSymbol && m.Start == 0: // ChromeOS hides where its kernel is
		return -symbol.Addr, true, nil
	case atSymbol && (hasNoOffset || m.Start%pageSize != 0):
		return m.Start - symbol.Addr, true, nil
	case hasNoOffset && (isHigh || isNamed) && (m.Start-code)%pageSize == 0:
		return m.Start - code, true, nil
	case m.KernelRelocationSymbol != "":
		return m.Start - symbol.Addr, true, nil
	case hasNoOffset && m.Start >= upperHalf:
		return m.Start - code, true, nil
	}
	return 0, false, nil
}

// codeSegment returns the start of the segment that holds .text.
func codeSegment(file *objfile.File) (start uint64, ok bool) {
	text, ok := file.SectionAddr(".text")
	if !ok {
		return 0, false
	}
	for _, s := range file.Layout().Segments {
		if text-s.Addr < s.MemSize {
			return s.Addr, true
		}
	}
	return text, true
}
