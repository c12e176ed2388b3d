package v8log

import (
	"bytes"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/problems"
	"github.com/symkit/symkit/internal/textio"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/jit"
)

// Source is the [symbolize.Frame.Source] of this package's answers.
const Source = "v8log"

// A Kind says what an [Event] reports.
type Kind uint8

// The kinds of event.
const (
	KindAdd      Kind = iota + 1 // Code was compiled
	KindDescribe                 // Code, which was added before, got its positions
	KindMove                     // the code at From, if any is known, went to To
	KindRemove                   // the code at From, if any is known, died
	KindTick                     // a stack was sampled
)

// An Event is a record of the log, which the map already reflects.
type Event struct {
	Kind Kind
	Time uint64 // in microseconds; a record that has none takes the latest so far

	Code     jit.Code
	From, To uint64

	// State is what V8 was doing at a tick.
	State State
	// Stack has a tick's addresses, innermost first, ready to be looked up:
	// return addresses in machine code are less 1.
	Stack []uint64
	// Frames is Stack resolved, with inlined calls. An address outside known
	// code gives a frame with no Function, whose File is its library, if any.
	Frames []symbolize.Frame
}

// A State is V8's number for what it is doing. Those not named here vary with
// its version.
type State int

// The states that all versions share.
const (
	RunningJS         State = 0
	CollectingGarbage State = 1
)

// A Library is a range of native code. On Linux, an address less Start is an
// offset in the file, and End is where the mapping of its code ends.
type Library struct {
	Path       string
	Start, End uint64
	Slide      int64 // how far macOS moved it from its link-time address
}

// A Reader applies a log to a map. It is a [symbolize.Resolver] over process
// addresses. One goroutine may read while others call Resolve, Map, Memory and
// Problems.
type Reader struct {
	code      *jit.Map
	problems  problems.List
	heldBytes atomic.Int64 // beside the maps, for other goroutines to read

	lines     lines
	broken    brokenName
	script    *scriptScanner // of a script-source line that is partly read
	sources   sources
	libraries *jit.Map
	slides    map[uint64]int64 // by start
	now       uint64
	event     Event
	stack     []uint64
	frames    []symbolize.Frame
}

// NewReader returns a Reader with an empty map. It reads nothing yet.
func NewReader(src io.Reader, opts ...jit.Option) *Reader {
	return &Reader{
		code: jit.New(Source, opts...), libraries: jit.New(Source), slides: map[uint64]int64{},
		lines: lines{src: src}, sources: newSources(),
	}
}

// Read reads a finished log. With an error it also returns what came before.
func Read(src io.Reader, opts ...jit.Option) (*Reader, error) {
	r := NewReader(src, opts...)
	r.Finish()
	return r, r.Refresh()
}

// Detect reports whether head is the start of a V8 log.
func Detect(head []byte) bool {
	for lines := textio.NewReader(bytes.NewReader(head)); ; {
		line, err := lines.Line()
		if err != nil {
			return false
		}
		keyword, rest, _ := findRecord(withoutColour(line))
		f := fields{rest: rest}
		switch keyword {
		case "v8-version":
			f.decimal()
		case "code-creation":
			f.creation()
		case "tick", "code-move":
			f.address()
			f.next()
		default:
			continue
		}
		if f.fault == "" {
			return true
		}
	}
}

// Next applies records up to the next event, which is valid until the next
// call. It returns [io.EOF] when no whole record is left, and may be called
// again once the log has grown.
func (r *Reader) Next() (*Event, error) {
	for {
		text, whole, err := r.lines.next()
		if err != nil {
			if err == io.EOF && r.lines.finished {
				r.dropBrokenName()
			}
			r.noteMemory()
			return nil, err
		}
		isEvent := r.apply(text, whole)
		r.noteMemory()
		if isEvent {
			return &r.event, nil
		}
	}
}

func (r *Reader) noteMemory() {
	held := cap(r.lines.buffer) + r.lines.Memory() + cap(r.broken.text) + cap(r.frames)*frameSize + len(r.slides)*meter.MapEntry
	if r.script != nil {
		held += 4 * cap(r.script.starts)
	}
	r.heldBytes.Store(r.sources.kept + r.sources.added + int64(held))
}

var frameSize = meter.Of[symbolize.Frame]()

// Refresh applies all the whole records that have not been read yet.
func (r *Reader) Refresh() error {
	for {
		if _, err := r.Next(); err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// Finish says that the log will not grow, so that a last line without its end
// is read like any other instead of waiting. Call it before the last reads.
func (r *Reader) Finish() { r.lines.finished = true }

// Map returns the code as of the last record read. Its clock is [Event.Time].
func (r *Reader) Map() *jit.Map { return r.code }

// Resolve implements [symbolize.Resolver] for the code as of the last record
// read. Native code is a miss, except for V8's builtins.
func (r *Reader) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	return r.code.Resolve(dst, addr)
}

// Memory implements [symbolize.MemoryReporter].
func (r *Reader) Memory() int64 { return r.code.Memory() + r.libraries.Memory() + r.heldBytes.Load() }

// Libraries returns the libraries so far, in order of address.
func (r *Reader) Libraries() []Library {
	var all []Library
	for c := range r.libraries.All() {
		all = append(all, r.library(c))
	}
	return all
}

// LibraryAt returns the library that has addr, as of the last record read.
func (r *Reader) LibraryAt(addr uint64) (library Library, ok bool) {
	c, ok := r.libraries.Find(addr)
	if !ok {
		return Library{}, false
	}
	return r.library(c), true
}

func (r *Reader) library(c jit.Code) Library {
	return Library{Path: c.Name, Start: c.Start, End: c.Start + c.Size, Slide: r.slides[c.Start]}
}

// Problems returns a [*symbolize.DamageError] for each of the first 100 lines
// that were skipped.
func (r *Reader) Problems() []error { return r.problems.All() }

func (r *Reader) skip(at place, cause string) {
	if !r.problems.Full() {
		r.problems.Add(&symbolize.DamageError{Section: "V8 log", Offset: at.offset, Cause: fmt.Sprintf("line %d: %s", at.line, cause)})
	}
}

func (r *Reader) advance(time uint64) {
	if time > r.now {
		r.now = time
		r.code.Advance(time)
	}
}
