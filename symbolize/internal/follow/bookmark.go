package follow

import (
	"bytes"
	"io"
	"io/fs"
	"os"
)

const sampleSize = 256

// A bookmark is how far a file has been read, and enough to know it again.
// The inode is not enough: it is reused, and Java rewrites its map in place.
type bookmark struct {
	file        fs.FileInfo
	offset      int64
	first, last []byte // of the bytes before offset
}

func (b *bookmark) advance(chunk []byte) {
	b.offset += int64(len(chunk))
	b.first = append(b.first, chunk[:min(len(chunk), sampleSize-len(b.first))]...)
	b.last = append(b.last, chunk[max(len(chunk)-sampleSize, 0):]...)
	b.last = b.last[:copy(b.last, b.last[max(len(b.last)-sampleSize, 0):])]
}

// isIn reports whether file is the one that was read, changed only by appending.
func (b *bookmark) isIn(file io.ReaderAt, info fs.FileInfo) (bool, error) {
	switch {
	case b.offset == 0:
		return true, nil
	case !os.SameFile(b.file, info), info.Size() < b.file.Size():
		return false, nil
	case info.Size() == b.file.Size() && !info.ModTime().Equal(b.file.ModTime()):
		return false, nil
	}
	if same, err := holds(file, 0, b.first); !same {
		return false, err
	}
	return holds(file, b.offset-int64(len(b.last)), b.last)
}

func holds(file io.ReaderAt, offset int64, want []byte) (bool, error) {
	got := make([]byte, len(want))
	n, err := file.ReadAt(got, offset)
	if err != nil && err != io.EOF {
		return false, err
	}
	return bytes.Equal(got[:n], want), nil
}

// skip advances over a hole of n bytes.
func (b *bookmark) skip(n int64) {
	sample := min(n, sampleSize)
	b.advance(make([]byte, sample))
	b.offset += n - sample
}
