// Package section reads parts of a file through an [io.ReaderAt].
//
// Nothing is mapped into memory. A file that shrinks thus gives errors where
// a mapping would kill the process, and bytes that were decoded into reused
// scratch do not stay resident.
package section

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/symbolize"
)

// MaxRead is the most bytes that are held in one piece.
const MaxRead = 1 << 30

// A Section is a named run of bytes. Its size is a claim: the bytes may end
// sooner, which counts as damage.
type Section struct {
	Name string
	Size uint64
	r    io.ReaderAt
	id   uint64
	// Account is that of the file, and nil if it has none.
	Account *budget.Account
}

var lastID atomic.Uint64

// New names the bytes of r. A nil r gives an empty section.
func New(name string, r *io.SectionReader) *Section {
	if r == nil {
		return &Section{Name: name}
	}
	return &Section{Name: name, Size: uint64(max(r.Size(), 0)), r: r, id: lastID.Add(1), Account: AccountOf(r)}
}

// Slice returns a part of s as a section of its own.
func (s *Section) Slice(offset, size uint64) (*Section, error) {
	if err := s.check(offset, size); err != nil {
		return nil, err
	}
	part := New(s.Name, io.NewSectionReader(s.r, int64(offset), int64(size)))
	part.Account = s.Account
	return part, nil
}

// Damage returns the error for a fault at offset.
func (s *Section) Damage(offset uint64, format string, args ...any) error {
	return &symbolize.DamageError{Section: s.Name, Offset: offset, Cause: fmt.Sprintf(format, args...)}
}

// Unsupported returns the error for a feature at offset that we do not read.
func (s *Section) Unsupported(offset uint64, format string, args ...any) error {
	return &symbolize.UnsupportedError{Section: s.Name, Offset: offset, Feature: fmt.Sprintf(format, args...)}
}

// Exceeded says at which place an account refused with err. It passes nil on.
func Exceeded(name string, offset uint64, err error) error {
	if err == nil {
		return nil
	}
	return &budgetError{symbolize.DamageError{Section: name, Offset: offset, Cause: err.Error()}}
}

// A budgetError counts as damage, as all limits do, but does not say so: the
// caller may have set the budget low.
type budgetError struct{ at symbolize.DamageError }

func (e *budgetError) Error() string {
	return fmt.Sprintf("%s at offset %#x: %s", e.at.Section, e.at.Offset, e.at.Cause)
}
func (e *budgetError) Is(target error) bool { return target == symbolize.ErrBudget }
func (e *budgetError) Unwrap() error        { return &e.at }

// Bytes reads size bytes at offset into new memory.
func (s *Section) Bytes(offset, size uint64) ([]byte, error) {
	var w Window
	return w.Read(s, offset, size, size)
}

// All reads the whole section into new memory.
func (s *Section) All() ([]byte, error) { return s.Bytes(0, s.Size) }

func (s *Section) check(offset, size uint64) error {
	if offset > s.Size || size > s.Size-offset {
		return s.Damage(offset, "%d bytes here run past its end at %#x", size, s.Size)
	}
	return nil
}

// fill reads at least need bytes into buf. Trouble beyond them is left for
// whoever needs those bytes.
func (s *Section) fill(ctx context.Context, buf []byte, offset uint64, need int) (int, error) {
	n, err := ReadAt(ctx, s.r, buf, int64(offset))
	switch {
	case n >= need:
		return n, nil
	case err == io.EOF:
		return 0, s.Damage(offset+uint64(n), "the file is cut short")
	case symbolize.IsPermanent(err) || err == ctx.Err():
		return 0, err
	}
	return 0, fmt.Errorf("reading %s: %w", s.Name, err)
}
