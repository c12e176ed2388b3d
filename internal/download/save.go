package download

import (
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/symkit/symkit/internal/atomicfile"
	"github.com/symkit/symkit/internal/regular"
)

// save gives what fill writes its name only once it is whole, right and on disk.
func save(req *Request, fill func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(req.Target), 0o700); err != nil {
		return err
	}
	whole := false
	err := atomicfile.Replace(req.Target, 0o600, func(f *os.File) error {
		if err := fill(f); err != nil {
			return err
		}
		info, err := f.Stat()
		if err != nil {
			return err
		}
		if err := req.Verify(f, info.Size()); err != nil {
			return err
		}
		whole = true
		f.Chmod(0o400) // as elfutils does; some file systems have no modes
		return nil
	})
	// Windows cannot replace a file that another process has fetched and opened.
	if err != nil && whole && IsSaved(req.Target, req.Verify) {
		return nil
	}
	return err
}

// unpack keeps the archive that receive writes beside the target, until its file is in w.
func unpack(req *Request, w io.Writer, receive func(io.Writer) error) error {
	archive, err := os.CreateTemp(filepath.Dir(req.Target), "archive.*.tmp")
	if err != nil {
		return err
	}
	defer os.Remove(archive.Name())
	defer archive.Close()
	if err := receive(archive); err != nil {
		return err
	}
	info, err := archive.Stat()
	if err != nil {
		return err
	}
	return req.Unpack(w, archive, info.Size())
}

// A boundedWriter fails at the size limit, and once ctx has ended.
type boundedWriter struct {
	ctx     context.Context
	t       *Transport
	w       io.Writer
	written int64
}

func (b *boundedWriter) Write(p []byte) (int, error) {
	if b.ctx.Err() != nil {
		return 0, context.Cause(b.ctx)
	}
	b.written += int64(len(p))
	if err := b.t.checkSize(b.written); err != nil {
		return 0, err
	}
	return b.w.Write(p)
}

// IsSaved reports whether there is a file at path that passes verify.
func IsSaved(path string, verify func(r io.ReaderAt, size int64) error) bool {
	f, info, err := regular.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	return verify(f, info.Size()) == nil
}
