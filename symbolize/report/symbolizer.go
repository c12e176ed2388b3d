package report

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/store"
)

// A Symbolizer names the frames of crash reports. The zero value finds builds by
// their IDs in /usr/lib/debug. It is safe for concurrent use while its fields stay
// as they are.
type Symbolizer struct {
	// Store shares builds among calls. Without it, each call opens and closes its own.
	Store *store.Store
	// Indexed answers from the Store's cache, as [store.Store.IndexOf] does. Frames
	// of kind [FromSymbol], and modules without an ID, still need their files. The
	// error for the former, if there is no file, also matches [errors.ErrUnsupported].
	Indexed bool

	// Options say how builds are found and opened, as for [objfile.OpenBuild]. A
	// server gives [objfile.Finders], [objfile.DebugDirs] and [objfile.NoSearch].
	Options []objfile.Option

	// OpenPaths lets a report's own paths be opened, which is for reports that you
	// trust. A file must still have the ID that the report gives, if any. Unless
	// Root is "", the paths count from there and do not lead outside.
	OpenPaths bool
	Root      string

	// Known lists builds that the caller vouches for. One stands for the modules
	// with its ID, and for those that a report gives only its Name for. Its Path, if
	// any, is one of ours, and is opened whatever OpenPaths says.
	Known []Module

	// Demangle, if set, gives the name to show for a function. Calls may be concurrent.
	Demangle func(name string) string

	// Stream writes what has been read before it waits for more, as suits a live
	// log. Otherwise up to 16 MiB are read first, which makes for fewer batches.
	Stream bool
}

// A Summary tells how a call went.
type Summary struct {
	Frames  int       // found, also those that had their answer already
	Unnamed int       // those among them whose lookup failed
	Missing []Missing // in order of first appearance
	// NoLines lists the modules in which frames were named and none got a line, as
	// when a debug file is lacking. Their Err is nil.
	NoLines []Missing
}

// Missing tells of a module in which frames were left unnamed, or without lines.
type Missing struct {
	Module Module
	Frames int
	// Err is the gravest of their errors. It matches [symbolize.ErrNotFound] if
	// symbols are lacking, and [debugfind.ErrMismatch] if a file was of another build.
	Err error
	// TryAgain means that a read or a search failed: the symbols may well be there.
	TryAgain bool
}

// Resolve returns the answer for each of frames, in the same order. It fails as a
// whole only when ctx ends. [symbolize.Frame.Entry] is relative for a [Relative]
// frame, and else a link-time address.
func (s *Symbolizer) Resolve(ctx context.Context, frames []Frame) ([]symbolize.Result, Summary, error) {
	run := s.start(ctx)
	defer run.close()
	lookups := make([]*lookup, len(frames))
	for i, frame := range frames {
		lookups[i] = &lookup{Frame: frame}
	}
	if err := run.resolve(lookups); err != nil {
		return nil, Summary{}, err
	}
	results := make([]symbolize.Result, len(frames))
	for i, l := range lookups {
		run.count(l)
		results[i] = l.Result
	}
	return results, run.sumUp(), nil
}

// A session is one call of a Symbolizer.
type session struct {
	*Symbolizer
	ctx     context.Context
	store   *store.Store
	builds  map[moduleKey]*build
	missing map[*build]int // index in summary.Missing
	named   []*build       // in order of first appearance
	summary Summary
}

func (s *Symbolizer) start(ctx context.Context) *session {
	run := &session{Symbolizer: s, ctx: ctx, store: s.Store, builds: map[moduleKey]*build{}, missing: map[*build]int{}}
	if run.store == nil {
		run.store = store.New()
	}
	return run
}

func (s *session) close() {
	if s.Store == nil {
		s.store.Close()
	}
}

func (s *Symbolizer) demangled(name string) string {
	if s.Demangle == nil {
		return name
	}
	return s.Demangle(name)
}

// count enters a frame in the summary.
func (s *session) count(l *lookup) {
	if l.isProbe {
		return
	}
	s.summary.Frames++
	if l.Err == nil {
		s.countNamed(l)
		return
	}
	s.summary.Unnamed++
	i, ok := s.missing[l.build]
	if !ok {
		i = len(s.summary.Missing)
		s.missing[l.build] = i
		s.summary.Missing = append(s.summary.Missing, Missing{Err: l.Err})
	}
	m := &s.summary.Missing[i]
	m.Module = l.build.Module
	m.Frames++
	if gravityOf(l.Err) > gravityOf(m.Err) {
		m.Err = l.Err
	}
	m.TryAgain = gravityOf(m.Err) == passing
}

func (s *session) countNamed(l *lookup) {
	if l.isData {
		return
	}
	if l.build.named == 0 {
		s.named = append(s.named, l.build)
	}
	l.build.named++
	l.build.hasLines = l.build.hasLines || l.hasLines()
}

// sumUp leaves out a module with any line, since most have some code without.
func (s *session) sumUp() Summary {
	summary := s.summary
	for _, b := range s.named {
		if !b.hasLines {
			summary.NoLines = append(summary.NoLines, Missing{Module: b.Module, Frames: b.named})
		}
	}
	return summary
}

// A gravity orders the reasons for which a frame has no name.
type gravity int

const (
	lacking gravity = iota
	damaged
	passing
)

func gravityOf(err error) gravity {
	switch {
	case errors.Is(err, debugfind.ErrTryAgain):
		return passing
	case errors.Is(err, symbolize.ErrNotFound):
		return lacking
	case symbolize.IsPermanent(err) || isAny(err, symbolize.ErrBudget, objfile.ErrFormat, errTooMany):
		return damaged
	}
	return passing
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

// A lack is an error that matches [symbolize.ErrNotFound], in its own words.
type lack struct{ error }

func (l lack) Unwrap() []error { return []error{l.error, symbolize.ErrNotFound} }

func lackf(format string, args ...any) error { return lack{fmt.Errorf(format, args...)} }

// asLack makes a miss of an error that says that no fitting file is there.
func asLack(err error) error {
	if isAny(err, fs.ErrNotExist, debugfind.ErrMismatch, objfile.ErrNoLayout) {
		return lack{err}
	}
	return err
}
