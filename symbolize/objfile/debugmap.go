package objfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"sync"

	"github.com/symkit/symkit/dwarfidx"
	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/format/machofile"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/problems"
	"github.com/symkit/symkit/internal/rangetab"
	"github.com/symkit/symkit/symbolize"
)

const debugMapSource = "debugmap"

var debugMapProvider = Provider{Name: debugMapSource, HasLines: true, Open: openDebugMap}

// A debugMap answers from the DWARF that Apple's linker leaves in the object files.
// It opens each when a lookup first falls into its code.
type debugMap struct {
	ctx context.Context
	*mapTables
}

// mapTables is what the copies of a debugMap share.
type mapTables struct {
	holder
	file    *File
	from    *image // the Mach-O file that has the map
	objects []mappedObject
	owners  rangetab.Table // places in objects
	memory  meter.Meter

	inputs  sync.Map // of *once.Cell[linkerInput], by path
	granted sync.Map // the objects that have added to the budget
}

type mappedObject struct {
	machofile.MappedObject
	found once.Cell[objectDWARF]
}

func openDebugMap(ctx context.Context, t *Target) (symbolize.Resolver, error) {
	f := t.file
	if f.noSearch || f.main.hasDWARF {
		return nil, symbolize.ErrStripped
	}
	debug, err := f.searchDebugFile(ctx)
	if err != nil {
		return nil, err
	}
	from := f.staticImage(ctx)
	if from == nil || debug != nil && debug.hasLines() {
		return nil, symbolize.ErrStripped
	}
	linked, ok := from.native.(*machOFile)
	if !ok {
		return nil, symbolize.ErrStripped
	}
	bound, release := linked.Under(ctx)
	defer release()
	objects, err := bound.DebugMap()
	if err != nil {
		return nil, err
	}
	if len(objects) == 0 {
		return nil, symbolize.ErrStripped
	}
	t.Path = from.name
	d := &mapTables{holder: budget.Hold(f.account), file: f, from: from, objects: make([]mappedObject, len(objects))}
	d.memory.Account = f.account
	var owners rangetab.Builder
	for i, object := range objects {
		d.objects[i].MappedObject = object
		d.memory.Add(len(object.Path), len(object.Member), meter.Slice(object.Functions))
		for _, function := range object.Functions {
			owners.Add(function.Addr, function.Addr+function.Size, uint32(i)) // of folded ones the first wins
			d.memory.Add(len(function.Name))
		}
	}
	d.owners = owners.Table()
	d.memory.Add(meter.Slice(d.objects), d.owners.Memory())
	return &debugMap{ctx: context.Background(), mapTables: d}, nil
}

// dwarfOf returns the DWARF of an object. It is a miss if that is not to be had.
func (d *debugMap) dwarfOf(place uint32) (*objectDWARF, error) {
	o := &d.objects[place]
	found, err := o.found.GetContext(d.ctx, func(found *objectDWARF) error { return d.find(d.ctx, &o.MappedObject, found) })
	if err == nil && found.index == nil {
		return nil, symbolize.ErrNotFound
	}
	return found, err
}

func (d *debugMap) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	place := d.owners.Find(addr)
	if place == rangetab.None {
		return dst, symbolize.ErrNotFound
	}
	o, err := d.dwarfOf(place)
	if err != nil {
		return dst, err
	}
	return o.resolve(d.ctx, dst, addr)
}

func (d *debugMap) ResolveRanges(start, end uint64) iter.Seq[symbolize.Range] {
	return func(yield func(symbolize.Range) bool) {
		for piece := range d.owners.Within(start, end) {
			o, err := d.dwarfOf(piece.Value)
			switch {
			case err == symbolize.ErrNotFound:
			case err != nil:
				if !yield(symbolize.Range{Start: piece.Start, End: piece.End, Result: symbolize.Result{Err: err}}) {
					return
				}
			case !o.list(d.ctx, piece.Start, piece.End, yield):
				return
			}
		}
	}
}

func (d *debugMap) WithContext(ctx context.Context) symbolize.Resolver {
	return &debugMap{ctx: ctx, mapTables: d.mapTables}
}

