// Package candidates tries the files that a finder offers, and tells why none was taken.
package candidates

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"syscall"

	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/symbolize/debugfind"
)

// A Search tries candidates for one request, and keeps a record of them.
type Search struct {
	debugfind.Request
	Attempts []Attempt
}

// An Attempt is the outcome of one candidate.
type Attempt struct {
	Path string // "" if a finder failed without naming one
	// Err is nil if the file was taken. It matches [fs.ErrNotExist] if there is
	// none, [debugfind.ErrMismatch] if it is of another build, and [debugfind.ErrTryAgain] if
	// another search may do better.
	Err error
}

// Run hands the candidates of finder to take, until that is content, and reports
// whether it was. If take returns an error, the file is refused and closed. If
// not, the file is take's to close, and content says whether to stop there.
//
// A path that an earlier run has tried is skipped.
func (s *Search) Run(ctx context.Context, finder debugfind.Finder, take func(*debugfind.File) (content bool, err error)) bool {
	for file, err := range finder.Find(ctx, s.Request) {
		attempt, content := describe(file, err), false
		isNew := attempt.Path == "" || !slices.ContainsFunc(s.Attempts, func(a Attempt) bool { return a.Path == attempt.Path })
		if isNew && attempt.Err == nil {
			content, attempt.Err = take(file)
		}
		if file != nil && (!isNew || attempt.Err != nil) {
			file.Close()
		}
		if regular.IsTransient(attempt.Err) && !errors.Is(attempt.Err, debugfind.ErrTryAgain) {
			attempt.Err = tryAgain{attempt.Err}
		}
		if isNew {
			s.Attempts = append(s.Attempts, attempt)
		}
		if content && attempt.Err == nil {
			return true
		}
		if ctx.Err() != nil {
			break
		}
	}
	return false
}

// describe interprets what a finder has yielded.
func describe(file *debugfind.File, err error) Attempt {
	if failure, ok := err.(*fs.PathError); ok {
		if errors.Is(failure.Err, syscall.ENOTDIR) { // a file stands where a folder of the path would
			return Attempt{Path: failure.Path, Err: fs.ErrNotExist}
		}
		return Attempt{Path: failure.Path, Err: failure.Err}
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Attempt{Err: err}
	case err != nil:
		return Attempt{Err: tryAgain{err}}
	case file == nil || file.Reader == nil:
		return Attempt{Err: fs.ErrNotExist}
	}
	return Attempt{Path: file.Path}
}

type tryAgain struct{ error }

func (t tryAgain) Unwrap() error      { return t.error }
func (tryAgain) Is(target error) bool { return target == debugfind.ErrTryAgain }

type notThere string

func (n notThere) Error() string { return string(n) }
func (notThere) Unwrap() error   { return fs.ErrNotExist }

// Err tells why no file was taken. It names the first candidate that was refused,
// or else matches [fs.ErrNotExist]. It adds what the first finder that failed said.
func (s *Search) Err() error {
	var refusal, failure error
	for _, a := range s.Attempts {
		switch {
		case a.Err == nil:
		case a.Path == "":
			if failure == nil || errors.Is(a.Err, debugfind.ErrTryAgain) && !errors.Is(failure, debugfind.ErrTryAgain) {
				failure = a.Err
			}
		case refusal == nil && !errors.Is(a.Err, fs.ErrNotExist):
			refusal = fmt.Errorf("refused %s: %w", a.Path, a.Err)
		}
	}
	if refusal == nil && len(s.Attempts) > 0 && s.Attempts[0].Path != "" && s.Identity.IsAnonymous() {
		refusal = &fs.PathError{Op: "open", Path: s.Attempts[0].Path, Err: fs.ErrNotExist}
	} else if refusal == nil {
		refusal = notThere(fmt.Sprintf("found no file with %v", s.Identity))
	}
	if failure != nil {
		return fmt.Errorf("%w; %w", refusal, failure)
	}
	return refusal
}
