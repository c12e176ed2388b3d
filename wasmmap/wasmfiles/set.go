package wasmfiles

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/symkit/symkit/internal/problems"
	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/wasmmap"
)

// A Set is the modules and scripts that traces may run through. The zero value is
// empty. Add to it first; its rewriters are then safe for concurrent use.
type Set struct {
	// Problem, if set, learns of a file that is damaged or from another build,
	// when a frame first needs it. It learns of each once, and of a hundred at most.
	Problem func(error)

	// Note, if set, learns what else kept frames as they are. Neither function is
	// called while the other runs.
	Note func(Note)

	modules []*module
	scripts []*script

	sawWasm, sawScript atomic.Bool

	mu       sync.Mutex
	reported map[string]bool
	noted    map[Note]bool // without their names
}

// AddModule reads a module, and looks beside it for the files that are not given.
// It reads none of those, but fails if one that is given cannot be opened.
func (s *Set) AddModule(files Files) error {
	m, err := s.openModule(files)
	if err == nil {
		s.modules = append(s.modules, m)
	}
	return err
}

// AddScriptMap adds the source map of the script that traces call name. If that is
// empty, x.js.map serves x.js, and its folders tell it from another x.js.map. It
// reads nothing, but fails if the map cannot be opened.
func (s *Set) AddScriptMap(name, path string) error {
	if _, err := storedSize(regular.Path{Name: path}); err != nil {
		return err
	}
	lines := wasmmap.ScriptMapFromFunc(openMap(regular.Path{Name: path}))
	added := &script{source: source{set: s, path: path, names: []string{name}, problems: lines.Problems}, lines: lines}
	if name == "" {
		added.names = scriptNames(path)
	}
	s.scripts = append(s.scripts, added)
	return nil
}

// Rewriter returns a rewriter for all that has been added. A single module without
// a Name answers for every WebAssembly frame. A name that two modules or two
// scripts share stands for neither. The caller may set Demangle.
func (s *Set) Rewriter() *wasmmap.Rewriter {
	r := &wasmmap.Rewriter{Modules: map[string]wasmmap.Locator{}, Scripts: map[string]wasmmap.ScriptLocator{}, Default: unknown{}}
	if len(s.modules) == 1 && !s.modules[0].named {
		r.Default = s.modules[0]
	}
	for _, m := range s.modules {
		register[wasmmap.Locator](r.Modules, m.names, m, unknown{})
	}
	for _, script := range s.scripts {
		register[wasmmap.ScriptLocator](r.Scripts, script.names, script, unknown{})
	}
	r.Found = func(frame wasmmap.TraceFrame) {
		if frame.Line > 0 {
			s.sawScript.Store(true)
		} else {
			s.sawWasm.Store(true)
		}
	}
	r.Unresolved = func(frame wasmmap.TraceFrame, err error) {
		switch {
		case err != errUnknown:
		case frame.Line > 0:
			s.note(Note{Kind: AmbiguousScript, Name: strings.Clone(frame.Module)})
		default:
			s.note(Note{Kind: UnknownModule, Name: strings.Clone(frame.Module)})
		}
	}
	return r
}

func register[T comparable](table map[string]T, names []string, owner, nobody T) {
	for _, name := range names {
		if other, taken := table[name]; taken && other != owner {
			table[name] = nobody
		} else {
			table[name] = owner
		}
	}
}

// Finish tells what shows only after the last trace: damage that lookups have met
// on the way, and that there was no frame for the files.
func (s *Set) Finish() {
	for _, m := range s.modules {
		if m.used.Load() {
			m.reportProblems()
		}
	}
	switch {
	case s.sawScript.Load():
	case len(s.modules) > 0 && !s.sawWasm.Load():
		s.note(Note{Kind: NoFrames})
	case len(s.scripts) > 0:
		s.note(Note{Kind: NoScriptFrames, Path: s.scripts[0].path})
	}
}

// note tells of each kind once for a file.
func (s *Set) note(n Note) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := Note{Kind: n.Kind, Path: n.Path}
	if s.Note == nil || s.noted[key] {
		return
	}
	if s.noted == nil {
		s.noted = map[Note]bool{}
	}
	s.noted[key] = true
	s.Note(n)
}

func (s *Set) report(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.Problem == nil || len(s.reported) == problems.Max || s.reported[err.Error()] {
		return
	}
	if s.reported == nil {
		s.reported = map[string]bool{}
	}
	s.reported[err.Error()] = true
	s.Problem(err)
}

// A source is what modules and scripts have in common.
type source struct {
	set      *Set
	path     string
	names    []string
	problems func() []error
	missing  *Note // a file that it names is not there
	cut      error
	used     atomic.Bool
}

// use tells what is wrong at the first frame, since a trace through a pipe may
// never end. That reads every file.
func (s *source) use() {
	if s.used.Swap(true) {
		return
	}
	if s.missing != nil {
		s.set.note(*s.missing)
	}
	s.report(s.cut)
	s.reportProblems()
}

func (s *source) reportProblems() {
	for _, problem := range s.problems() {
		s.report(problem)
	}
}

// report passes over nil and misses.
func (s *source) report(err error) {
	joined, ok := err.(interface{ Unwrap() []error })
	switch {
	case err == nil || errors.Is(err, symbolize.ErrNotFound):
	case ok && strings.Contains(err.Error(), "\n"):
		for _, err := range joined.Unwrap() {
			s.report(err)
		}
	default:
		s.set.report(fmt.Errorf("%s: %w", s.path, err))
	}
}

type script struct {
	source
	lines *wasmmap.ScriptMap
}

func (s *script) LocateScript(dst []symbolize.Frame, line, column int) ([]symbolize.Frame, error) {
	s.use()
	frames, err := s.lines.LocateScript(dst, line, column)
	if errors.Is(err, symbolize.ErrNotFound) {
		s.set.note(Note{Kind: NotMapped, Path: s.path, Name: fmt.Sprint(line, ":", column)})
	}
	return frames, err
}

var errUnknown = errors.New("no one file has that name")

// unknown answers for a name that no file has, or more than one.
type unknown struct{}

func (unknown) Locate(dst []symbolize.Frame, _ wasmmap.Location) ([]symbolize.Frame, error) {
	return dst, errUnknown
}

func (unknown) LocateScript(dst []symbolize.Frame, _, _ int) ([]symbolize.Frame, error) {
	return dst, errUnknown
}