func (d *debugMap) Memory() int64 {
	total := d.memory.Bytes()
	for i := range d.objects {
		if o := d.objects[i].found.Peek(); o != nil && o.index != nil {
			total += o.index.Memory()
		}
	}
	return total
}

// Problems names only the first object that is missing, since a program that has
// left the machine that built it lacks them all.
func (d *debugMap) Problems() []error {
	var found problems.List
	var missing []*mappedObject
	for i := range d.objects {
		o := &d.objects[i]
		note := func(err error) {
			if err != nil && !found.Full() {
				found.Add(fmt.Errorf("%s %s: %w", forObject, o, err))
			}
		}
		switch dwarf := o.found.Peek(); {
		case dwarf == nil:
			note(o.found.Err())
		case dwarf.index != nil:
			for _, err := range dwarf.index.Problems() {
				note(err)
			}
		case errors.Is(dwarf.refusal, fs.ErrNotExist):
			missing = append(missing, o)
		default:
			note(dwarf.refusal)
		}
	}
	if missing == nil {
		return found.All()
	}
	lack := fmt.Errorf("no lines from %d of the debug map's %d objects, such as %s: %w", len(missing), len(d.objects), missing[0], fs.ErrNotExist)
	return append([]error{lack}, found.All()...)
}

// survey looks for every object, and reads the start of its units.
func (d *debugMap) survey() (answers bool, failures []error) {
	var failure error
	for place := range d.objects {
		o, err := d.dwarfOf(uint32(place))
		if err == nil {
			answers, err = true, o.under(d.ctx).Survey()
		}
		if !isFinal(err) {
			failure = cmp.Or(failure, err)
		}
	}
	return answers, append(d.Problems(), failure)
}

// An objectDWARF is the DWARF of one object, asked by the addresses of the linked file.
type objectDWARF struct {
	index   *dwarfidx.Index
	refusal error // why there is no index
	moves   []machofile.Move
	// These give places in moves, by address in the object and in the linked file.
	before, after rangetab.Table
}

func (o *objectDWARF) under(ctx context.Context) *dwarfidx.Index {
	if ctx.Done() == nil {
		return o.index
	}
	return o.index.WithContext(ctx).(*dwarfidx.Index)
}

// linked returns where an address of the object went, unless it was stripped.
func (o *objectDWARF) linked(addr uint64) (_ uint64, kept bool) {
	place := o.before.Find(addr)
	if place == rangetab.None {
		return 0, false
	}
	return addr - o.moves[place].From + o.moves[place].To, true
}

func (o *objectDWARF) resolve(ctx context.Context, dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	place := o.after.Find(addr)
	if place == rangetab.None {
		return dst, symbolize.ErrNotFound
	}
	frames, err := o.under(ctx).Resolve(dst, addr-o.moves[place].To+o.moves[place].From)
	if err != nil {
		return dst, err
	}
	if !o.relink(frames[len(dst):]) {
		return dst, symbolize.ErrNotFound
	}
	return frames, nil
}

func (o *objectDWARF) list(ctx context.Context, start, end uint64, yield func(symbolize.Range) bool) bool {
	for piece := range o.after.Within(start, end) {
		shift := o.moves[piece.Value].To - o.moves[piece.Value].From
		for r := range symbolize.Ranges(o.under(ctx), piece.Start-shift, piece.End-shift) {
			r.Start, r.End = r.Start+shift, r.End+shift
			if (r.Err != nil || o.relink(r.Frames)) && !yield(r) {
				return false
			}
		}
	}
	return true
}

// relink makes frames those of the linked file. It refuses a line outside any
// function, since an object's rows run on over padding and undescribed code.
func (o *objectDWARF) relink(frames []symbolize.Frame) bool {
	outer := &frames[len(frames)-1]
	entry, kept := o.linked(outer.Entry)
	if !kept || outer.Function == "" && outer.Entry == 0 {
		return false
	}
	for i := range frames {
		frames[i].Entry, frames[i].Source = entry, debugMapSource
	}
	return true
}
