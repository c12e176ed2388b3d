package kernel

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"

	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
)

// Source is the [symbolize.Frame.Source] of frames from the symbol list.
const Source = "kallsyms"

// ErrHidden means that the kernel gave 0 for every address.
var ErrHidden = errors.New("kernel addresses are hidden: read them with CAP_SYSLOG and kernel.kptr_restrict below 2, or with kernel.kptr_restrict 0 and kernel.perf_event_paranoid below 2")

// A Kernel is a [symbolize.Resolver] over the addresses that its symbol list
// has. In kallsyms those are run-time addresses, and in a System.map link-time
// addresses, without the KASLR offset.
//
// All its methods are safe for concurrent use.
type Kernel struct {
	config
	path    string          // of the list; "" if it cannot be read again
	ctx     context.Context // of lookups
	change  *sync.Mutex
	current *atomic.Pointer[snapshot] // nil once closed
}

// Open reads the symbols of the running kernel.
func Open(opts ...Option) (*Kernel, error) {
	k := newKernel(opts)
	k.running, k.path = true, "/proc/kallsyms"
	return k.start(k.readFile())
}

// Load reads a saved kallsyms or System.map, which may be gzipped. Lines that
// cannot be read are among the problems in [Kernel.Info].
func Load(path string, opts ...Option) (*Kernel, error) {
	k := newKernel(opts)
	k.path = path
	return k.start(k.readFile())
}

// Read is like [Load] for the text in r.
func Read(r io.Reader, opts ...Option) (*Kernel, error) {
	return newKernel(opts).start(readListing(r))
}

func newKernel(opts []Option) *Kernel {
	k := &Kernel{config: config{debugDirs: []string{debugfind.DefaultDir}, finder: debugfind.Chain(), bpfSize: defaultBPFSize, moduleFiles: map[string]moduleFile{}}}
	k.ctx = context.Background()
	k.change = new(sync.Mutex)
	k.current = new(atomic.Pointer[snapshot])
	for _, opt := range opts {
		opt(&k.config)
	}
	return k
}

func (k *Kernel) start(l *listing, err error) (*Kernel, error) {
	if err != nil {
		return nil, err
	}
	s, err := k.newSnapshot(l)
	if err != nil {
		return nil, err
	}
	k.current.Store(s)
	if k.vmlinux != "" && !k.namesOnly {
		if d, _ := s.debug(k.ctx, 0); d.file == nil {
			return nil, errors.Join(d.problems...)
		}
	}
	return k, nil
}

func (k *Kernel) readFile() (*listing, error) {
	root := ""
	if k.running {
		root = k.root
	}
	f, _, err := regular.OpenIn(root, k.path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	l, err := readListing(f)
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: f.Name(), Err: err}
	}
	return l, nil
}

// Refresh reads the list again, for the modules and BPF programs that have come
// and gone. Lookups go on meanwhile, and after a failure, with the old list.
// Debug files stay open for all that has not changed, and those that were missing
// are looked for again, less and less often. After [Read] it does only that.
func (k *Kernel) Refresh() error {
	k.change.Lock()
	defer k.change.Unlock()
	old := k.current.Load()
	if old == nil {
		return fs.ErrClosed
	}
	for _, m := range old.images {
		m.renewSearch()
	}
	if k.path == "" {
		return nil
	}
	l, err := k.readFile()
	if err != nil {
		return err
	}
	s, err := k.newSnapshot(l)
	if err != nil {
		return err
	}
	gone := s.inherit(old)
	k.current.Store(s)
	return closeAll(gone)
}

// Close closes the debug files. It may run beside lookups, and later ones fail
// with [fs.ErrClosed].
func (k *Kernel) Close() error {
	k.change.Lock()
	defer k.change.Unlock()
	if s := k.current.Swap(nil); s != nil {
		return closeAll(s.images)
	}
	return nil
}

// Resolve implements [symbolize.Resolver]. Where a debug file has no answer or
// is damaged, the list gives the name.
func (k *Kernel) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	s := k.current.Load()
	if s == nil {
		return dst, fs.ErrClosed
	}
	i, r := s.find(addr)
	if r == nil {
		return dst, symbolize.ErrBetweenSymbols
	}
	d, err := s.debug(k.ctx, r.owner)
	if err != nil {
		return dst, err
	}
	if d.file != nil {
		frames, err := d.under(k.ctx).Resolve(dst, addr)
		if err == nil {
			return s.complete(frames, len(dst), i, r), nil
		}
		if err := k.ctx.Err(); err != nil { // the name alone would pass for the whole answer
			return dst, err
		}
	}
	return s.complete(dst, len(dst), i, r), nil
}

// WithContext implements [symbolize.ContextResolver], for the debug files.
func (k *Kernel) WithContext(ctx context.Context) symbolize.Resolver {
	bound := *k
	bound.ctx = ctx
	return &bound
}

// ResolveBatch implements [symbolize.BatchResolver].
func (k *Kernel) ResolveBatch(ctx context.Context, addrs []uint64) ([]symbolize.Result, error) {
	results := make([]symbolize.Result, len(addrs))
	s := k.current.Load()
	for start, end := 0, 0; start < len(addrs); start = end {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		end = start + 1
		if s == nil {
			results[start].Err = fs.ErrClosed
			continue
		}
		_, r := s.find(addrs[start])
		if r == nil {
			results[start].Err = symbolize.ErrBetweenSymbols
			continue
		}
		for end < len(addrs) && r.has(addrs[end]) {
			end++
		}
		d, err := s.debug(ctx, r.owner)
		if err != nil {
			return nil, err
		}
		if d.file != nil {
			found, err := symbolize.Batch(ctx, d.shifted, addrs[start:end])
			if err != nil {
				return nil, err
			}
			copy(results[start:], found)
		}
		for n := start; n < end; n++ {
			if i, r := s.find(addrs[n]); r != nil {
				results[n] = symbolize.Result{Frames: s.complete(results[n].Frames, 0, i, r)}
			} else {
				results[n] = symbolize.Result{Err: symbolize.ErrBetweenSymbols}
			}
		}
	}
	return results, ctx.Err()
}

// Memory implements [symbolize.MemoryReporter], for the symbols and the debug
// files that are open.
func (k *Kernel) Memory() int64 {
	s := k.current.Load()
	if s == nil {
		return 0
	}
	n := s.memory()
	for _, m := range s.images {
		n += m.memory()
	}
	return n
}
