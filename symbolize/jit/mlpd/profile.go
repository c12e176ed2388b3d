package mlpd

import (
	"encoding/binary"
	"io"
	"math"
	"sync"

	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/jit"
)

// Source is the Source of this package's frames.
const Source = "mlpd"

const (
	// Samples are written late, so some dead code is remembered for them.
	defaultHistory = 4096

	// Names and totals may take about maxMemory bytes, at entryCost each beside
	// their text, and frameCost for a frame once it is reported.
	maxMemory = 1 << 30
	entryCost = 256
	frameCost = 96

	eventWork = 16 // beside its bytes and its frames
)

// A Profile is what has been read of a file. It is a [symbolize.Resolver] over
// the addresses of the profiled process, and is safe for concurrent use.
//
// Totals are kept by pointer and named when they are asked for, so a name may
// come after its use. Memory follows the names, the distinct stacks and the
// types in each heap shot, not the number of events.
type Profile struct {
	code *jit.Map

	updating sync.Mutex
	reader   *Reader
	key      []byte
	calls    map[uint64][]uint64 // by thread, outermost first

	mu          sync.RWMutex
	header      Header
	incomplete  bool
	buffered    int // the bytes that the reader holds
	unreported  int // what room sets aside for frames that only a report makes
	room        int // what is left of maxMemory
	methods     meanings[method]
	classes     meanings[string]
	vtables     meanings[uint64] // their classes
	symbols     map[uint64]symbol
	samples     tallies
	allocations tallies
	shots       []*shot
	openShots   map[uint64]*shot // by thread
}

type method struct {
	name  string
	entry uint64
}

type symbol struct {
	name string
	size uint64
}

// A tally adds up the events that have one subject and one stack.
type tally struct {
	subject      uint64 // a sample's address, or an object's vtable
	stack        []uint64
	first        uint64 // the earliest time, at which its pointers are named
	count, bytes uint64
	code         method // what was at a sample's address when it was read
}

type tallies struct {
	byKey map[string]*tally
	all   []*tally
}

type shot struct {
	time           uint64
	started, ended bool
	objects        tallies
}

// New returns an empty profile, which [Profile.Refresh] fills from r. The
// options are for its [jit.Map], which has a history of 4096 by default.
func New(r io.Reader, opts ...jit.Option) *Profile {
	return &Profile{
		code:      jit.New(Source, append([]jit.Option{jit.History(defaultHistory)}, opts...)...),
		reader:    NewReader(r),
		room:      maxMemory,
		calls:     map[uint64][]uint64{},
		symbols:   map[uint64]symbol{},
		openShots: map[uint64]*shot{},
	}
}

// Read reads a profile as far as it is written. Unlike [Profile.Refresh], it
// takes a file without a whole header for an error. Even with an error the
// profile is not nil, and answers for what came before.
func Read(r io.Reader, opts ...jit.Option) (*Profile, error) {
	p := New(r, opts...)
	err := p.Refresh()
	if err == nil && p.Header().Format == 0 {
		err = damage(uint64(len(p.reader.in.rest())), "the file ends inside its header")
	}
	return p, err
}

// Refresh reads the buffers that have been written since the last call. A
// half-written one waits for its rest, as in [Reader.Next]. An error means that
// reading could not go on; what came before stays.
func (p *Profile) Refresh() error {
	p.updating.Lock()
	defer p.updating.Unlock()
	err := p.readEvents()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.buffered = cap(p.reader.in.data)
	p.header, p.incomplete = p.reader.header, p.reader.Incomplete()
	if err == io.EOF {
		return nil
	}
	return err
}

func (p *Profile) readEvents() error {
	account := p.reader.account
	for p.room >= 0 {
		if err := account.Spend(0); err != nil {
			return section.Exceeded(sectionName, p.reader.event.Offset, err)
		}
		e, err := p.reader.Next()
		if err != nil {
			return err
		}
		room := p.room
		p.mu.Lock()
		p.apply(e)
		p.mu.Unlock()
		account.Keep(int64(room - p.room))
		account.Spend(int64(eventWork + len(e.Stack))) // the next turn tells if that was too much
	}
	return damage(p.reader.event.Offset, "names and distinct stacks are past the limit of 1 GiB")
}

func (p *Profile) apply(e *Event) {
	grew := false
	switch e.Kind {
	case KindMethod:
		grew = p.methods.define(e.Method, e.Time, method{e.Name, e.Addr})
		grew = p.addCode(e) || grew
	case KindCode:
		grew = p.addCode(e)
	case KindClass:
		grew = p.classes.define(e.Class, e.Time, e.Name)
	case KindVTable:
		grew = p.vtables.define(e.VTable, e.Time, e.Class)
	case KindSymbol:
		if _, known := p.symbols[e.Addr]; !known {
			p.symbols[e.Addr], grew = symbol{e.Name, e.Size}, true
		}
	case KindSample:
		p.addSample(e)
	case KindEnter:
		p.enter(e)
	case KindLeave:
		p.leave(e)
	case KindAllocation:
		p.fillStack(e)
		p.addObject(&p.allocations, e)
	case KindHeapStart:
		delete(p.openShots, e.Thread)
		p.openShot(e).started = true
	case KindHeapObject:
		if e.Size > 0 {
			p.addObject(&p.openShot(e).objects, e)
		}
	case KindHeapEnd:
		p.openShot(e).ended = true
		delete(p.openShots, e.Thread)
	}
	if grew {
		p.room -= entryCost + len(e.Name)
	}
}

