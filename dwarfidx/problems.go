package dwarfidx

import (
	"errors"

	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
)

// Problems returns the first hundred faults that lookups have met so far, also
// those that they could work around: damage, and supplementary or split files
// that were not to be had.
func (x *Index) Problems() []error {
	return x.problems.All()
}

// errAbsent stands for a supplementary file that could not be opened. The
// cause is among the problems already.
var errAbsent = errors.New("the supplementary file is absent")

// tolerate notes damage, so that decoding can go on with what was readable.
// It returns other errors, since a table built around a failed read would be
// wrong for good.
func (x *Index) tolerate(err error) error {
	switch {
	case err == nil || err == errAbsent:
		return nil
	case symbolize.IsPermanent(err):
		x.problems.Add(err)
		return nil
	}
	return err
}

// permanent returns err if it is worth remembering, and else nil.
func permanent(err error) error {
	if symbolize.IsPermanent(err) {
		return err
	}
	return nil
}

// unknownVersion tells a version that may yet be published from garbage.
func unknownVersion(in *section.Section, offset, version uint64) error {
	if isFuture(version) {
		return in.Unsupported(offset, "DWARF version %d", version)
	}
	return in.Damage(offset, "unknown DWARF version %d", version)
}

func isFuture(version uint64) bool { return version > 5 && version < 16 }

// ErrMismatch is what the try function of [SplitFilesContext] returns, or matches, for
// a file that is whole but lacks the unit.
var ErrMismatch = errors.New("the file has no such split unit")

// Survey reads the start of every unit and looks for its split file, which
// adds what is damaged or missing there to [Index.Problems]. Lookups do not
// need it. It fails only if a read does.
func (x *Index) Survey() error {
	w := work{ctx: x.ctx}
	defer w.release()
	c, err := x.declaredCoverage(&w)
	if err != nil {
		return x.tolerate(err)
	}
	for _, u := range c.units {
		if _, err := u.openFull(&w); x.tolerate(err) != nil {
			return err
		}
	}
	return nil
}
