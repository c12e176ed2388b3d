package section

import "context"

// A Window is reusable scratch that remembers which bytes it holds, so reads
// near each other cost one system call. The zero value is ready to use.
type Window struct {
	// Context, if set, ends reads.
	Context context.Context

	of     uint64 // the ID of a section, which a pooled window must not keep alive
	offset uint64
	data   []byte
}

// maxAhead is as far as a window reads ahead on its own accord.
const maxAhead = 64 << 10

// maxUnproven is the most memory that is taken for bytes on the word of a
// section's size. For more, the last of them has to exist.
const maxUnproven = 4 << 20

// Held returns the bytes that the window has from offset on, if any.
func (w *Window) Held(s *Section, offset uint64) []byte {
	if w.of != s.id || offset-w.offset >= uint64(len(w.data)) {
		return nil
	}
	return w.data[offset-w.offset:]
}

// Read returns at least need bytes of s from offset on, valid until the next
// call. If it has to fetch them, it takes up to ahead bytes.
func (w *Window) Read(s *Section, offset, need, ahead uint64) ([]byte, error) {
	if held := w.Held(s, offset); held != nil && uint64(len(held)) >= need {
		return held, nil
	}
	if err := s.check(offset, need); err != nil {
		return nil, err
	}
	if need > MaxRead {
		return nil, s.Damage(offset, "%d bytes in one piece exceed the limit of %d", need, MaxRead)
	}
	if held := uint64(len(w.data)); w.of == s.id && offset-w.offset <= held { // reading on
		ahead = max(ahead, min(2*held, maxAhead))
	}
	size := int(max(need, min(ahead, s.Size-offset, MaxRead)))
	if size == 0 {
		return nil, nil
	}
	ctx := w.Context
	if ctx == nil {
		ctx = context.Background()
	}
	if need > maxAhead {
		if err := s.Account.Fits(int64(need)); err != nil {
			return nil, Exceeded(s.Name, offset, err)
		}
	}
	if size > cap(w.data) {
		if need > maxUnproven {
			if _, err := s.fill(ctx, make([]byte, 1), offset+need-1, 1); err != nil {
				return nil, err
			}
		}
		w.data = make([]byte, max(size, min(2*cap(w.data), size+maxUnproven)))
	}
	n, err := s.fill(ctx, w.data[:size], offset, int(need))
	w.of, w.offset, w.data = s.id, offset, w.data[:n]
	if err != nil {
		return nil, err
	}
	return w.data, nil
}

// Parse reads a record of unknown length that starts at offset and ends by
// end. It offers ever more bytes to parse, starting with about guess, until
// that reports having had enough.
func (w *Window) Parse(s *Section, offset, end, guess uint64, parse func([]byte) (enough bool)) error {
	if offset >= end {
		return s.Damage(offset, "a reference points past the end at %#x", end)
	}
	for need := uint64(1); ; {
		data, err := w.Read(s, offset, need, max(guess, min(4*need, 2*need+maxUnproven)))
		if err != nil {
			return err
		}
		data = data[:min(uint64(len(data)), end-offset)]
		if parse(data) {
			return nil
		}
		if need = uint64(len(data)) + 1; need > end-offset {
			return s.Damage(offset, "a record runs past the end at %#x", end)
		}
	}
}
