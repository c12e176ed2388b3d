package etw

import (
	"container/list"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/symkit/symkit/internal/problems"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/jit"
)

const maxProcesses = 4096

// A Tracker keeps a map of code for each process in a trace. It is safe for
// concurrent use, but events must come in order of time.
//
// It holds 4,096 processes, and beyond that drops the one longest silent.
type Tracker struct {
	opts     []jit.Option
	problems problems.List

	mu         sync.Mutex
	processes  map[uint32]*process
	byActivity list.List // of *process, the latest first
	lives      uint64
	sources    sourceTable
}

type process struct {
	pid     uint32
	life    uint64 // new at each reset, so that the old sources no longer match
	place   *list.Element
	code    *jit.Map
	hadCode bool
	early   earlyCode
}

// NewTracker returns a tracker whose maps have the given options.
func NewTracker(opts ...jit.Option) *Tracker {
	return &Tracker{opts: slices.Clone(opts), processes: make(map[uint32]*process)}
}

// ReadETL applies the events of an .etl file. Damage, and a last buffer that is
// cut short, go to [Tracker.Problems]. It fails only if r does, or does not hold
// an .etl file. To follow a file that grows, use a [Reader].
func (t *Tracker) ReadETL(r io.Reader) error {
	etl := NewReader(r)
	etl.problems = &t.problems
	for {
		record, err := etl.Next()
		switch {
		case err == nil:
			t.ApplyRecord(record)
		case err == io.EOF:
			return nil
		case etl.started && errors.As(err, new(*symbolize.DamageError)):
			t.problems.Add(err)
			return nil
		default:
			return err
		}
	}
}

// ApplyRecord decodes and applies r, and keeps no reference to its payload. It
// ignores records that are not about code, and skips and reports bad ones.
func (t *Tracker) ApplyRecord(r Record) {
	e, err := Decode(r)
	if err != nil {
		t.problems.Add(err)
		return
	}
	t.apply(&e, r.Offset)
}

// Apply applies an event whose fields are already parsed. To move or unload
// unknown code is no error.
func (t *Tracker) Apply(e Event) { t.apply(&e, 0) }

func (t *Tracker) apply(e *Event, offset uint64) {
	if e.Kind == KindOther {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.processes[e.PID]
	if p == nil {
		if e.Kind != KindAdd && e.Kind != KindRundown && e.Kind != KindSourceLoad {
			return
		}
		p = t.newProcess(e.PID, offset)
	}
	t.byActivity.MoveToFront(p.place)
	p.code.Advance(e.Time)
	p.early.watch(e)
	source := sourceKey{life: p.life, context: e.Context, id: e.SourceID}
	switch e.Kind {
	case KindAdd, KindRundown:
		p.load(e, t.sources.url(source))
	case KindRemove:
		p.code.Remove(e.Start)
	case KindMove:
		p.code.Move(e.Start, e.To)
	case KindReset:
		p.code.Reset()
		t.lives++
		p.life, p.early = t.lives, earlyCode{from: e.Time}
	case KindSourceLoad:
		t.sources.add(source, e.Name)
	case KindSourceUnload:
		t.sources.remove(source)
	}
}

func (p *process) load(e *Event, file string) {
	code := jit.Code{Start: e.Start, Size: e.Size, Name: e.Name, File: file, StartLine: max(e.Line, 0)}
	p.hadCode = true
	if e.Kind == KindRundown {
		old, ok := p.code.Find(e.Start)
		// To add known code again would lose the time of its load.
		if ok && old.Start == e.Start && old.Size == e.Size && (old.Name == e.Name || e.Name == "") {
			return
		}
		p.early.add(code, e.Time)
	}
	p.code.Add(code)
}

func (t *Tracker) newProcess(pid uint32, offset uint64) *process {
	if len(t.processes) == maxProcesses {
		silent := t.byActivity.Back().Value.(*process)
		if silent.code.Len() > 0 && !t.problems.Full() {
			t.problems.Add(damage(offset, "over the limit of %d processes: process %d is dropped", maxProcesses, silent.pid))
		}
		t.drop(silent)
	}
	t.lives++
	p := &process{pid: pid, life: t.lives, code: jit.New(Source, t.opts...)}
	p.place, t.processes[pid] = t.byActivity.PushFront(p), p
	return p
}

func (t *Tracker) drop(p *process) {
	t.byActivity.Remove(p.place)
	delete(t.processes, p.pid)
}

// Forget drops a process, once it has ended and its samples are symbolized.
// Whoever holds its map can go on using it.
func (t *Tracker) Forget(pid uint32) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if p := t.processes[pid]; p != nil {
		t.drop(p)
	}
}

// PIDs returns, in order, the processes that have or had code.
func (t *Tracker) PIDs() []uint32 {
	t.mu.Lock()
	defer t.mu.Unlock()
	var pids []uint32
	for pid, p := range t.processes {
		if p.hadCode {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	return pids
}

// Map returns the map over a process's addresses, which later events keep up to
// date, or nil if the process has loaded nothing yet.
func (t *Tracker) Map(pid uint32) *jit.Map {
	t.mu.Lock()
	defer t.mu.Unlock()
	if p := t.processes[pid]; p != nil {
		return p.code
	}
	return nil
}

// At returns a resolver for a process at a time on the trace's clock. It is
// [jit.Map.At], but it also takes code known only from a later rundown to have
// been there all along: a trace often ends with one, after its samples.
func (t *Tracker) At(pid uint32, time uint64) symbolize.Resolver {
	return &moment{tracker: t, pid: pid, time: time}
}

type moment struct {
	tracker *Tracker
	pid     uint32
	time    uint64
}

func (m *moment) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	code, early := m.tracker.mapsAt(m.pid, m.time)
	if code == nil {
		return dst, symbolize.ErrNotFound
	}
	frames, err := code.At(m.time).Resolve(dst, addr)
	if err == symbolize.ErrNotFound && early != nil { // not where other code was forgotten
		return early.Resolve(dst, addr)
	}
	return frames, err
}

func (t *Tracker) mapsAt(pid uint32, time uint64) (code, early *jit.Map) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if p := t.processes[pid]; p != nil {
		return p.code, p.early.at(time)
	}
	return nil, nil
}

// Problems returns the first 100 faults that were worked around, each a
// [*symbolize.DamageError].
func (t *Tracker) Problems() []error { return t.problems.All() }
