package dwarfidx

import (
	"cmp"
	"slices"

	"github.com/symkit/symkit/internal/rangetab"
)

// A linker that discards a section keeps its DWARF, and writes a tombstone, 0, or
// (gold, and lld before version 11) the offset within that section for each address.
// What starts outside the code is dropped as it is read. This file deals with the
// rest, which looks like live code:
//
//	live          | vectors | reset | blink            | main     |
//	discarded     | unused              |                              at 0
//	by gold       | first       | second       | third |               a chain from 0
//
// So a range is in doubt if it starts at 0, follows one that was discarded, or
// overlaps another near 0. Only those are checked, and most files have none.

const (
	usualAlignment = 16
	maxPadding     = 256      // between two functions of a section
	nearZero       = 64 << 10 // few sections of an object file are larger
)

// noteDiscarded takes the end of a range that starts below the code.
func (x *Index) noteDiscarded(s *scratch, end uint64) {
	if x.judge != nil && end >= x.code.First-min(x.code.First, maxPadding) {
		s.discardedEnds = append(s.discardedEnds, end&^x.modeBit)
	}
}

// mayHaveDiscarded reports whether a list of ranges may hold any that is in doubt.
func (x *Index) mayHaveDiscarded(ends []uint64) bool {
	return x.judge != nil && (x.code.First < nearZero || len(ends) > 0)
}

// A judgeFunc gives the verdict on a range that is in doubt.
type judgeFunc func(r rangetab.Piece) (Verdict, error)

// dropDiscarded removes discarded code from ranges. Those that were dropped on
// reading have left their ends.
func (x *Index) dropDiscarded(ranges *rangetab.Builder, ends []uint64, judge judgeFunc) error {
	if !x.mayHaveDiscarded(ends) {
		return nil
	}
	plain := func(r rangetab.Piece) rangetab.Piece {
		return rangetab.Piece{Start: r.Start &^ x.modeBit, End: r.End &^ x.modeBit, Value: r.Value}
	}
	v := sieve{judge: judge, follows: make(map[uint64]bool), discarded: make(map[rangetab.Piece]bool), limit: nearZero}
	for r := range ranges.All() {
		v.ranges = append(v.ranges, plain(r))
	}
	for _, end := range ends {
		v.noteEnd(end)
	}
	if err := v.run(); err != nil {
		return err
	}
	ranges.DeleteFunc(func(r rangetab.Piece) bool { return v.discarded[plain(r)] })
	return nil
}

// A sieve takes ranges in rising order, so that it can follow a chain from 0.
type sieve struct {
	judge     judgeFunc
	ranges    []rangetab.Piece
	follows   map[uint64]bool // where a discarded function could have a successor
	limit     uint64          // above which nothing is in doubt
	discarded map[rangetab.Piece]bool
}

func (v *sieve) noteEnd(end uint64) {
	for align := uint64(1); align <= maxPadding; align *= 2 {
		v.follows[(end+align-1)&^(align-1)] = true
	}
	v.limit = max(v.limit, end+maxPadding)
}

func (v *sieve) run() error {
	if !slices.ContainsFunc(v.ranges, func(r rangetab.Piece) bool { return r.Start <= v.limit }) {
		return nil
	}
	slices.SortFunc(v.ranges, func(a, b rangetab.Piece) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(b.End, a.End))
	})
	var kept rangetab.Piece // the one that reaches furthest so far
	later := 0              // the first range with a greater start
	hasRivals := slices.ContainsFunc(v.ranges, func(r rangetab.Piece) bool { return r.Start == 0 && r.End != v.ranges[0].End })
	for _, r := range v.ranges {
		if r.Start > v.limit {
			break
		}
		for later < len(v.ranges) && v.ranges[later].Start <= r.Start {
			later++
		}
		isTwin := r.Start == kept.Start && r.End == kept.End // as folded functions are
		conflicts := r.Start < kept.End && !isTwin || later < len(v.ranges) && v.ranges[later].Start < r.End
		chained := r.Start == 0 || v.follows[r.Start]
		if r.Start == 0 && hasRivals {
			// At most one of them is live, and that is likely to end where live code goes on.
			conflicts = conflicts || !v.continuesAt(later, r.End)
		}
		verdict := Kept
		if chained || conflicts {
			var err error
			if verdict, err = v.judge(r); err != nil {
				return err
			}
		}
		if verdict == Discarded || verdict == Unknown && chained && conflicts {
			v.discarded[r] = true
			v.noteEnd(r.End)
			continue
		}
		if verdict == Unknown && chained { // it may yet be a link in the chain
			v.noteEnd(r.End)
		}
		if r.End > kept.End {
			kept = r
		}
	}
	return nil
}

