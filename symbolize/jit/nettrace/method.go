package nettrace

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sort"

	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/jit"
	"github.com/symkit/symkit/symbolize/jit/etw"
)

// A process is the code of one runtime.
type process struct {
	code    *jit.Map           // each Detail is a *method
	modules map[uint64]*module // those that are loaded, by ID
	changes uint64             // to code
}

// A module is the file of an assembly.
type module struct {
	path   string
	guid   [16]byte
	mapped bool // some of its code has an IL map
	lines  symbolize.Resolver
}

// A method is one compiled body. Tiered compilation makes several of the same.
type method struct {
	serial      uint64 // from 1
	start, size uint64
	name        string
	token       uint32
	module      *module
	ilMap       []ilRange
	early       bool // only a rundown told of it, so it counts as loaded all along
}

// An ilRange is the native code from an offset up to the next.
type ilRange struct {
	native uint32
	il     int32 // negative for none
}

// Of the IL offsets that stand for no instruction, this one has a line.
const prolog = -2

// The runtime leaves out the entries of a map beyond so many, and their code
// would get the lines of its neighbours.
const maxMapEntries = 7000

// An unpaired is a method that awaits its IL map, or the reverse. A map has no
// address. It belongs to the event next to it from the same thread, if that has
// its method ID and no event was dropped in between.
type unpaired struct {
	id, lost uint64
	method   *method
	ilMap    []ilRange
}

// Resolve takes an offset in the method, and misses if that has no line.
func (m *method) Resolve(dst []symbolize.Frame, offset uint64) ([]symbolize.Frame, error) {
	n := sort.Search(len(m.ilMap), func(i int) bool { return uint64(m.ilMap[i].native) > offset })
	if n == 0 || m.ilMap[n-1].il < 0 || m.module.lines == nil {
		return dst, symbolize.ErrNotFound
	}
	frames, err := m.module.lines.Resolve(dst, uint64(m.token)<<32|uint64(m.ilMap[n-1].il))
	if err == nil {
		frames[len(frames)-1].Function = cmp.Or(m.name, frames[len(frames)-1].Function) // ours has the type arguments
	}
	return frames, err
}

func (m *method) setMap(ilMap []ilRange) {
	if m.ilMap == nil && ilMap != nil {
		m.ilMap, m.module.mapped = ilMap, true
	}
}

func (p *process) methodAt(addr uint64) *method {
	code, _ := p.code.Find(addr)
	m, _ := code.Detail.(*method)
	return m
}

// earlyMethodAt returns the live method at addr, if it has been there all along.
func (p *process) earlyMethodAt(addr uint64) *method {
	if m := p.methodAt(addr); m != nil && m.early {
		return m
	}
	return nil
}

// module returns a blank for a new ID, since a rundown lists modules after their methods.
func (t *Trace) module(p *process, id uint64) *module {
	if p.modules[id] == nil {
		p.modules[id] = new(module)
		t.modules = append(t.modules, p.modules[id])
	}
	return p.modules[id]
}

func (t *Trace) applyMethod(p *process, e *event) error {
	told, err := etw.Decode(etw.Record{Provider: e.provider, ID: e.id, PID: e.pid, Time: e.time, Payload: e.payload})
	if broken, ok := err.(*symbolize.DamageError); ok {
		return damage(e.offset, "%s", broken.Cause)
	}
	p.code.Advance(e.time)
	last := e.writer.last
	e.writer.last = unpaired{}
	if told.Kind == etw.KindRemove {
		p.code.Remove(told.Start)
		p.changes++
		return nil
	}
	// To add known code again would lose the time of its load.
	m := p.methodAt(told.Start)
	isKnown := m != nil && m.start == told.Start && m.size == told.Size && (m.name == told.Name || told.Name == "")
	if told.Kind == etw.KindAdd || !isKnown {
		t.methods++
		p.changes++
		m = &method{
			serial: t.methods, start: told.Start, size: told.Size, name: told.Name,
			token: told.Token, module: t.module(p, told.ModuleID), early: told.Kind == etw.KindRundown,
		}
		p.code.Add(jit.Code{Start: m.start, Size: m.size, Name: m.name, Detail: m})
	}
	if last.id == told.MethodID && last.lost == e.lost {
		m.setMap(last.ilMap)
	}
	e.writer.last = unpaired{id: told.MethodID, lost: e.lost, method: m}
	return nil
}

// applyMap reads
//
//	u64 method, u64 version, u8 extent, u16 n, i32 il[n], u32 native[n], u16 runtime, [u64 IL version]
func applyMap(e *event) error {
	c := cursor.Cursor{Data: e.payload}
	id := c.U64()
	c.Skip(8)
	isCold, count := c.U8() != 0, uint64(c.U16())
	ils, natives := c.Bytes(4*count), c.Bytes(4*count)
	last := e.writer.last
	e.writer.last = unpaired{}
	if c.Short() {
		return damage(e.offset, "an IL map of %d bytes is too short for %d entries", len(e.payload), count)
	}
	c.Skip(2)
	isRewritten := c.U64() != 0 // so the PDB describes other IL
	switch {
	case isCold || isRewritten || count == 0 || count == maxMapEntries:
	case e.role == mapBeforeMethod:
		e.writer.last = unpaired{id: id, lost: e.lost, ilMap: ilRanges(ils, natives)}
	case last.method != nil && last.id == id && last.lost == e.lost:
		last.method.setMap(ilRanges(ils, natives))
	}
	return nil
}

// ilRanges sorts by native offset. Of entries that share one, the highest IL
// offset counts, since the others made no code.
func ilRanges(ils, natives []byte) []ilRange {
	ranges := make([]ilRange, len(ils)/4)
	for i := range ranges {
		r := ilRange{native: binary.LittleEndian.Uint32(natives[4*i:]), il: int32(binary.LittleEndian.Uint32(ils[4*i:]))}
		if r.il == prolog && r.native == 0 { // later prologs are those of catch and finally
			r.il = 0
		}
		ranges[i] = r
	}
	slices.SortFunc(ranges, func(a, b ilRange) int { return cmp.Or(cmp.Compare(a.native, b.native), cmp.Compare(a.il, b.il)) })
	return ranges
}

// applyModule reads
//
//	u64 module, u64 assembly, u32 flags, u32 reserved, path, native path, [u16 runtime, GUID of the PDB]
func (t *Trace) applyModule(p *process, e *event) error {
	c := cursor.Cursor{Data: e.payload}
	id := c.U64()
	c.Skip(16)
	path, _ := utf16Text(&c), utf16Text(&c)
	if c.Short() {
		return damage(e.offset, "the event of a module is too short at %d bytes", len(e.payload))
	}
	c.Skip(2)
	var guid [16]byte
	copy(guid[:], c.Bytes(16))
	if old := p.modules[id]; old != nil && old.path != "" && (old.path != path || old.guid != guid) {
		delete(p.modules, id) // its unload was not recorded
	}
	m := t.module(p, id)
	m.path, m.guid = path, guid
	if e.role == moduleUnloadEvent { // the next module may get its ID
		delete(p.modules, id)
	}
	return nil
}
