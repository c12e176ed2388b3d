package proc

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"
	"weak"

	"github.com/symkit/symkit/internal/format/zipfile"
	"github.com/symkit/symkit/internal/regular"
)

// Mmap records that m was mapped at a time, over whatever was there. Path may be as
// the kernel gives it, as "//anon" or with " (deleted)".
//
// Events and samples may use any one clock. An event may come late, and takes its
// place by its time, unless that is forgotten: the error then is [ErrForgotten].
// From its first event on, a live space no longer takes its mappings from /proc.
func (s *Space) Mmap(time uint64, m Mapping) error {
	if m.Start >= m.End {
		return fmt.Errorf("mapping %#x-%#x: %w", m.Start, m.End, fs.ErrInvalid)
	}
	if path, isDeleted := strings.CutSuffix(m.Path, deletedSuffix); isDeleted {
		m.Path, m.Deleted = path, true
	}
	r := &region{Mapping: m}
	if m.hasFile() {
		r.file, r.parts = s.fileOfEvent(&m), new(parts)
	}
	return s.record(time, &event{kind: mmapEvent, region: r})
}

// Munmap records that nothing is mapped from start to end any more. A profiler can
// do without, as perf does: no code runs there until the next [Space.Mmap].
func (s *Space) Munmap(time, start, end uint64) error {
	if start >= end {
		return fmt.Errorf("unmapping %#x-%#x: %w", start, end, fs.ErrInvalid)
	}
	return s.record(time, &event{kind: munmapEvent, region: &region{Mapping: Mapping{Start: start, End: end}}})
}

// Exec records that the process dropped all its mappings, to run another program.
func (s *Space) Exec(time uint64) error { return s.record(time, &event{kind: execEvent}) }

// Exit records that the process ended. Its last mappings go on answering, since
// samples can follow the event, and other addresses get [ErrExited].
func (s *Space) Exit(time uint64) error { return s.record(time, &event{kind: exitEvent}) }

// Fork records that s began at a time as a copy of parent. What s had before, as
// another process with the same PID, stays in its history. A new thread is no fork.
func (s *Space) Fork(time uint64, parent *Space) error {
	t := &parent.past
	t.mu.Lock()
	h := parent.eventHistory()
	t.history.Store(&h)
	if len(t.forks) >= maxForks {
		t.forks = t.forks[1:]
	}
	t.forks = append(t.forks, fork{time, weak.Make(s)})
	t.mu.Unlock()
	err := s.record(time, &event{kind: forkEvent, inherited: h.viewAt(time)})
	if t.history.Load() != &h { // the parent has had an event meanwhile
		s.past.inherit(time, t)
	}
	return err
}

// maxForks bounds the children that learn of a parent's late event.
const maxForks = 256

type fork struct {
	time  uint64
	child weak.Pointer[Space]
}

type eventKind uint8

const (
	mmapEvent eventKind = iota
	munmapEvent
	execEvent
	exitEvent
	forkEvent
)

type event struct {
	kind      eventKind
	region    *region // that is mapped or unmapped
	inherited *view   // by a fork
}

// maxRegions is twice what Linux allows a process by default. Mappings pile up where
// no event tells of their end.
const maxRegions = 1 << 17

func (e *event) apply(before *view) *view {
	v := *before
	switch r := e.region; e.kind {
	case execEvent:
		v = view{program: before.program + 1, isAfterExec: true}
	case forkEvent:
		v = *e.inherited
		v.program = before.program + 1
		if v.failure == ErrExited {
			v.failure = nil
		}
	case exitEvent:
		v.failure = ErrExited
	case munmapEvent:
		v.tree = v.tree.replace(r.Start, r.End, nil)
	case mmapEvent:
		if v.isMovedText(r) {
			return before
		}
		if v.isAfterExec && r.file != nil {
			v.executable, v.isAfterExec = r.file, false
		}
		v.tree = v.tree.replace(r.Start, r.End, leaf(r))
	}
	if v.tree.size() > maxRegions {
		v.tree, v.failure = thinned(v.tree), ErrForgotten
	}
	return &v
}

// isMovedText reports whether r is anonymous memory within the code of the program.
// That of a library proves nothing, since it may have been unloaded without an event.
func (v *view) isMovedText(r *region) bool {
	under := v.tree.find(r.Start)
	return r.file == nil && under != nil && under.file != nil && under.file == v.executable && under.Executable && r.End <= under.End
}