// continuesAt reports whether range i starts at end, and does not overlap the next.
func (v *sieve) continuesAt(i int, end uint64) bool {
	if i == len(v.ranges) || v.ranges[i].Start-end >= usualAlignment {
		return false
	}
	return i+1 == len(v.ranges) || v.ranges[i+1].Start >= v.ranges[i].End
}

// verdictOn asks the caller about a range, which is the code of f unless that is nil.
func (x *Index) verdictOn(s *scratch, r rangetab.Piece, f *Function) (Verdict, error) {
	s.owed += functionWork
	verdict, err := x.judge(s.ctx, r.Start, r.End, f)
	if err != nil {
		return Unknown, x.tolerate(err)
	}
	return verdict, nil
}

// dropDiscarded follows the scan, and works on the scratch table.
func (f *functionTable) dropDiscarded(w *work) error {
	t, s := f.unit, w.scratch()
	return t.index.dropDiscarded(&s.table, s.discardedEnds, func(r rangetab.Piece) (Verdict, error) {
		function, _, err := t.describe(w, &s.functions[r.Value])
		if err != nil {
			return Unknown, err
		}
		verdict, err := t.index.verdictOn(s, r, &function)
		if r.Start == 0 {
			if f.atZero == nil {
				f.atZero = make(map[uint64]bool)
			}
			f.atZero[r.End] = f.atZero[r.End] || verdict != Discarded
			f.startsAtZero = f.startsAtZero || verdict != Discarded
		}
		return verdict, err
	})
}

// judgeSpan gives the verdict on a range of the unit or a sequence of its lines. At 0
// its bounds may fit by chance, and the unit's functions know better: they have names.
func (u *unit) judgeSpan(s *scratch, r rangetab.Piece) (Verdict, error) {
	x := u.object.index
	verdict, err := x.verdictOn(s, r, nil)
	if err != nil || verdict == Discarded || r.Start != 0 {
		return verdict, err
	}
	w := work{ctx: s.ctx} // since s is in use
	defer w.release()
	f, err := u.functionTable(&w, true)
	if err != nil {
		return verdict, x.tolerate(err)
	}
	if isKept, found := f.atZero[r.End]; found && !isKept || len(f.atZero) > 0 && !f.startsAtZero {
		return Discarded, nil
	}
	return verdict, nil
}

// dropDiscarded works on the scratch sequences.
func (x *lineIndexer) dropDiscarded() error {
	index := x.unit.index
	if !index.mayHaveDiscarded(x.discardedEnds) {
		return nil
	}
	var ranges rangetab.Builder
	for i, q := range x.sequences {
		ranges.Add(q.start, q.end, uint32(i))
	}
	u := x.unit.unitAt(x.unit.offset)
	err := index.dropDiscarded(&ranges, x.discardedEnds, func(r rangetab.Piece) (Verdict, error) { return u.judgeSpan(x.scratch, r) })
	kept := x.sequences[:0]
	for r := range ranges.All() {
		kept = append(kept, x.sequences[r.Value])
	}
	x.sequences = kept
	return err
}

// dropDiscarded compares the claims of all units.
func (b *coverageBuilder) dropDiscarded(x *Index, s *scratch) error {
	return x.dropDiscarded(&b.claims, b.discardedEnds, func(r rangetab.Piece) (Verdict, error) { return b.units[r.Value].judgeSpan(s, r) })
}
