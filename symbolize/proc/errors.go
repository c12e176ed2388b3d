package proc

import (
	"errors"
	"fmt"

	"github.com/symkit/symkit/symbolize"
)

// ErrExited means that the process is gone, though another may have its PID.
var ErrExited = errors.New("the process has exited")

// These are misses: they match [symbolize.ErrNotFound].
var (
	// ErrAnonymous means that the address is mapped, but from no file, and
	// that no JIT lists it.
	ErrAnonymous error = miss("the address is in anonymous memory")
	// ErrNoFile means that the file that was mapped could not be found.
	ErrNoFile error = miss("the mapped file was not found")
	// ErrForgotten means that the time is before all that the [History] holds.
	ErrForgotten error = miss("what was mapped at that time is no longer remembered")
	// ErrUncertain means that a Space which gets no events cannot tell what was
	// mapped at the address at that time.
	ErrUncertain error = miss("what was mapped there at that time is not known")
)

var (
	errNotMapped = fmt.Errorf("%w: nothing is mapped there", symbolize.ErrUnmapped)
	errChanged   = fmt.Errorf("%w: it changed between two readings of the maps", ErrUncertain)
	errExeced    = fmt.Errorf("%w: the process called exec between two readings of the maps", ErrUncertain)
	errFuture    = fmt.Errorf("%w: the time is in the future, or not of CLOCK_MONOTONIC", ErrUncertain)
	errDeleted   = fmt.Errorf("%w: it was deleted, and its build ID is not known", ErrNoFile)
)

type miss string

func (m miss) Error() string      { return string(m) }
func (miss) Is(target error) bool { return target == symbolize.ErrNotFound }

// An AddrError says where an address is, and why it has no frames. It matches
// [symbolize.ErrNotFound] if it is a miss. Lookups may share one, so it must
// not be changed.
type AddrError struct {
	Addr     uint64   // in the process; 0 from an [Offline]
	Location Location // zero if the address is in no file
	Err      error
}

func (e *AddrError) Error() string {
	if e.Location == (Location{}) {
		return e.Err.Error()
	}
	return fmt.Sprintf("%v: %v", e.Location, e.Err)
}

func (e *AddrError) Unwrap() error { return e.Err }
