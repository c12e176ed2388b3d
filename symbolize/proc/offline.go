package proc

import (
	"context"
	"io/fs"
	"sync"
	"sync/atomic"

	"github.com/symkit/symkit/symbolize"
)

// An Offline resolves locations without their process. It looks for each file
// at its path, then by build ID in the [DebugDirs], and then asks the [Finders].
// Where there is none, an index in the [Store]'s cache answers.
// It is safe for concurrent use.
type Offline struct {
	config *config
	closed atomic.Bool

	mu    sync.RWMutex
	files map[fileID]*file
}

// maxOfflineFiles bounds the handles that a long-lived server keeps. They are
// cheap to make again, since the store holds what was decoded.
const maxOfflineFiles = 4096

// NewOffline returns an Offline that has opened nothing yet.
func NewOffline(opts ...Option) *Offline {
	return &Offline{config: newConfig(opts), files: map[fileID]*file{}}
}

// Resolve appends the frames at loc to dst, as a [symbolize.Resolver] does.
// Their Entry is a link-time address, or a relative one where that was looked up.
// Its errors are of type [*AddrError].
func (o *Offline) Resolve(dst []symbolize.Frame, loc Location) ([]symbolize.Frame, error) {
	if o.closed.Load() {
		return dst, &AddrError{Location: loc, Err: fs.ErrClosed}
	}
	frames, _, err := o.file(loc).resolve(dst, loc.position())
	if err != nil {
		return dst, &AddrError{Location: loc, Err: err}
	}
	return frames, nil
}

// Batch resolves locs file by file, as [symbolize.Batch] does addresses.
func (o *Offline) Batch(ctx context.Context, locs []Location) ([]symbolize.Result, error) {
	if o.closed.Load() {
		return nil, fs.ErrClosed
	}
	var work batch
	for i, loc := range locs {
		work.add(o.file(loc), i, loc.position())
	}
	results := make([]symbolize.Result, len(locs))
	err := work.run(ctx, func(i int, _ uint64, r symbolize.Result) {
		if r.Err != nil {
			r.Err = &AddrError{Location: locs[i], Err: r.Err}
		}
		results[i] = r
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

// Close closes the files, unless they are in the caller's [Store].
func (o *Offline) Close() error {
	if o.closed.Swap(true) {
		return nil
	}
	return o.config.close()
}

func (o *Offline) file(loc Location) *file {
	id := fileID{path: loc.Path, buildID: loc.BuildID, device: loc.Device, inode: loc.Inode}
	if at := loc.position(); at.addr != 0 && at.relative != 0 {
		id.base, id.hasBase = at.addr-at.relative, true
	}
	o.mu.RLock()
	f := o.files[id]
	o.mu.RUnlock()
	if f != nil {
		return f
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if f = o.files[id]; f == nil {
		if len(o.files) >= maxOfflineFiles {
			clear(o.files)
		}
		f = &file{fileID: id, config: o.config}
		o.files[id] = f
	}
	return f
}