// addCode reports whether the live code takes more memory than before.
func (p *Profile) addCode(e *Event) bool {
	if e.Addr == 0 {
		return false
	}
	before := p.code.Len()
	old, _ := p.code.Find(e.Addr)
	p.code.Advance(e.Time)
	p.code.Add(jit.Code{Start: e.Addr, Size: e.Size, Name: e.Name})
	return p.code.Len() > before || e.Size > 0 && len(e.Name) > len(old.Name)
}

func (p *Profile) openShot(e *Event) *shot {
	s := p.openShots[e.Thread]
	if s == nil {
		s = &shot{time: e.Time}
		p.openShots[e.Thread], p.shots = s, append(p.shots, s)
		p.room -= 2 * entryCost
	}
	return s
}

func (p *Profile) addSample(e *Event) {
	code, _ := p.codeAt(e.Addr, e.Time)
	// Part of a long name tells code at one address apart, at a bounded cost for each sample.
	p.key = append(appendNumber(p.key[:0], len(code.name)), code.name[:min(len(code.name), 256)]...)
	p.add(&p.samples, e.Addr, e).code = code
}

func (p *Profile) addObject(to *tallies, e *Event) {
	p.key = appendNumber(p.key[:0], p.vtables.generation(e.VTable, e.Time))
	generation := 0
	if p.classes.reused {
		class, _ := p.vtables.at(e.VTable, e.Time)
		generation = p.classes.generation(class.value, e.Time)
	}
	p.key = appendNumber(p.key, generation)
	p.add(to, e.VTable, e)
}

func appendNumber(key []byte, n int) []byte { return binary.AppendUvarint(key, uint64(n)) }

// add counts an event under p.key, which it completes with the subject and stack.
func (p *Profile) add(to *tallies, subject uint64, e *Event) *tally {
	key := binary.LittleEndian.AppendUint64(p.key, subject)
	for _, m := range e.Stack {
		key = appendNumber(binary.LittleEndian.AppendUint64(key, m), p.methods.generation(m, e.Time))
	}
	p.key = key
	t := to.byKey[string(key)]
	if t == nil {
		if to.byKey == nil {
			to.byKey = map[string]*tally{}
		}
		t = &tally{subject: subject, stack: append([]uint64(nil), e.Stack...), first: e.Time}
		to.byKey[string(key)], to.all = t, append(to.all, t)
		p.room -= entryCost + len(key) + frameCost*len(e.Stack)
		p.unreported += (frameCost - 8) * len(e.Stack)
	}
	t.first, t.count, t.bytes = min(t.first, e.Time), t.count+1, sum(t.bytes, e.Size)
	return t
}

// sum adds without wrapping.
func sum(a, b uint64) uint64 { return a + min(b, ^a) }

func (p *Profile) codeAt(addr, time uint64) (method, error) {
	frames, err := p.code.At(time).Resolve(nil, addr)
	if err != nil {
		return method{}, err
	}
	return method{frames[0].Function, frames[0].Entry}, nil
}

// Map returns the methods and trampolines by address. Its clock is that of [Event.Time].
func (p *Profile) Map() *jit.Map { return p.code }

// Resolve implements [symbolize.Resolver] for addresses in compiled code.
func (p *Profile) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	return p.code.Resolve(dst, addr)
}

// Methods returns a resolver that takes method pointers (MonoMethod*) in place
// of addresses. It also knows the methods that have no code address, as on wasm.
func (p *Profile) Methods() symbolize.Resolver {
	return symbolize.ResolverFunc(func(dst []symbolize.Frame, pointer uint64) ([]symbolize.Frame, error) {
		p.mu.RLock()
		defer p.mu.RUnlock()
		m, ok := p.methods.at(pointer, math.MaxUint64)
		if !ok {
			return dst, symbolize.ErrNotFound
		}
		return append(dst, m.value.frame()), nil
	})
}

func (m method) frame() symbolize.Frame {
	return symbolize.Frame{Function: m.name, Entry: m.entry, Source: Source}
}

// Header returns the file's header, which is zero until a refresh has read it.
func (p *Profile) Header() Header {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.header
}

// Incomplete reports whether the last refresh ended at something half-written.
func (p *Profile) Incomplete() bool {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.incomplete
}

// Problems returns the damage that was skipped, as [Reader.Problems] does.
func (p *Profile) Problems() []error { return p.reader.Problems() }

// Memory implements [symbolize.MemoryReporter], for the code, names and totals.
func (p *Profile) Memory() int64 {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.code.Memory() + int64(maxMemory-p.room-p.unreported+p.buffered)
}
