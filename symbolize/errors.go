package symbolize

import (
	"errors"
	"fmt"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/once"
)

// ErrNotFound means that a resolver knows nothing about an address. Test for
// it with [errors.Is], since a resolver may return a [Miss] in its place.
var ErrNotFound = errors.New("address not found")

// A Miss is an [ErrNotFound] that says why. Compare with [errors.Is], or
// extract it with [errors.As]. Returning one allocates nothing.
type Miss uint8

// The reasons for a miss.
const (
	ErrUnmapped       Miss = iota + 1 // the address is outside the module
	ErrBetweenSymbols                 // there are symbols, and none covers the address
	ErrStripped                       // the module's symbols were removed
	ErrNoDebugFile                    // the module names a debug file, and no matching one was found
	ErrNeedsPDB                       // the module's symbols are in a PDB file, which was not found
)

func (m Miss) Error() string {
	switch m {
	case ErrUnmapped:
		return "address not found: outside the module"
	case ErrBetweenSymbols:
		return "address not found: no symbol covers it"
	case ErrStripped:
		return "address not found: the module is stripped"
	case ErrNoDebugFile:
		return "address not found: the module's debug file is missing"
	case ErrNeedsPDB:
		return "address not found: the module's symbols are in a PDB file, which was not found"
	}
	return ErrNotFound.Error()
}

// Is makes every Miss match [ErrNotFound].
func (m Miss) Is(target error) bool { return target == ErrNotFound }

// A DamageError reports input that breaks its format or exceeds a documented
// limit. Resolvers remember damage, whereas they try a failed read again.
type DamageError struct {
	Section string // such as ".debug_info" or "ELF header"
	Offset  uint64 // from the start of Section, after decompression
	Cause   string
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("damaged %s at offset %#x: %s", e.Section, e.Offset, e.Cause)
}

// Is serves [IsPermanent].
func (e *DamageError) Is(target error) bool { return target == once.ErrPermanent }

// ErrBudget means that a file would take more memory or work than its budget
// allows. As with any other limit, the error also holds a [*DamageError], unless
// only the results of a batch were too large.
var ErrBudget = budget.ErrExceeded

// An UnsupportedError reports input that may well be sound, but uses something
// that this library does not read. It is remembered and fallen through as damage
// is, and matches [errors.ErrUnsupported].
type UnsupportedError struct {
	Section string
	Offset  uint64
	Feature string // such as "DWARF version 6"
}

func (e *UnsupportedError) Error() string {
	return fmt.Sprintf("%s at offset %#x: %s is not supported", e.Section, e.Offset, e.Feature)
}

// Is makes the error match [errors.ErrUnsupported].
func (e *UnsupportedError) Is(target error) bool {
	return target == errors.ErrUnsupported || target == once.ErrPermanent
}

// IsPermanent reports whether err blames the input, so that trying again is
// futile: it holds a [*DamageError] or an [*UnsupportedError]. Of joined errors,
// each must. A miss is not permanent, since symbols may arrive, nor is a failed read.
func IsPermanent(err error) bool { return once.IsPermanent(err) }
