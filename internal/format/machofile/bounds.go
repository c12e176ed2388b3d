package machofile

import (
	"github.com/symkit/symkit/internal/format/bounds"
	"github.com/symkit/symkit/internal/rangetab"
)

// Bounds returns the functions of LC_FUNCTION_STARTS. Each reaches to the next,
// or to the end of its section.
func (f *File) Bounds() (bounds.List, error) {
	var code rangetab.Builder
	for i := range f.Sections {
		if s := &f.Sections[i]; s.IsCode() {
			code.Add(s.Addr, s.Addr+s.Size, uint32(i))
		}
	}
	sections := code.Table()
	var parts []bounds.Part
	const perByte = 64 // for a part in a list that grows
	_, err := f.eachStart(perByte, func(addr uint64) {
		if i := sections.Find(addr); i != rangetab.None {
			parts = append(parts, bounds.Part{Start: addr, End: f.Sections[i].Addr + f.Sections[i].Size, Entry: addr})
		}
	})
	return bounds.Sorted(parts), err
}
