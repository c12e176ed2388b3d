// Package zipfile reads the members of a zip archive in place, as Android's
// loader maps libraries from an APK. A path such as "base.apk!/lib/libx.so", with
// or without the slash, names a member.
package zipfile

import (
	"archive/zip"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/symkit/symkit/internal/regular"
)

// Magic starts an archive that has members.
const Magic = "PK\x03\x04"

// A Member is a file that is stored in an archive without compression.
type Member struct {
	Name         string
	Offset, Size int64
}

// Mappable returns the members that start on a page, by rising offset. Those that
// are damaged are left out.
func Mappable(r io.ReaderAt, size int64) ([]Member, error) {
	const pageSize = 4096
	files, err := directory(r, size)
	var members []Member
	for _, f := range files {
		if m, err := locate(f, size); err == nil && m.Size > 0 && m.Offset%pageSize == 0 {
			members = append(members, m)
		}
	}
	slices.SortFunc(members, func(a, b Member) int { return cmp.Compare(a.Offset, b.Offset) })
	return members, err
}

func directory(r io.ReaderAt, size int64) ([]*zip.File, error) {
	archive, err := zip.NewReader(r, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // no name is used as a path
		return nil, fmt.Errorf("reading the archive's directory: %w", err)
	}
	return archive.File, nil
}

func locate(f *zip.File, archiveSize int64) (Member, error) {
	const encrypted = 1
	if f.Method != zip.Store || f.Flags&encrypted != 0 {
		return Member{}, errors.New("the member is compressed or encrypted: unzip it first")
	}
	offset, err := f.DataOffset()
	if err != nil {
		return Member{}, fmt.Errorf("reading the member's header: %w", err)
	}
	if offset < 0 || offset > archiveSize || f.UncompressedSize64 > uint64(archiveSize-offset) {
		return Member{}, errors.New("the member ends beyond the archive")
	}
	return Member{Name: f.Name, Offset: offset, Size: int64(f.UncompressedSize64)}, nil
}

func find(r io.ReaderAt, size int64, name string) (Member, error) {
	files, err := directory(r, size)
	if err != nil {
		return Member{}, err
	}
	for _, f := range files {
		if f.Name == name {
			return locate(f, size)
		}
	}
	return Member{}, fmt.Errorf("the archive has no such member: %w", fs.ErrNotExist)
}

// Join returns the path of a member.
func Join(archive, member string) string { return archive + "!/" + member }

// A File is a regular file, or a member of an archive.
type File struct {
	// Reader is an *os.File unless it is a member.
	Reader interface {
		io.ReaderAt
		io.Closer
		Stat() (fs.FileInfo, error)
	}
	Size int64
	Disk *os.File    // the file itself, or its archive
	Info fs.FileInfo // of Disk
}

// IsMember reports whether f shares its Info with other members.
func (f *File) IsMember() bool {
	_, isWhole := f.Reader.(*os.File)
	return !isWhole
}

type section struct {
	*io.SectionReader
	archive *os.File
}

func (s section) Close() error               { return s.archive.Close() }
func (s section) Stat() (fs.FileInfo, error) { return s.archive.Stat() }

// Open opens the regular file at, or else the member that it names. Its errors
// are of type [*fs.PathError].
func Open(at regular.Path) (*File, error) {
	r, info, err := at.Open()
	if err == nil {
		return &File{Reader: r, Size: info.Size(), Disk: r, Info: info}, nil
	}
	r, info, name := openArchive(at, err)
	if r == nil {
		return nil, err
	}
	m, err := find(r, info.Size(), name)
	if err != nil {
		r.Close()
		return nil, &fs.PathError{Op: "open", Path: at.String(), Err: err}
	}
	return &File{Reader: section{io.NewSectionReader(r, m.Offset, m.Size), r}, Size: m.Size, Disk: r, Info: info}, nil
}

// Stat is like [os.Stat], but describes the archive if path names a member.
func Stat(path string) (info fs.FileInfo, isMember bool, err error) {
	info, err = os.Stat(path)
	if r, info, _ := openArchive(regular.Path{Name: path}, err); r != nil {
		r.Close()
		return info, true, nil
	}
	return info, false, err
}

// openArchive returns nil unless at failed for not being there, and leads into a
// file. A folder's name may have the separator too.
func openArchive(at regular.Path, failure error) (r *os.File, info fs.FileInfo, member string) {
	const maxTries = 8
	if !errors.Is(failure, fs.ErrNotExist) && !errors.Is(failure, syscall.ENOTDIR) {
		return nil, nil, ""
	}
	parts := strings.SplitN(at.Name, "!", maxTries+1)
	for i := 1; i < len(parts); i++ {
		r, info, err := regular.OpenIn(at.Root, strings.Join(parts[:i], "!"))
		if err == nil {
			return r, info, strings.TrimPrefix(filepath.ToSlash(strings.Join(parts[i:], "!")), "/")
		}
	}
	return nil, nil, ""
}
