package dwarfidx

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/symkit/symkit/symbolize"
)

// openSplit returns the tree that the skeleton t stands for. Without its file
// that is t itself, which has lines, and from clang may have inlined calls.
func (t *tree) openSplit(s *scratch) (*tree, error) {
	x := t.index
	dir, err := t.text(s, t.compDir)
	if x.tolerate(err) != nil {
		return nil, err
	}
	name, err := t.text(s, t.splitName)
	if x.tolerate(err) != nil {
		return nil, err
	}
	var found *tree
	var failedRead error
	if x.findSplit != nil {
		err = x.findSplit(dir, name, func(sections Sections) error {
			// The caller's work would escape to the heap here, for warm misses too.
			full, err := t.matchSplit(&work{borrowed: s}, sections)
			if err == nil {
				found = full
			} else if !errors.Is(err, ErrMismatch) && !symbolize.IsPermanent(err) {
				failedRead = err
			}
			return err
		})
	}
	if found == nil {
		if failedRead != nil {
			return nil, failedRead
		}
		if err == nil {
			err = errors.New("no file was given")
		}
		x.problems.Add(fmt.Errorf("split DWARF %q: %w", name, err))
		return t, nil
	}
	return found, nil
}

// matchSplit finds the unit of the skeleton t among sections.
func (t *tree) matchSplit(w *work, sections Sections) (*tree, error) {
	o, err := t.splitObject(sections)
	if err != nil {
		return nil, err
	}
	var found *tree
	damage, err := o.walkUnits(w, 512, func(offset uint64) error {
		if found != nil {
			return nil
		}
		full := new(tree)
		err := o.readTree(w.scratch(), full, offset)
		if err == nil && !full.isType && full.splitID == t.splitID {
			found = full
		}
		return err
	})
	if found == nil {
		return nil, cmp.Or(err, damage, errOtherBuild(t.splitID))
	}
	found.split, found.baseAddress, found.addrBase, found.rangesBase = true, t.baseAddress, t.addrBase, t.rangesBase
	return found, nil
}

func errOtherBuild(id uint64) error {
	return fmt.Errorf("%w, with ID %#x", ErrMismatch, id)
}
