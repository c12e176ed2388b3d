package wasmmap

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/internal/textio"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/wasmmap/internal/symbolmaps"
)

// A mapSource says where a map is: in one of these.
type mapSource struct {
	data   []byte
	open   func() (io.ReadCloser, error)
	fsys   fs.FS
	onDisk bool
	name   string // within fsys, or on disk
}

// A savedMap is the bytes of a map, which may still be gzipped.
type savedMap struct {
	data   []byte
	stored int64 // without the holes of a sparse file

	damage *symbolize.DamageError // what ended the stream early
}

func (s *mapSource) read(ctx context.Context, account *budget.Account) (*savedMap, error) {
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
		return &savedMap{data: s.data, stored: int64(len(s.data))}, nil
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
	var holes int64
	if file, ok := r.(*os.File); ok && size <= textio.MaxText {
		holes = size - regular.Stored(file, size)
	}
	if err := account.Fits(holes); holes > 0 && err != nil {
		return nil, err
	}
	var stored int64
	unpacked, isUnpacked := r.(symbolmaps.Unpacked)
	if isUnpacked {
		size, stored = unpacked.Sizes()
	}
	// Bytes that are really there earn the budget, so reading them is not charged.
	task := textio.NewTask(ctx, nil)
	data, err := textio.ReadAll(task.Reader(r), size)
	saved := &savedMap{data: data, stored: max(int64(len(data))-holes, 0)}
	if isUnpacked {
		saved.stored = stored
	}
	if damage, ok := errors.AsType[*symbolize.DamageError](err); ok && !errors.Is(err, budget.ErrExceeded) {
		saved.damage, err = damage, nil
	}
	return saved, err
}
