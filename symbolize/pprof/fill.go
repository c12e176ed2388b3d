package pprof

import (
	"slices"

	"github.com/google/pprof/profile"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/demangle"
	"github.com/symkit/symkit/symbolize/pprof/internal/convert"
)

// answers holds the frames that were found for each location.
type answers map[*profile.Location][]symbolize.Frame

// isSymbolized looks for a name, because the Go runtime gives C code a line
// whose function has none.
func isSymbolized(l *profile.Location) bool {
	return slices.ContainsFunc(l.Line, func(line profile.Line) bool {
		return line.Function != nil && (line.Function.Name != "" || line.Function.SystemName != "") && !isBounds(line.Function)
	})
}

// fill writes the answers in the order of the profile, so that the same input
// gives the same IDs.
func (a answers) fill(p *profile.Profile) {
	a.groupAsGoDoes(p)
	functions := newFunctionTable(p)
	for _, l := range p.Location {
		frames := a[l]
		if len(frames) == 0 {
			continue
		}
		l.Line = make([]profile.Line, len(frames))
		for i, f := range frames {
			name := functions.shortName(&f)
			l.Line[i] = profile.Line{Function: functions.of(name, f), Line: int64(f.Line), Column: int64(f.Column)}
			if m := l.Mapping; m != nil {
				m.HasFunctions = m.HasFunctions || f.Function != "" && f.Source != symbolize.BoundsSource
				m.HasFilenames = m.HasFilenames || f.File != ""
				m.HasLineNumbers = m.HasLineNumbers || f.Line != 0
				// A symbol table has no lines, and knows nothing of inlining.
				m.HasInlineFrames = m.HasInlineFrames || f.Line != 0 || f.Inlined
			}
		}
	}
}

// groupAsGoDoes gives each Go location the frames that the runtime gives it.
//
// Where a function is inlined into itself, the runtime ends the location and
// puts the outer frames into a second one, at an address of its own. Other
// profilers write no second one, so only the samples tell which was done.
func (a answers) groupAsGoDoes(p *profile.Profile) {
	cuts := map[*profile.Location]int{}
	for l, frames := range a {
		frames = convert.WithoutWrappers(frames)
		a[l] = frames
		for i := 1; i < len(frames); i++ {
			if frames[i].Function == frames[i-1].Function && convert.IsGo(frames[i]) {
				cuts[l] = i
				break
			}
		}
	}
	if len(cuts) == 0 {
		return
	}
	continued := map[*profile.Location]bool{}
	for _, s := range p.Sample {
		for i := 1; i < len(s.Location); i++ {
			l, caller := s.Location[i-1], s.Location[i]
			if cut, ok := cuts[l]; ok && slices.Equal(a[l][cut:], a[caller]) {
				continued[l] = true
			}
		}
	}
	for l := range continued {
		a[l] = a[l][:cuts[l]]
	}
}

type functionKey struct {
	systemName, file string
	startLine        int64
}

// A functionTable adds to a profile the functions that it does not have yet.
type functionTable struct {
	profile *profile.Profile
	names   *demangle.Demangler
	known   map[functionKey]*profile.Function
	taken   map[uint64]bool // IDs need not be dense
	lastID  uint64
}

func newFunctionTable(p *profile.Profile) *functionTable {
	t := &functionTable{
		profile: p,
		names:   demangle.New(demangle.NoTemplates), // pprof's own default
		known:   map[functionKey]*profile.Function{},
		taken:   map[uint64]bool{},
	}
	for _, f := range p.Function {
		if t.taken[f.ID] = true; f.SystemName != "" {
			t.known[functionKey{f.SystemName, f.Filename, f.StartLine}] = f
		}
	}
	return t
}

func (t *functionTable) of(name string, frame symbolize.Frame) *profile.Function {
	key := functionKey{frame.Function, frame.File, int64(frame.StartLine)}
	if f := t.known[key]; f != nil {
		return f
	}
	for t.lastID++; t.taken[t.lastID]; t.lastID++ {
	}
	f := &profile.Function{ID: t.lastID, Name: name, SystemName: key.systemName, Filename: key.file, StartLine: key.startLine}
	t.known[key], t.profile.Function = f, append(t.profile.Function, f)
	return f
}
