package elffile

import "github.com/symkit/symkit/internal/section"

// SectionProgram is the type of code, data and DWARF.
const SectionProgram = 1

// IsHollow reports whether the file has dropped code, as a debug file has. Its
// segments may then give the offsets of the original, so only its sections tell
// where the remaining bytes are.
func (f *File) IsHollow() bool { return f.hollow }

func isDroppedCode(s Section) bool { return s.IsCode() && s.Type == SectionNoBits && s.Size > 0 }

// keptMemory is [File.Memory] for a hollow file.
func (f *File) keptMemory(name string, addr uint64) (*section.Section, error) {
	const maxSearched = 1024 // linkers make a few dozen, and this may run for each stub
	for i := range f.Sections[:min(len(f.Sections), maxSearched)] {
		if s := &f.Sections[i]; s.Flags&FlagAlloc != 0 && s.Type != SectionNoBits && addr-s.Addr < s.Size {
			r, err := f.extent(name, s.Offset+addr-s.Addr, s.Size-(addr-s.Addr))
			return section.New(name, r), err
		}
	}
	return nil, f.whole(name).Damage(0, "the file holds nothing for its address %#x", addr)
}

// IsCompressed reports whether the section starts with ELF's compression header.
func (s *Section) IsCompressed() bool { return s.Flags&flagCompressed != 0 }
