package objfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/symkit/symkit/dwarfidx"
	"github.com/symkit/symkit/internal/addrbits"
	"github.com/symkit/symkit/internal/format/machofile"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/rangetab"
	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
)

const forObject = "object file"

// find looks for an object where the linker read it, and where it may have moved
// along with the program. It fails only if the budget is gone, or another try may
// do better.
func (d *mapTables) find(ctx context.Context, want *machofile.MappedObject, found *objectDWARF) error {
	f := d.file
	places := f.namedPlaces(d.from, want.Path)
	if !path.IsAbs(want.Path) { // as after -oso_prefix
		places = append(places, f.buildFolderPlaces(want.Path)...)
	}
	var refusal error
	for i, at := range places {
		if slices.Contains(places[:i], at) {
			continue
		}
		err := d.try(ctx, at, want, found)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case endsSearch(err):
			return err
		}
		f.record(forObject, at.String(), err)
		if err == nil {
			f.foundLines.Store(true)
			return nil
		}
		refusal = cmp.Or(refusal, err)
	}
	if refusal == nil { // one record is enough for each of hundreds
		refusal = fs.ErrNotExist
		f.record(forObject, want.Path, refusal)
	}
	found.refusal = refusal
	f.lacksPart.Store(true)
	return nil
}

// endsSearch reports whether err leaves it open if a file is the right one.
func endsSearch(err error) bool {
	failure, ok := errors.AsType[*fs.PathError](err)
	return ok && failure.Op == "read" || regular.IsTransient(err) || errors.Is(err, symbolize.ErrBudget)
}

// A linkerInput is the outcome of looking in one place, which all the members of
// an archive name. It holds no descriptor.
type linkerInput struct {
	contents *io.SectionReader // for the architecture of the program
	info     fs.FileInfo
	stored   int64
	members  map[string][]machofile.Member // or, for an object, itself under ""
	err      error                         // why there are no more of them
}

func (d *mapTables) input(ctx context.Context, at regular.Path) (*linkerInput, error) {
	work := namingWork + int64(len(at.Name))/2
	cell, known := d.inputs.LoadOrStore(at, new(once.Cell[linkerInput]))
	if !known {
		d.memory.Add(512, len(at.Name))
		work += lookingWork
	}
	if err := d.file.account.Bulk().Spend(work); err != nil {
		return nil, section.Exceeded(forObject, 0, err)
	}
	return cell.(*once.Cell[linkerInput]).GetContext(ctx, func(in *linkerInput) error {
		if in.err = d.readInput(ctx, at, in); endsSearch(in.err) {
			return in.err
		}
		for name, members := range in.members {
			d.memory.Add(meter.MapEntry, len(name), meter.Slice(members))
		}
		return nil
	})
}

func (d *mapTables) readInput(ctx context.Context, at regular.Path, in *linkerInput) error {
	r, info, err := at.Open()
	if err != nil {
		return err
	}
	defer r.Close()
	file := &reopener{at: at, was: info, held: r}
	defer func() { file.held = nil }()
	whole, release := section.NewReader(file, d.file.account).Under(ctx)
	defer release()
	in.info = info
	if in.contents, err = d.linked().LinkedPart(io.NewSectionReader(whole, 0, info.Size())); err != nil {
		return err
	}
	in.stored = section.Stored(r, info.Size())
	if in.members, err = machofile.Members(in.contents); err != machofile.ErrNotArchive {
		return err
	}
	in.members = map[string][]machofile.Member{"": {{Size: in.contents.Size(), Changed: info.ModTime().Unix()}}}
	return nil
}

func (d *mapTables) linked() *machOFile { return d.from.native.(*machOFile) }

// try fills in found, if the file at a place is or holds the object that was linked.
func (d *mapTables) try(ctx context.Context, at regular.Path, want *machofile.MappedObject, found *objectDWARF) error {
	in, err := d.input(ctx, at)
	if err != nil {
		return err
	}
	members := in.members[want.Member]
	if members == nil {
		return cmp.Or(in.err, fmt.Errorf("%w: it does not hold that object", ErrMismatch))
	}
	// Where the map has no times, an object that was built again in its place still
	// shows by being newer than the program. The time of a copy says nothing.
	inPlace := at == regular.Path{Name: want.Path}
	if want.Changed == 0 && inPlace && !d.from.changed.IsZero() && in.info.ModTime().After(d.from.changed) {
		return fmt.Errorf("%w: it is newer than the program", ErrMismatch)
	}
	if err := d.file.account.Bulk().Spend(namingWork * int64(len(members))); err != nil {
		return section.Exceeded(forObject, 0, err)
	}
	if members, err = ofTime(members, want.Changed); err != nil {
		return cmp.Or(in.err, err)
	}
	var fitting []candidate
	var refusal error
	for _, member := range members {
		c, err := d.check(ctx, in, member, want.Functions, want.Changed != 0 && len(members) == 1)
		switch {
		case err == nil:
			fitting = append(fitting, c)
		case endsSearch(err):
			return err
		default:
			refusal = err
		}
	}
	switch len(fitting) {
	case 0:
		return cmp.Or(in.err, refusal)
	case 1:
		d.grant(in, fitting[0].member)
		d.index(fitting[0], found)
		return nil
	}
	return fmt.Errorf("%d members have its name, its time and its functions", len(fitting))
}

