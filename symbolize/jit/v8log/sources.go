package v8log

import (
	"maps"

	"github.com/symkit/symkit/symbolize/jit"
)

// sources has the functions and scripts that later records may refer to.
type sources struct {
	origins   map[uint64]origin    // by the start of the code
	functions map[uint64]*function // by the address of the descriptor
	scripts   map[uint64]*script   // by ID

	// Roughly, in bytes: what the last collection kept, and what came since.
	kept, added int64
}

// An origin is what a piece of code was compiled from.
type origin struct {
	function *function
	bytecode bool
}

const (
	entryCost = 200
	// A script can outlive all its code and then compile more, so none is
	// forgotten until this much has piled up.
	collectAfter = 8 << 20
)

func newSources() sources {
	return sources{origins: map[uint64]origin{}, functions: map[uint64]*function{}, scripts: map[uint64]*script{}}
}

func (fn *function) cost() int64 { return entryCost + 2*int64(len(fn.logged)) }
func (s *script) cost() int64    { return entryCost + 2*int64(len(s.url)) + 4*int64(len(s.starts)) }

// function compares the names too, since V8 reuses a descriptor's address without notice.
func (s *sources) function(descriptor uint64, logged []byte) *function {
	fn := s.functions[descriptor]
	if fn == nil || fn.logged != string(logged) {
		fn = parseFunction(logged)
		s.functions[descriptor] = fn
		s.added += fn.cost()
	}
	return fn
}

func (s *sources) addScript(id uint64, text *script) {
	s.scripts[id] = text
	s.added += text.cost()
}

func (s *sources) setOrigin(start uint64, o origin) {
	if o.function == nil {
		delete(s.origins, start)
		return
	}
	s.origins[start] = o
	s.added += entryCost
}

// collect forgets what no live code came from, since V8 does not log the death
// of a function or a script. It waits for the tables to double.
func (s *sources) collect(live *jit.Map) {
	if s.added < s.kept+collectAfter {
		return
	}
	s.kept, s.added = 0, 0
	functions, scripts := map[*function]bool{}, map[*script]bool{}
	for start, o := range s.origins {
		if code, ok := live.Find(start); !ok || code.Start != start {
			delete(s.origins, start)
			continue
		}
		s.kept += entryCost + o.function.cost()
		functions[o.function] = true
		if text := o.function.script; text != nil && !scripts[text] {
			scripts[text] = true
			s.kept += text.cost()
		}
	}
	maps.DeleteFunc(s.functions, func(_ uint64, fn *function) bool { return !functions[fn] })
	maps.DeleteFunc(s.scripts, func(_ uint64, text *script) bool { return !scripts[text] })
}
