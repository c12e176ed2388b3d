package pclntab

// CodeSize returns how much of the function at a place a lookup would decode.
// It makes no rows, which take as many bytes as the code.
func (t *Table) CodeSize(place uint32) (uint32, error) {
	x, d := new(index), newDecoder(t.header)
	defer d.release()
	if err := t.buildIndex(x); err != nil {
		return 0, err
	}
	err := d.readFunction(x, place)
	return d.size, err
}
