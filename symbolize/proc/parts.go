package proc

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/symkit/symkit/internal/format/zipfile"
	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/symbolize/objfile"
)

// The parts of a region hold code from another file than the maps name: a member
// of the archive that is mapped, or a file whose text was moved to anonymous memory.
// They are worked out on first need, and rise.
type parts = atomic.Pointer[[]region]

var noParts = new([]region)

// locate is like find, but gives the part of the region, if addr is in one.
func (v *view) locate(addr uint64) *region {
	r := v.find(addr)
	if r == nil {
		return nil
	}
	all := v.partsOf(r)
	i, _ := slices.BinarySearchFunc(all, addr, func(part region, addr uint64) int { return cmp.Compare(part.End-1, addr) })
	if i < len(all) && all[i].Start <= addr {
		return &all[i]
	}
	return r
}

func (v *view) partsOf(r *region) []region {
	if r.parts == nil {
		return nil
	}
	if known := r.parts.Load(); known != nil {
		return *known
	}
	var found []region
	var id *identity
	if r.file != nil {
		id = r.file.identify()
		found = membersIn(r, id)
	} else if last := v.lastOfImageAround(r); last != nil {
		id = last.file.identify()
		found = movedText(r, last, id.layout)
	}
	switch {
	case len(found) > 0:
		r.parts.CompareAndSwap(nil, new(found))
		return *r.parts.Load()
	case id == nil || id.until.IsZero(): // or else the file may yet be found
		r.parts.Store(noParts)
	}
	return nil
}

// refined returns the regions in rising order, with the parts of executable ones
// in their places.
func (v *view) refined() (regions []region) {
	for _, r := range v.all() {
		at := r.Start
		if r.Executable {
			for _, part := range v.partsOf(&r) {
				if at < part.Start {
					regions = append(regions, *r.clip(at, part.Start))
				}
				regions, at = append(regions, part), part.End
			}
		}
		if at == r.Start {
			regions = append(regions, r)
		} else if at < r.End {
			regions = append(regions, *r.clip(at, r.End))
		}
	}
	return regions
}

// membersIn returns the members that r maps, if it is of an archive.
func membersIn(r *region, archive *identity) (found []region) {
	from, to := r.Offset, r.offsetOf(r.End)
	for _, m := range archive.members {
		start, end := max(from, uint64(m.Offset)), min(to, pageUp(uint64(m.Offset+m.Size)))
		if start >= end {
			continue
		}
		part := region{Mapping: r.Mapping}
		part.Start, part.End, part.Offset = r.Start+start-r.Offset, r.Start+end-r.Offset, start-uint64(m.Offset)
		part.Path, part.Deleted, part.ImageStart = zipfile.Join(r.Path, m.Name), false, 0
		part.file = &file{
			fileID: idOf(&part.Mapping), config: r.file.config, live: r.file.live, isFromEvent: r.file.isFromEvent,
			member: regular.Path{Root: archive.at.Root, Name: zipfile.Join(archive.at.Name, m.Name)},
		}
		found, from = append(found, part), end
	}
	return found
}

func pageUp(n uint64) uint64 { return (n + minPageSize - 1) &^ (minPageSize - 1) }

// lastOfImageAround returns the last region of the file that goes on above the
// anonymous code r. A loader that moves text leaves the data where it is.
func (v *view) lastOfImageAround(r *region) (last *region) {
	const maxRegions = 16 // of one image, from its text on
	i, found := slices.BinarySearch(v.starts, r.Start)
	if !found || !r.Executable {
		return nil
	}
	for i, end := i+1, min(i+1+maxRegions, len(v.regions)); i < end; i++ {
		switch above := &v.regions[i]; {
		case above.file == nil:
		case above.Offset == 0, last != nil && above.file != last.file: // another image starts
			return last
		default:
			last = above
		}
	}
	return last
}

// movedText returns the parts of r that lie where a file's segments belong, given
// the region that has its last segment. Nothing else can be there while it is loaded.
func movedText(r, last *region, layout *objfile.Layout) (found []region) {
	if layout == nil {
		return nil
	}
	var final objfile.Segment
	for _, s := range layout.Segments {
		if s.FileSize > 0 && s.Addr >= final.Addr {
			final = s
		}
	}
	if last.Offset >= final.Offset+final.FileSize || last.offsetOf(last.End) <= final.Offset {
		return nil
	}
	bias := last.Start - last.Offset - (final.Addr - final.Offset)
	from := r.Start
	for _, s := range layout.Segments {
		start, end := max(from, (bias+s.Addr)&^(minPageSize-1)), min(r.End, pageUp(bias+s.Addr+s.FileSize))
		if s.FileSize == 0 || start >= end {
			continue
		}
		part := region{Mapping: last.Mapping, file: last.file}
		part.Start, part.End, part.Offset, part.Executable = start, end, start-bias-s.Addr+s.Offset, true
		found, from = append(found, part), end
	}
	return found
}
