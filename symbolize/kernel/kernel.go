// Package kernel resolves addresses in the Linux kernel, its modules and its
// BPF programs.
//
// Names come from /proc/kallsyms, or on any system from a saved copy of it or
// a System.map. Lines and inlined frames come from a vmlinux and from modules
// with debug information, where files of the same build are at hand.
//
// The list has no sizes. A function reaches to the next symbol, but not past
// the end of the kernel's text, the end of its module, or [MaxBPFSize].
package kernel

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"sync"
	"sync/atomic"

	"github.com/symkit/symkit/symbolize"
)

// Source is the [symbolize.Frame.Source] of frames from the symbol list.
const Source = "kallsyms"

// ErrHidden means that the kernel gave 0 for every address.
var ErrHidden = errors.New("kernel addresses are hidden: read them with CAP_SYSLOG and kernel.kptr_restrict below 2, or with kernel.kptr_restrict 0 and kernel.perf_event_paranoid below 2")

// A Symbol is one line of the symbol list.
type Symbol struct {
	Name   string
	Module string // "" for the kernel itself, and "bpf" for a BPF program
	Addr   uint64
	Type   byte // as nm prints it: 'T' for global code, 'd' for local data
}

// A Kernel is a [symbolize.Resolver] over the addresses that its symbol list
// has. In kallsyms those are run-time addresses, and in a System.map link-time
// addresses, without the KASLR offset.
//
// All its methods are safe for concurrent use.
type Kernel struct {
	config
	path    string // of the list; "" if it cannot be read again
	change  sync.Mutex
	current atomic.Pointer[snapshot] // nil once closed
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
	k := &Kernel{config: config{debugDirs: []string{"/usr/lib/debug"}, bpfSize: defaultBPFSize, moduleFiles: map[string]moduleFile{}}}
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
		if d := s.debug(0); d.file == nil {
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
	f, err := openIn(root, k.path)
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
// Debug files stay open for all that has not changed. After [Read] it does nothing.
func (k *Kernel) Refresh() error {
	k.change.Lock()
	defer k.change.Unlock()
	old := k.current.Load()
	if old == nil {
		return fs.ErrClosed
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
	if d := s.debug(r.owner); d.file != nil {
		if frames, err := d.shifted.Resolve(dst, addr); err == nil {
			return s.complete(frames, len(dst), i, r), nil
		}
	}
	return s.complete(dst, len(dst), i, r), nil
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
		if d := s.debug(r.owner); d.file != nil {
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

// ByAddr returns the function that covers addr, which tells its module too. It
// opens no debug file. A miss matches [symbolize.ErrNotFound].
func (k *Kernel) ByAddr(addr uint64) (Symbol, error) {
	s := k.current.Load()
	if s == nil {
		return Symbol{}, fs.ErrClosed
	}
	i, r := s.find(addr)
	if r == nil {
		return Symbol{}, symbolize.ErrBetweenSymbols
	}
	return s.symbol(i, r), nil
}

// ByName returns the function or variable of that name. Of several it prefers
// a global one, then the kernel's own, then the lowest address. The first call
// builds an index. A miss matches [symbolize.ErrNotFound].
func (k *Kernel) ByName(name string) (Symbol, error) {
	s := k.current.Load()
	if s == nil {
		return Symbol{}, fs.ErrClosed
	}
	best, bestScore := Symbol{}, -1
	for _, i := range s.named(name) {
		symbol, score := s.symbol(int(i), s.runOf(int(i))), 0
		if symbol.Type >= 'A' && symbol.Type <= 'Z' {
			score += 2
		}
		if symbol.Module == "" {
			score++
		}
		if score > bestScore {
			best, bestScore = symbol, score
		}
	}
	if bestScore < 0 {
		return Symbol{}, symbolize.ErrNotFound
	}
	return best, nil
}

// Symbols yields every symbol in order of address, aliases and data included.
func (k *Kernel) Symbols() iter.Seq[Symbol] {
	return func(yield func(Symbol) bool) {
		s := k.current.Load()
		for n := 0; s != nil && n < len(s.runs); n++ {
			for i, end := s.symbolsOf(n); i < end; i++ {
				if !yield(s.symbol(i, &s.runs[n])) {
					return
				}
			}
		}
	}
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

// Info tells where a kernel's lines come from, or why there are none.
type Info struct {
	BuildID []byte            // of the kernel, if known
	Vmlinux string            // the path of the file in use, or ""
	Bias    uint64            // KASLR: an address in the list less that in Vmlinux
	Modules map[string]string // the paths of the module files that lookups have opened
	// Problems has the first lines that could not be read, and the debug
	// files that were refused.
	Problems []error
}

// Info looks for the vmlinux, if no lookup has yet.
func (k *Kernel) Info() Info {
	s := k.current.Load()
	if s == nil {
		return Info{Problems: []error{fs.ErrClosed}}
	}
	core := s.debug(0)
	info := Info{Vmlinux: core.path, Bias: core.offset, Modules: map[string]string{}}
	info.Problems = append(info.Problems, s.problems...)
	for _, m := range s.images {
		if m == nil {
			continue
		}
		if m.name == "" {
			info.BuildID = []byte(m.buildID)
		}
		if d := m.found.Load(); d != nil {
			info.Problems = append(info.Problems, d.problems...)
			if m.name != "" && d.file != nil {
				info.Modules[m.name] = d.path
			}
		}
	}
	return info
}
