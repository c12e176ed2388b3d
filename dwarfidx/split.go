package dwarfidx

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/symkit/symkit/internal/meter"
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
	if err := x.spend(s, unitWork+uint64(len(dir)+len(name)), t.info, t.offset); err != nil {
		return nil, err
	}
	var found *tree
	var failedRead error
	if x.findSplit != nil {
		err = x.findSplit(s.ctx, dir, name, func(sections Sections) error {
			// The caller's work would escape to the heap here, for warm misses too.
			full, err := t.matchSplit(&work{ctx: s.ctx, borrowed: s}, sections)
			if err == nil {
				found = full
			} else if !errors.Is(err, ErrMismatch) && !symbolize.IsPermanent(err) {
				failedRead = err
			}
			return err
		})
	}
	if found == nil {
		if err := cmp.Or(failedRead, s.ctx.Err()); err != nil {
			return nil, err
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
	o, err := t.splitObject(w, sections)
	if err != nil {
		return nil, err
	}
	units, err := o.splitUnits(w)
	if err != nil {
		return nil, err
	}
	offset, ok := units.offsets[t.splitID]
	if !ok {
		return nil, cmp.Or(units.damage, errOtherBuild(t.splitID))
	}
	found := new(tree)
	if err := o.readTree(w.scratch(), found, offset); err != nil {
		return nil, err
	}
	found.split, found.baseAddress, found.addrBase, found.rangesBase = true, t.baseAddress, t.addrBase, t.rangesBase
	return found, nil
}

// splitUnits lists the compilation units of a split file, which many skeletons may name.
type splitUnits struct {
	offsets map[uint64]uint64 // by ID
	damage  error
}

func (o *object) splitUnits(w *work) (*splitUnits, error) {
	return o.byID.GetContext(w.ctx, func(units *splitUnits) error {
		units.offsets = make(map[uint64]uint64)
		var walk unitsWalk
		err := o.walkUnits(w, &walk, 512, func(offset uint64) error {
			var t tree
			err := o.readTree(w.scratch(), &t, offset)
			if _, taken := units.offsets[t.splitID]; err == nil && !t.isType && t.abbrevs != nil && !taken {
				units.offsets[t.splitID] = offset
			}
			return err
		})
		units.damage = walk.damage
		o.index.memory.Add(len(units.offsets) * meter.MapEntry)
		return err
	})
}

func errOtherBuild(id uint64) error {
	return fmt.Errorf("%w, with ID %#x", ErrMismatch, id)
}
