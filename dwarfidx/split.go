package dwarfidx

import (
	"errors"
	"fmt"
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
	if x.findSplit != nil {
		err = x.findSplit(dir, name, func(sections Sections) error {
			full, err := t.matchSplit(s, sections)
			if err == nil {
				found = full
			}
			return err
		})
	}
	if found == nil {
		if err == nil {
			err = errors.New("no file was given")
		}
		x.problems.add(fmt.Errorf("split DWARF %q: %w", name, err))
		return t, nil
	}
	return found, nil
}

// matchSplit finds the unit of the skeleton t among sections.
func (t *tree) matchSplit(s *scratch, sections Sections) (*tree, error) {
	o, err := t.splitObject(sections)
	if err != nil {
		return nil, err
	}
	offsets, err := o.unitOffsets(s)
	if err != nil {
		return nil, err
	}
	for _, offset := range offsets {
		full := new(tree)
		if err := o.readTree(s, full, offset); err != nil {
			return nil, err
		}
		if full.isType || full.splitID != t.splitID {
			continue
		}
		full.split, full.baseAddress, full.addrBase, full.rangesBase = true, t.baseAddress, t.addrBase, t.rangesBase
		if full.version >= 5 { // the tables start right after their headers
			lengthSize := 2*uint64(full.offsetSize) - 4
			full.strOffsetsBase, full.rangeListsBase = lengthSize+4, lengthSize+8
		}
		return full, nil
	}
	return nil, errOtherBuild(t.splitID)
}

func errOtherBuild(id uint64) error {
	return fmt.Errorf("it has no unit with ID %#x, so it is from another build", id)
}