// ofTime returns the members that were changed at a time, or for 0, all.
func ofTime(members []machofile.Member, changed int64) ([]machofile.Member, error) {
	kept := slices.DeleteFunc(slices.Clone(members), func(m machofile.Member) bool { return changed != 0 && m.Changed != changed })
	if len(kept) == 0 {
		date := func(seconds int64) string { return time.Unix(seconds, 0).UTC().Format(time.DateTime) }
		return nil, fmt.Errorf("%w: it is of %s, and the one that was linked of %s", ErrMismatch, date(members[0].Changed), date(changed))
	}
	return kept, nil
}

// A candidate is an object that has the functions that the map lists for it.
type candidate struct {
	member   machofile.Member
	object   native
	sections dwarfidx.Sections
	moves    []machofile.Move
}

func (d *mapTables) check(ctx context.Context, in *linkerInput, member machofile.Member, functions []machofile.MappedFunction, knownByTime bool) (c candidate, err error) {
	f := d.file
	if err := f.account.Bulk().Spend(4 * lookingWork); err != nil {
		return c, section.Exceeded(forObject, 0, err)
	}
	part, err := d.linked().LinkedPart(io.NewSectionReader(in.contents, member.Offset, member.Size))
	if err != nil {
		return c, err
	}
	container, err := f.openMachO(section.NewReader(part, f.account), part.Size())
	if err != nil {
		return c, err
	}
	object := container.(*machOFile)
	if object.Type != machofile.Object || !object.hasSection(".debug_info") {
		return c, errors.New("it is no object with debug information")
	}
	bound, release := object.Under(ctx)
	defer release()
	c = candidate{member: member, object: object}
	c.moves, err = bound.Moves(functions, knownByTime)
	if _, misfit := errors.AsType[*machofile.MisfitError](err); misfit {
		return c, fmt.Errorf("%w: %w", ErrMismatch, err)
	} else if err != nil {
		return c, err
	}
	c.sections, err = (&image{Container: object}).sections()
	return c, err
}

// grant adds an object to the budget once, by however many names the map knows it.
func (d *mapTables) grant(in *linkerInput, member machofile.Member) {
	type key struct {
		stamp
		offset int64
	}
	if _, again := d.granted.LoadOrStore(key{stampOf(in.info), member.Offset}, true); !again {
		d.file.account.Grant(min(member.Size, in.stored))
	}
}

// index reads the DWARF as it stands, since its relocations are relative to sections.
func (d *mapTables) index(c candidate, o *objectDWARF) {
	var before, after rangetab.Builder
	sharers := map[uint64]int{}
	for i, move := range c.moves {
		before.Add(move.From, move.From+move.Size, uint32(i))
		after.Add(move.To, move.To+move.Size, uint32(i))
		sharers[move.To]++
	}
	maps.DeleteFunc(sharers, func(_ uint64, count int) bool { return count == 1 })
	folded := slices.Sorted(maps.Keys(sharers))
	o.moves, o.before, o.after = c.moves, before.Table(), after.Table()
	d.memory.Add(meter.Of[objectDWARF](), meter.Slice(o.moves), meter.Slice(folded), o.before.Memory(), o.after.Memory())

	namer := d.file.newNamer()
	opts := []dwarfidx.Option{
		dwarfidx.CodeRange(c.object.codeRange()),
		dwarfidx.FunctionNames(func(ctx context.Context, function dwarfidx.Function) (string, error) {
			entry, kept := o.linked(function.Entry)
			if !kept {
				return "", nil
			}
			_, isFolded := slices.BinarySearch(folded, entry)
			function.Entry, function.IsFolded = entry, function.IsFolded || isFolded
			return namer.functionName(ctx, function)
		}),
	}
	if addrbits.HasModeBit(c.object.Arch()) {
		opts = append(opts, dwarfidx.ModeBit())
	}
	if d.file.qualifies {
		opts = append(opts, dwarfidx.QualifiedNames())
	}
	o.index = dwarfidx.New(c.sections, c.object.byteOrder(), opts...)
}
