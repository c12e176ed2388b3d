package elffile

import "github.com/symkit/symkit/internal/section"

// MaxVersionName is the length beyond which nothing counts as a symbol version.
const MaxVersionName = 256

// Real files define and need a few dozen versions.
const maxVersions = 1 << 15 // as many as an index in .gnu.version can tell apart

const sectionVersionDefinitions, sectionVersionNeeds = 0x6ffffffd, 0x6ffffffe

// VersionNames returns the symbol versions that the file defines or needs. It
// returns nil if the file has no such tables, as a debug-only file has not.
func (f *File) VersionNames() (names map[string]bool, err error) {
	for _, kind := range []uint32{sectionVersionDefinitions, sectionVersionNeeds} {
		s := f.SectionOfType(kind)
		if s == nil || uint64(s.Link) >= uint64(len(f.Sections)) {
			continue
		}
		data, err := f.Bytes(s)
		if err != nil {
			return nil, err
		}
		contents, err := f.Contents(&f.Sections[s.Link])
		if err != nil {
			return nil, err
		}
		if names == nil {
			names = map[string]bool{}
		}
		text := section.New(f.Sections[s.Link].Name, contents)
		var w section.Window
		for _, offset := range f.versionNameOffsets(kind, data) {
			if offset >= text.Size {
				return nil, text.Damage(offset, "the name of a version lies past the end")
			}
			name, err := w.Read(text, offset, min(MaxVersionName+1, text.Size-offset), 4<<10)
			if err != nil {
				return nil, err
			}
			c := f.Cursor(name[:min(len(name), MaxVersionName+1)])
			names[string(c.CString())] = true
		}
	}
	return names, nil
}

// versionNameOffsets walks a list of records, each with a list of auxiliary
// ones. A definition's first is its own name, and a needed library has one for
// each version. Links count from their own record, and 0 ends a list.
func (f *File) versionNameOffsets(kind uint32, data []byte) (offsets []uint64) {
	word := func(at uint64) uint64 {
		c := f.Cursor(data)
		c.Skip(at)
		return uint64(c.U32())
	}
	const definitionAux, definitionNext = 12, 16
	const needAux, needNext, neededName, neededNext = 8, 12, 8, 12
	for at, next := uint64(0), uint64(1); next != 0 && at < uint64(len(data)) && len(offsets) < maxVersions; at += next {
		if kind == sectionVersionDefinitions {
			offsets = append(offsets, word(at+word(at+definitionAux)))
			next = word(at + definitionNext)
			continue
		}
		for aux, more := at+word(at+needAux), uint64(1); more != 0 && len(offsets) < maxVersions; aux += more {
			offsets = append(offsets, word(aux+neededName))
			more = word(aux + neededNext)
		}
		next = word(at + needNext)
	}
	return offsets
}
