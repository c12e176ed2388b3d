package proc

import (
	"slices"

	"github.com/symkit/symkit/internal/rangetab"
)

// A view is the address space at one time. It never changes.
type view struct {
	starts  []uint64 // of regions, for the search
	regions []region // disjoint and rising
	files   map[fileID]*file
	failure error // why the view could not be brought up to date
	program int   // counts the calls of exec

	// A view that events have made has these in place of starts, regions and files.
	tree        *node
	executable  *file // the program itself, if it is known
	isAfterExec bool  // and so the next file to be mapped is the program
}

type region struct {
	Mapping
	file  *file  // nil for anonymous memory
	parts *parts // nil if it can have none
}

func (r *region) offsetOf(addr uint64) uint64 { return addr - r.Start + r.Offset }

func (r *region) positionOf(addr uint64) position {
	at := position{offset: r.offsetOf(addr)}
	if r.ImageStart != 0 {
		at.relative = addr - r.ImageStart
	}
	return at
}

// newView lets a later mapping cover an earlier one, as mmap does.
func newView(mappings []Mapping, fileOf func(fileID) *file) *view {
	var ranges rangetab.Builder
	for i, m := range mappings {
		ranges.Add(m.Start, m.End, uint32(i))
	}
	v := &view{files: map[fileID]*file{}}
	segments := ranges.Flatten(rangetab.Greatest)
	for i, s := range segments {
		if s.Value == rangetab.None {
			continue
		}
		r := region{Mapping: mappings[s.Value]}
		r.Offset, r.Start, r.End = r.offsetOf(s.Start), s.Start, segments[i+1].Start
		if r.hasFile() {
			id := idOf(&r.Mapping)
			if v.files[id] == nil {
				v.files[id] = fileOf(id)
			}
			r.file = v.files[id]
		}
		v.starts, v.regions = append(v.starts, r.Start), append(v.regions, r)
	}
	all := make([]parts, len(v.regions))
	for i := range all {
		v.regions[i].parts = &all[i]
	}
	return v
}

// all returns the regions in rising order, which the caller must not change.
func (v *view) all() []region {
	if v.tree == nil {
		return v.regions
	}
	return v.tree.appendTo(nil)
}

func (v *view) find(addr uint64) *region {
	if v.tree != nil {
		return v.tree.find(addr)
	}
	i, exact := slices.BinarySearch(v.starts, addr)
	if !exact {
		i--
	}
	if i < 0 || addr >= v.regions[i].End {
		return nil
	}
	return &v.regions[i]
}

func (v *view) withFailure(err error) *view {
	next := *v
	next.failure = err
	return &next
}

// imageStart returns where a file's image starts, given the first of the regions
// in a row that map it, or 0 if that is not the first segment.
func (r *region) imageStart() uint64 {
	id := r.file.found.Load()
	if id == nil || id.layout == nil || r.Offset != 0 {
		return 0
	}
	offset, err := id.layout.OffsetOfAddr(id.layout.Base)
	if err != nil {
		return 0
	}
	return r.Start + offset
}
