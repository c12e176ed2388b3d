package download

import (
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

// IsSaved reports whether there is a file at path that passes verify.
func IsSaved(path string, verify func(r io.ReaderAt, size int64) error) bool {
	f, info, err := regular.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	return verify(f, info.Size()) == nil
}
