package objfile

import (
	"errors"
	"io/fs"
	"math"
	"slices"

	"github.com/symkit/symkit/dwarfidx"
	"github.com/symkit/symkit/elfnote"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/pclntab"
	"github.com/symkit/symkit/symbolize/symtab"
)

// BuildID returns the file's GNU build ID, or nil.
func (f *File) BuildID() []byte { return f.main.buildID() }

// Info tells where a file's answers come from, and why some are missing.
type Info struct {
	BuildID   []byte
	GoBuildID string
	Sources   []Source // those that exist, in the default order for full frames
	Searches  []Search // in the order tried, up to the first thousand
	Problems  []error  // damage, and what could not be read or found
}

// A Source is a table that a file's answers can come from.
type Source struct {
	Name string // as in [symbolize.Frame.Source]
	Path string // of the file that holds it; "" for one opened without a path
}

// Info makes every search that a lookup could, opens each source and reads
// the start of each unit, so it is for diagnosis and not for a hot path. Damage
// deeper within a unit is among the problems once a lookup has met it.
func (f *File) Info() Info {
	if f.owned.closed.Load() {
		return Info{Problems: []error{fs.ErrClosed}}
	}
	var info Info
	note := func(err error) {
		if err != nil && !errors.Is(err, symbolize.ErrNotFound) && !errors.Is(err, elfnote.ErrNoBuildID) {
			info.Problems = append(info.Problems, err)
		}
	}
	var err error
	info.BuildID, err = elfnote.BuildID(f.main.File, f.main.Size)
	info.GoBuildID, _ = elfnote.GoBuildID(f.main.File, f.main.Size) // the same notes, so the same error
	note(err)

	table, err := f.golang.get()
	if note(err); err == nil {
		info.Sources = append(info.Sources, Source{Name: pclntab.Source, Path: f.main.at.String()})
		info.Problems = append(info.Problems, table.Problems()...)
	}
	index, err := f.dwarf.get()
	if note(err); err == nil {
		info.Sources = append(info.Sources, Source{Name: dwarfidx.Source, Path: f.dwarfImage().at.String()})
		f.supplementFile()
		note(index.Survey())
		info.Problems = append(info.Problems, index.Problems()...)
	}
	static := Source{Name: miniDebugSource, Path: f.main.at.String()}
	if m := f.staticImage(); m != nil {
		static = Source{Name: symtab.StaticSource, Path: m.at.String()}
	}
	add := func(s Source, from *source[*symtab.Table]) {
		table, err := from.get()
		if err == nil {
			_, err = table.ByAddr(math.MaxUint64) // which reads the table
		}
		if note(err); table != nil && errors.Is(err, symbolize.ErrNotFound) {
			info.Sources = append(info.Sources, s)
		}
	}
	add(static, &f.static)
	add(Source{Name: symtab.DynamicSource, Path: f.main.at.String()}, &f.dynamic)
	add(Source{Name: pltSource, Path: f.main.at.String()}, &f.stubs)

	f.mu.Lock()
	defer f.mu.Unlock()
	info.Searches = slices.Clone(f.searches)
	return info
}
