package wasmmap

import (
	"io"
	"io/fs"

	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/internal/textio"
)

// A mapSource says where a symbol map is: in one of these.
type mapSource struct {
	data   []byte
	open   func() (io.ReadCloser, error)
	fsys   fs.FS
	onDisk bool
	name   string // within fsys, or on disk
}

func (s *mapSource) read() ([]byte, error) {
	var r io.ReadCloser
	var err error
	switch {
	case s.open != nil:
		r, err = s.open()
	case s.fsys != nil:
		r, err = s.fsys.Open(s.name)
	case s.onDisk:
		r, _, err = regular.Open(s.name)
	default:
		return s.data, nil
	}
	if err != nil {
		return nil, err
	}
	defer r.Close()
	var size int64
	if file, ok := r.(fs.File); ok {
		if info, err := file.Stat(); err == nil {
			size = info.Size()
		}
	}
	return textio.ReadAll(r, size)
}
