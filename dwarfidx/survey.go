package dwarfidx

import "errors"

// ErrMismatch is what the try function of [SplitFiles] returns, or matches, for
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
		if _, err := u.fullTree(&w); x.tolerate(err) != nil {
			return err
		}
	}
	return nil
}
