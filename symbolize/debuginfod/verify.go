package debuginfod

import (
	"bytes"
	"fmt"
	"io"

	"github.com/symkit/symkit/elfnote"
)

// verify checks that r holds an ELF file with the build ID want.
func verify(r io.ReaderAt, size int64, want []byte) error {
	got, err := elfnote.BuildID(r, size)
	if err != nil {
		return fmt.Errorf("%w: %v", ErrBadFile, err)
	}
	if !bytes.Equal(got, want) {
		return fmt.Errorf("%w: its build ID is %.64x", ErrBadFile, got)
	}
	return nil
}
