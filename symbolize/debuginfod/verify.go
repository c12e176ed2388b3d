package debuginfod

import (
	"fmt"
	"io"

	"github.com/symkit/symkit/elfnote"
	"github.com/symkit/symkit/internal/escape"
	"github.com/symkit/symkit/internal/format/elffile"
	"github.com/symkit/symkit/symbolize/debugfind"
)

func verifier(id []byte) func(io.ReaderAt, int64) error {
	return func(r io.ReaderAt, size int64) error { return verify(r, size, id) }
}

// verify checks that r holds a whole ELF file with the build ID want.
func verify(r io.ReaderAt, size int64, want []byte) error {
	got, err := identify(r, size)
	if err != nil {
		return fmt.Errorf("%w: %s", ErrBadFile, escape.String(err.Error()))
	}
	if err := debugfind.Match(debugfind.Identity{BuildID: want}, debugfind.Identity{BuildID: got}); err != nil {
		return fmt.Errorf("%w: %w", ErrBadFile, err)
	}
	return nil
}

func identify(r io.ReaderAt, size int64) ([]byte, error) {
	f, err := elffile.Open(r, size)
	if err != nil {
		return nil, err
	}
	// The ID is near the start, so it does not show that the rest has come.
	if !whole(f) {
		return nil, fmt.Errorf("it is cut short at %d bytes", size)
	}
	if checksum := supplementChecksum(f); len(checksum) > 0 {
		return checksum, nil
	}
	return elfnote.BuildID(f, size)
}

func whole(f *elffile.File) bool {
	size := uint64(f.Size)
	beyond := func(offset, n uint64) bool { return n > 0 && (offset > size || n > size-offset) }
	for _, s := range f.Sections {
		if s.Type != 0 && s.Type != elffile.SectionNoBits && beyond(s.Offset, s.Size) {
			return false
		}
	}
	// A debug file, which has sections, may keep the segments of its original.
	for _, s := range f.Segments {
		if len(f.Sections) == 0 && beyond(s.Offset, s.FileSize) {
			return false
		}
	}
	return true
}

// supplementChecksum returns what a DWARF 5 supplement has in place of a build ID.
func supplementChecksum(f *elffile.File) []byte {
	s := f.Section(".debug_sup")
	if s == nil {
		return nil
	}
	data, _ := f.Bytes(s) // without it, the build ID decides
	c := f.Cursor(data)
	c.Skip(2) // version
	if isSupplement := c.U8(); isSupplement == 0 {
		return nil
	}
	c.CString()
	return c.Bytes(c.ULEB())
}
