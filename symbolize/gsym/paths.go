package gsym

import (
	"cmp"
	"sync/atomic"

	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/section"
)

// A fileTable holds pairs of strings: a folder and a name.
type fileTable struct {
	entries *section.Cache
	paths   []atomic.Pointer[string] // each joined on first need
}

const fileEntrySize = 8

func (f *File) readFiles(t *fileTable) error {
	at := f.filesAt()
	rest, err := f.data.Slice(at, f.data.Size-at)
	if err != nil {
		return err
	}
	rest.Name = "GSYM file table"
	t.entries = section.NewCache(rest).Metered(&f.memory)
	count, err := t.entries.UintContext(f.ctx, 0, 4, f.bigEndian)
	if err != nil {
		return err
	}
	if count > min(rest.Size, section.MaxRead)/fileEntrySize {
		return rest.Damage(0, "%d entries do not fit the file, or the limit of %d bytes", count, section.MaxRead)
	}
	if err := f.data.Account.Fits(8 * int64(count)); err != nil {
		return section.Exceeded(rest.Name, 0, err)
	}
	t.paths = make([]atomic.Pointer[string], count)
	f.memory.Add(meter.Slice(t.paths))
	return nil
}

// path returns the path of a file, of which number 0 is "unknown".
func (f *File) path(file uint32) (string, error) {
	if file == 0 {
		return "", nil
	}
	t, err := f.files.GetContext(f.ctx, f.readFiles)
	if err != nil {
		return "", err
	}
	if uint64(file) >= uint64(len(t.paths)) {
		return "", t.entries.Damage(0, "file %d is not among its %d", file, len(t.paths))
	}
	if path := t.paths[file].Load(); path != nil {
		return *path, nil
	}
	at := 4 + uint64(file)*fileEntrySize
	if err := f.checkRoom(f.filesAt() + at); err != nil {
		return "", err
	}
	var parts [2]string
	var deferred error
	for i := range parts {
		offset, err := t.entries.UintContext(f.ctx, at+4*uint64(i), 4, f.bigEndian)
		if err == nil {
			parts[i], err = f.strings.StringContext(f.ctx, offset)
		}
		if err != nil && !isDeferred(err, &deferred) {
			return "", cmp.Or(deferred, err)
		}
	}
	if deferred != nil {
		return "", deferred
	}
	path := joinPath(parts[0], parts[1])
	if t.paths[file].CompareAndSwap(nil, &path) {
		f.memory.Add(meter.Of[string](), len(path))
	}
	return path, nil
}