// thinned keeps the mappings of files, as long as they leave half the room.
func thinned(tree *node) (kept *node) {
	for _, r := range tree.appendTo(nil) {
		if r.file != nil && kept.size() < maxRegions/2 {
			kept = join(kept, leaf(&r))
		}
	}
	return kept
}

func (s *Space) record(time uint64, e *event) error {
	if s.view.Load() == closedView {
		return fs.ErrClosed
	}
	s.past.mu.Lock()
	err := s.past.insert(s.eventHistory(), time, e, s.config.history)
	later := s.past.forksAfter(time)
	s.past.mu.Unlock()
	if err == nil {
		s.past.passOn(later)
	}
	return err
}

func (t *timeline) forksAfter(time uint64) (later []fork) {
	for _, f := range t.forks {
		if f.time > time {
			later = append(later, f)
		}
	}
	return later
}

// passOn gives children what their parent turns out to have had. No lock is held,
// since with PIDs used again a space can be its own descendant.
func (t *timeline) passOn(forks []fork) {
	for _, f := range forks {
		if child := f.child.Value(); child != nil {
			child.past.inherit(f.time, t)
		}
	}
}

// inherit corrects the fork event of that time, if it is still remembered.
func (t *timeline) inherit(time uint64, parent *timeline) {
	t.mu.Lock()
	inherited := parent.history.Load().viewAt(time)
	var h history
	if known := t.history.Load(); known != nil {
		h = *known
	}
	var later []fork
	i := slices.IndexFunc(h.versions, func(v version) bool { return v.time == time && v.event != nil && v.event.kind == forkEvent })
	if i > 0 && inherited != forgottenView && inherited != h.versions[i].event.inherited {
		h.versions = slices.Clone(h.versions)
		h.versions[i].event = &event{kind: forkEvent, inherited: inherited}
		h.replay(i)
		t.history.Store(&h)
		later = t.forksAfter(time)
	}
	t.mu.Unlock()
	t.passOn(later)
}

// eventHistory returns the history that events add to. At first that has the
// mappings which the space was given or has read, from time 0 on.
func (s *Space) eventHistory() history {
	if h := s.past.history.Load(); h != nil && !h.isPolled {
		return *h
	}
	known, first := s.view.Load(), new(view)
	for _, r := range known.refined() {
		if s.live != nil && first.executable == nil && r.Executable { // a program lies below its libraries
			first.executable = r.file
		}
		first.tree = join(first.tree, leaf(&r))
	}
	return history{versions: []version{{view: first}}}
}

// eventFiles lets the events of many processes share the search for a file.
type eventFiles struct {
	mu    sync.Mutex
	files map[fileID]*file
}

const maxEventFiles = 4096

func (s *Space) fileOfEvent(m *Mapping) *file {
	fresh := &file{fileID: idOf(m), config: s.config, live: s.live, isFromEvent: true, seen: time.Now()}
	if m.Deleted && m.BuildID == "" && s.live == nil { // even its inode may be another file's by now
		fresh.found.Store(&identity{err: errDeleted})
		return fresh
	}
	shared := s.config.files
	shared.mu.Lock()
	defer shared.mu.Unlock()
	if f := shared.files[fresh.fileID]; f != nil && f.isCurrent() {
		return f
	}
	if shared.files == nil || len(shared.files) >= maxEventFiles {
		shared.files = map[fileID]*file{}
	}
	shared.files[fresh.fileID] = fresh
	return fresh
}

// isCurrent reports whether a new mapping with the same path and inode is of f.
func (f *file) isCurrent() bool {
	if f.path == vdsoName {
		return true
	}
	at := regular.Path{Root: f.config.root, Name: f.path}
	if f.live != nil {
		at = f.live.place.Load().inside(f.path)
	}
	info, _, err := zipfile.Stat(at.String())
	switch id := f.found.Load(); {
	case f.buildID != "": // but a copy that could not be opened may be there now
		return err != nil || !info.ModTime().After(f.seen)
	case err != nil: // the inode of a file that is gone, such as a memfd, may be used again
		return false
	case id != nil && id.info != nil:
		return regular.Unchanged(info, id.info)
	}
	return !info.ModTime().After(f.seen)
}
