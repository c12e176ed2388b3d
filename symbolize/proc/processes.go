package proc

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/symkit/symkit/symbolize"
)

// Processes has a [Space] for each PID, for a profiler that gets the events of many.
// They share one store, and it is safe for concurrent use.
//
// A PID is that of a process, not of a thread. A space is kept until its process has
// exited, and then as [KeepExited] says.
type Processes struct {
	owner   *config
	shared  *config  // the same, for spaces, which must not close the store
	spaces  sync.Map // of *Space, by PID
	unknown *Space
	closed  atomic.Bool

	mu     sync.Mutex
	exited []exit // the oldest first
}

type exit struct {
	pid  int
	time uint64
}

var errUnknownProcess = fmt.Errorf("%w: no event has told of the process, or it exited long ago", symbolize.ErrUnmapped)

// NewProcesses returns a table that knows no process yet.
func NewProcesses(opts ...Option) *Processes {
	p := &Processes{owner: newConfig(opts)}
	p.shared = new(*p.owner)
	p.shared.ownsStore = false
	p.unknown = newSpace(nil, p.shared)
	p.unknown.view.Store(&view{failure: errUnknownProcess})
	return p
}

// Space returns the space of pid, for its [Space.Mmap] and [Space.Exec] events. It
// adds an empty one if there is none. The caller does not close it.
func (p *Processes) Space(pid int) *Space {
	s, known := p.spaces.Load(pid)
	if !known {
		s, _ = p.spaces.LoadOrStore(pid, newSpace(nil, p.shared))
		if p.closed.Load() {
			s.(*Space).Close()
		}
	}
	return s.(*Space)
}

// Open starts the space of pid afresh, as [Open] does. It is for a process that ran
// before the events began, and for one whose JIT code, vDSO, deleted files or container
// only /proc can show.
func (p *Processes) Open(pid int) error {
	if p.closed.Load() {
		return fs.ErrClosed
	}
	c := new(*p.shared)
	c.files = new(eventFiles) // since they are found through the process
	s, err := openSpace(pid, c)
	if err == nil {
		p.spaces.Store(pid, s)
	}
	return err
}

// At is [Space.At] for pid, and adds no space.
func (p *Processes) At(pid int, time uint64) Snapshot {
	if s, known := p.spaces.Load(pid); known {
		return s.(*Space).At(time)
	}
	return p.unknown.At(time)
}

// Fork is [Space.Fork]. It ignores a new thread, whose PID is that of its parent.
func (p *Processes) Fork(time uint64, pid, parent int) error {
	if pid == parent {
		return nil
	}
	child := p.Space(pid)
	if child.live != nil && errors.Is(child.Refresh(), ErrExited) {
		// Files cannot be found through the process that had the PID before.
		before := child.past.history.Load()
		child = newSpace(nil, p.shared)
		if !before.isPolled {
			child.past.history.Store(&history{versions: slices.Clip(before.versions), cost: before.cost})
		}
		p.spaces.Store(pid, child)
	}
	return child.Fork(time, p.Space(parent))
}

// Exit is [Space.Exit], and drops the space that exited longest ago if there are too many.
func (p *Processes) Exit(time uint64, pid int) error {
	err := p.Space(pid).Exit(time)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.exited = append(p.exited, exit{pid, time})
	if len(p.exited) > p.shared.exited {
		oldest := p.exited[0]
		p.exited = p.exited[1:]
		if s, known := p.spaces.Load(oldest.pid); known && !s.(*Space).hasRestartedAfter(oldest.time) {
			p.spaces.Delete(oldest.pid)
		}
	}
	return err
}

// hasRestartedAfter reports whether another process or program has had the PID
// since, whose own exit will then drop the space.
func (s *Space) hasRestartedAfter(time uint64) bool {
	h := s.past.history.Load()
	if h == nil {
		return false
	}
	i := h.indexAfter(time)
	return h.isPolled || i == 0 || h.versions[i-1].view.failure == nil || h.versions[i-1].view.program != h.latest().view.program
}

// Close closes all spaces, and the files unless they are in the caller's [Store].
func (p *Processes) Close() error {
	if p.closed.Swap(true) {
		return nil
	}
	p.unknown.Close()
	for _, s := range p.spaces.Range {
		s.(*Space).Close()
	}
	return p.owner.close()
}
