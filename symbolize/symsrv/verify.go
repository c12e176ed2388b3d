package symsrv

import (
	"archive/zip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/symkit/symkit/internal/escape"
	"github.com/symkit/symkit/internal/format/cabinet"
	"github.com/symkit/symkit/internal/format/pefile"
	"github.com/symkit/symkit/symbolize/breakpad"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/objfile"
)

// verify checks that r holds all of the file that a stands for.
func (a artifact) verify(r io.ReaderAt, size int64) error {
	has, err := a.identify(r, size)
	if err != nil {
		return fmt.Errorf("%w: %s", ErrBadFile, escape.String(err.Error()))
	}
	if err := debugfind.Match(a.want, has); err != nil {
		return fmt.Errorf("%w: %w", ErrBadFile, err)
	}
	return nil
}

// An image, its PDB and its .sym file share an ID, which is near the start. So each
// of the functions below also checks the kind of file, and that the rest has come.

func identifyImage(r io.ReaderAt, size int64) (debugfind.Identity, error) {
	f, err := pefile.Open(r, size)
	if err == nil {
		err = f.CheckWhole()
	}
	if err != nil {
		return debugfind.Identity{}, err
	}
	return identify(r, size)
}

const msfMagic = "Microsoft C/C++ MSF 7.00\r\n\x1aDS\x00\x00\x00"

func identifyPDB(r io.ReaderAt, size int64) (debugfind.Identity, error) {
	if !holds(r, 0, "Microsoft ") {
		return debugfind.Identity{}, errors.New("it is not a PDB file")
	}
	if holds(r, 0, msfMagic) {
		var header struct{ PageSize, _, Pages uint32 }
		err := binary.Read(io.NewSectionReader(r, int64(len(msfMagic)), size), binary.LittleEndian, &header)
		if err != nil || uint64(header.PageSize)*uint64(header.Pages) > uint64(size) {
			return debugfind.Identity{}, fmt.Errorf("it is cut short at %d bytes", size)
		}
	}
	return identify(r, size)
}

func identifySym(r io.ReaderAt, size int64) (debugfind.Identity, error) {
	if _, err := breakpad.Format.Open(r, size); err != nil {
		return debugfind.Identity{}, err
	}
	// In UTF-16, a zero may follow.
	if !holds(r, size-1, "\n") && !holds(r, size-2, "\n\x00") {
		return debugfind.Identity{}, errors.New("it ends within a line")
	}
	return identify(r, size)
}

func identify(r io.ReaderAt, size int64) (debugfind.Identity, error) {
	ids, err := objfile.IdentifyReader(r, size, objfile.Formats(breakpad.Format))
	if len(ids) == 0 {
		return debugfind.Identity{}, err
	}
	return ids[0], nil
}

func holds(r io.ReaderAt, offset int64, text string) bool {
	data := make([]byte, len(text))
	n, _ := r.ReadAt(data, offset)
	return string(data[:n]) == text
}

// unpack writes the one file of a cabinet or a ZIP archive.
func unpack(w io.Writer, r io.ReaderAt, size int64) error {
	if holds(r, 0, cabinet.Magic) {
		return cabinet.Extract(w, r, size)
	}
	archive, err := zip.NewReader(r, size)
	if err != nil || len(archive.File) != 1 {
		return fmt.Errorf("%w: it is neither a cabinet nor a ZIP archive of one file", ErrBadFile)
	}
	file, err := archive.File[0].Open()
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}
