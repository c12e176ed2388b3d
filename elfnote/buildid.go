package elfnote

import (
	"bytes"
	"cmp"
	"errors"
	"io"

	"github.com/symkit/symkit/internal/format/elffile"
)

// ErrFormat means that a file is not ELF.
var ErrFormat = elffile.ErrNotELF

// ErrNoBuildID means that a file has no build ID of the kind asked for.
var ErrNoBuildID = errors.New("the file has no build ID")

// BuildID returns the GNU build ID of the ELF file in r, under which
// distributions and debuginfod file its debug information.
func BuildID(r io.ReaderAt, size int64) ([]byte, error) {
	const typeBuildID = 3
	return findID(r, size, "GNU", typeBuildID)
}

// GoBuildID returns the ID that "go tool buildid" prints.
func GoBuildID(r io.ReaderAt, size int64) (string, error) {
	const typeGoBuildID = 4
	id, err := findID(r, size, "Go", typeGoBuildID)
	return string(id), err
}

func findID(r io.ReaderAt, size int64, owner string, kind uint32) ([]byte, error) {
	var failure error
	for n, err := range Notes(r, size) {
		failure = cmp.Or(failure, err)
		if n.Owner == owner && n.Type == kind && len(n.Data) > 0 {
			return bytes.Clone(n.Data), nil
		}
	}
	return nil, cmp.Or(failure, ErrNoBuildID)
}
