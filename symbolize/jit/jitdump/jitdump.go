package jitdump

import (
	"context"
	"io"
	"time"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/internal/follow"
	"github.com/symkit/symkit/symbolize/jit"
)

// Source is the [symbolize.Frame.Source] of this package's frames.
const Source = "jitdump"

// A File is a [symbolize.Resolver] over the addresses of the process that wrote
// a jitdump. It is safe for concurrent use, and holds no descriptor.
type File struct {
	file *follow.File
	ctx  context.Context
}

// Follow returns a File that keeps up with the jitdump at path. It reads
// nothing until it is first used, so the file need not exist yet.
func Follow(path string, opts ...jit.Option) *File { return FollowIn("", path, opts...) }

// FollowIn is like [Follow] for a process whose root directory is root, such as
// /proc/PID/root. Neither ".." nor a symbolic link leads outside.
func FollowIn(root, path string, opts ...jit.Option) *File {
	return &File{follow.Path(format(opts), root, path), context.Background()}
}

// Read reads a finished jitdump to its end. With an error, the File has what
// came before.
func Read(r io.Reader, opts ...jit.Option) (*File, error) {
	file, err := follow.Read(format(opts), r)
	return &File{file, context.Background()}, err
}

func format(opts []jit.Option) follow.Format {
	return follow.Format{Source: Source, Options: opts, NewDecoder: newDecoder}
}

// Resolve implements [symbolize.Resolver]. It refreshes first if that is due.
// After a refresh that failed, known code still answers, and other addresses get
// the error. That of a missing file also matches [symbolize.ErrNotFound].
func (f *File) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	return f.file.Resolve(f.ctx, dst, addr)
}

// WithContext implements [symbolize.ContextResolver]. The context also ends the
// reading that the copy's other methods do.
func (f *File) WithContext(ctx context.Context) symbolize.Resolver { return &File{f.file, ctx} }

// Refresh reads what has been appended. If the file was replaced or truncated,
// it starts again with an empty map. After [Read] it does nothing.
func (f *File) Refresh() error { return f.file.Refresh(f.ctx) }

// SetInterval sets the least time between the refreshes that lookups make, which
// is 100 ms at first. If it is negative, they make none but the first.
func (f *File) SetInterval(d time.Duration) { f.file.SetInterval(d) }

// Map returns the code, refreshed as for a lookup. A file that is replaced gets
// a new map.
func (f *File) Map() *jit.Map { return f.file.Map(f.ctx) }

// Problems returns a [*symbolize.DamageError] for each of the first 100 records
// that were skipped, and an error for each limit on reading that was reached.
func (f *File) Problems() []error { return f.file.Problems(f.ctx) }

// Memory implements [symbolize.MemoryReporter].
func (f *File) Memory() int64 { return f.file.Memory() }
