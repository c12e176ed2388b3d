package nettrace

import (
	"bufio"
	"errors"
	"io"
	"maps"
	"math"
	"slices"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/problems"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/jit"
)

// Source is the [symbolize.Frame.Source] of this package's frames.
const Source = "nettrace"

// A Trace is the code and the samples of a file. It is safe for concurrent use.
type Trace struct {
	config
	problems  problems.List
	processes map[uint32]*process
	tallies   []*tally
	lines     []symbolize.Resolver

	// These serve only the reading.
	account    *budget.Account
	exceeded   bool
	methods    uint64
	modules    []*module
	tallyByKey map[string]*tally
	key        []byte
}

// An Option changes how a trace is read.
type Option func(*config)

type config struct {
	history int
	find    func(path string, guid [16]byte) (symbolize.Resolver, error)
}

// History keeps the last n methods that were unloaded, for [Trace.At]. Samples
// need none.
func History(n int) Option { return func(c *config) { c.history = n } }

// Lines gives frames their lines. Before [Read] returns, it calls find, which is
// usually from dotnet.FromPDBs, once for each assembly whose code has IL maps. The path
// is that on the traced machine, and guid is that of the PDB, as files store it.
//
// The resolver takes a method token in the high 32 bits and an IL offset in the
// low ones. An error goes to [Trace.Problems], unless it matches [symbolize.ErrNotFound].
func Lines(find func(path string, guid [16]byte) (symbolize.Resolver, error)) Option {
	return func(c *config) { c.find = find }
}

// Read reads a trace to its end. It fails only if r does, or does not start with
// a trace. Later damage, and an end that is missing, go to [Trace.Problems].
func Read(r io.Reader, opts ...Option) (*Trace, error) {
	t := &Trace{processes: map[uint32]*process{}, account: budget.New(0, 0), tallyByKey: map[string]*tally{}}
	for _, opt := range opts {
		opt(&t.config)
	}
	if err := t.read(&blockReader{in: bufio.NewReader(r)}); err != nil {
		return nil, err
	}
	if t.find != nil {
		t.findLines()
	}
	t.modules, t.tallyByKey, t.key = nil, nil, nil
	return t, nil
}

func (t *Trace) read(blocks *blockReader) error {
	blocks.readHeader()
	first := blocks.next()
	if blocks.err != nil {
		return blocks.err
	}
	d := decoder{
		objects: blocks.objects, problems: &t.problems, queue: queue{apply: t.apply},
		types: map[uint64]eventType{}, stacks: map[uint32]*stack{}, pids: map[uint64]uint32{}, writers: map[uint64]*writer{},
	}
	if err := d.readTrace(&first); err != nil {
		return err
	}
	for blocks.err == nil && !t.exceeded {
		b := blocks.next()
		if b.kind == endBlock {
			if len(b.Data) == 0 && blocks.hasMore() {
				t.problems.Add(damage(blocks.offset, "what follows the mark of the end is not read"))
			}
			break
		}
		t.account.Grant(int64(len(b.Data)))
		if err := d.read(&b); blocks.err == nil { // or else the cut is to blame
			t.problems.Add(err)
		}
	}
	if blocks.err != nil && !symbolize.IsPermanent(blocks.err) {
		return blocks.err
	}
	d.queue.release(math.MaxUint64)
	d.reportLosses()
	t.problems.Add(blocks.err)
	return nil
}

func (t *Trace) exceed(offset uint64, err error) {
	t.exceeded = true
	t.problems.Add(section.Exceeded(sectionName, offset, err))
}

func (t *Trace) apply(e *event) {
	if t.exceeded {
		return
	}
	p := t.processes[e.pid]
	if p == nil {
		const processSize = 512
		if err := t.account.Spend(0); err != nil {
			t.exceed(e.offset, err)
			return
		}
		t.account.Keep(processSize)
		p = &process{code: jit.New(Source, jit.History(t.history)), modules: map[uint64]*module{}}
		t.processes[e.pid] = p
	}
	switch e.role {
	case sampleEvent:
		t.problems.Add(t.applySample(p, e))
	case methodEvent:
		t.problems.Add(t.applyMethod(p, e))
	case mapAfterMethod, mapBeforeMethod:
		t.problems.Add(applyMap(e))
	case moduleEvent, moduleUnloadEvent:
		t.problems.Add(t.applyModule(p, e))
	}
}

func (t *Trace) findLines() {
	found := map[[16]byte]symbolize.Resolver{}
	for _, m := range t.modules {
		if !m.mapped || m.guid == [16]byte{} {
			continue
		}
		lines, asked := found[m.guid]
		if !asked {
			var err error
			lines, err = t.find(m.path, m.guid)
			if err != nil {
				lines = nil
			}
			if !errors.Is(err, symbolize.ErrNotFound) {
				t.problems.Add(err)
			}
			found[m.guid] = lines
			t.lines = append(t.lines, lines)
		}
		m.lines = lines
	}
}

// PIDs returns the processes in order. Before version 6 there is at most one.
func (t *Trace) PIDs() []uint32 { return slices.Sorted(maps.Keys(t.processes)) }

// Map returns the code that is live in a process at the end of the trace, as a
// resolver over its addresses, or nil for an unknown process.
func (t *Trace) Map(pid uint32) *jit.Map {
	if p := t.processes[pid]; p != nil {
		return p.code
	}
	return nil
}

// At returns a resolver for a process at a time on the trace's clock. It is
// [jit.Map.At], but takes code known only from a rundown to have been there all along.
func (t *Trace) At(pid uint32, time uint64) symbolize.Resolver {
	p := t.processes[pid]
	if p == nil {
		return jit.New(Source)
	}
	then := p.code.At(time)
	return symbolize.ResolverFunc(func(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
		frames, err := then.Resolve(dst, addr)
		if err == symbolize.ErrNotFound && p.earlyMethodAt(addr) != nil { // not where other code was forgotten
			return p.code.Resolve(dst, addr)
		}
		return frames, err
	})
}

// Problems returns the first 100 faults that were worked around: damage, events
// that the runtime dropped, and the errors of [Lines]. To those it adds what
// lookups have found wrong in PDBs so far.
func (t *Trace) Problems() []error {
	all := slices.Clone(t.problems.All())
	for _, lines := range t.lines {
		all = append(all, symbolize.Problems(lines)...)
	}
	return all
}
