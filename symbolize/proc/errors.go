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
)

var (
	errNotMapped = fmt.Errorf("%w: nothing is mapped there", symbolize.ErrUnmapped)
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
