package elffile

import "github.com/symkit/symkit/internal/section"

const (
	// SectionDynamic is the type of .dynamic.
	SectionDynamic = 6
	tagSoname      = 14
)

// Soname returns the name by which programs link to a library, or "".
func (f *File) Soname() (string, error) {
	names, offset, err := f.findSoname()
	if err != nil || offset == 0 {
		return "", err
	}
	const maxFileName = 255
	data, err := names.Bytes(offset, min(maxFileName+1, names.Size-min(offset, names.Size)))
	c := f.Cursor(data)
	if name := c.CString(); !c.Short() {
		return string(name), nil
	}
	return "", err
}

// findSoname prefers sections, since a debug file may keep a segment without its bytes.
func (f *File) findSoname() (names *section.Section, offset uint64, err error) {
	if len(f.Sections) == 0 {
		tags, err := f.dynamicTags()
		if err != nil || tags[tagSoname] == 0 {
			return nil, 0, err
		}
		names, err = f.Memory(".dynstr", tags[tagStrings])
		return names, tags[tagSoname], err
	}
	s := f.SectionOfType(SectionDynamic)
	if s == nil || uint64(s.Link) >= uint64(len(f.Sections)) {
		return nil, 0, nil
	}
	data, err := f.Bytes(s)
	c := f.Cursor(data)
	for tag := f.Word(&c); tag != 0; tag = f.Word(&c) {
		if value := f.Word(&c); tag == tagSoname {
			r, err := f.Contents(&f.Sections[s.Link])
			return section.New(".dynstr", r), value, err
		}
	}
	return nil, 0, err
}
