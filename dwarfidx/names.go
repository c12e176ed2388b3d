package dwarfidx

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/stdcall"
	"github.com/symkit/symkit/symbolize"
)

// A declaration is what a chain of entries says about a function. The entry
// with the code points at an abstract one, and that at a member of a class.
type declaration struct {
	name    uint64
	line    uint32
	file    uint16
	class   class // of name; classNone if it is not known
	linkage bool  // whether name is the linkage name
}

// maxLinks is the longest chain that is followed. Real ones have up to three.
const maxLinks = 16

// take adds what e says, and reports whether the name came from it.
func (d *declaration) take(e *entry) (named bool) {
	if e.kind != kindFunction { // an inlined call, whose position is that of the call
		return false
	}
	if d.line == 0 {
		d.line = uint32(e.constant(attrLine))
	}
	if d.file == noFile && e.has(attrFile) {
		d.file = fileNumber(e.constant(attrFile))
	}
	name := e.get(attrName)
	switch {
	case d.linkage:
		return false
	case e.has(attrLinkageName):
		name, d.linkage = e.get(attrLinkageName), true
	case d.class != classNone:
		return false
	}
	d.name, d.class = name.n, name.class
	return true
}

// wantsMore reports whether the entry that e points at could add to d.
func (d *declaration) wantsMore(e *entry) bool {
	return e.has(attrOrigin) && !(d.linkage && d.line != 0 && d.file != noFile)
}

// declare follows the chain from link wherever it leads. It also returns the
// unit that the name belongs to. On error both hold what came before.
func (t *openUnit) declare(w *work, link value) (d declaration, owner *openUnit, err error) {
	d, owner = declaration{file: noFile}, t
	home, s := t, w.scratch()
	var e entry
	var offset uint64
	for range 1 + maxLinks {
		if t, offset, err = t.follow(w, link); t == nil {
			return d, owner, err
		}
		if offset < t.children {
			return d, owner, t.info.Damage(offset, "a reference points before the entries of its unit")
		}
		if _, err = t.readEntry(s, t.window(s, offset), t.abbrevs, offset, &e); err != nil {
			return d, owner, err
		}
		file := d.file
		if d.take(&e) {
			owner = t
		}
		if t != home { // which numbers its files differently
			d.file = file
		}
		if !d.wantsMore(&e) {
			return d, owner, nil
		}
		link = e.get(attrOrigin)
	}
	return d, owner, t.info.Damage(offset, "references between functions form a cycle, or a chain of over %d", maxLinks)
}

// follow returns the place that a reference leads to, or nil.
func (t *openUnit) follow(w *work, link value) (to *openUnit, offset uint64, err error) {
	o := t.object
	switch link.class {
	case classUnitRef:
		return t, t.offset + link.n, nil
	case classInfoRef:
		if link.n >= t.offset && link.n < t.end {
			return t, link.n, nil
		}
	case classSupplementRef:
		if o, err = t.index.supplement(w.ctx); err != nil {
			return nil, 0, err
		}
	default:
		return nil, 0, nil
	}
	u, err := o.unitAround(w, link.n)
	if err != nil {
		return nil, 0, err
	}
	if to, err = u.open(w); err != nil || to.abbrevs == nil {
		return nil, 0, err
	}
	return to, link.n, nil
}

func (t *openUnit) subprogramOf(w *work, d declaration) (subprogram, error) {
	s := w.scratch()
	name, err := t.text(s, value{n: d.name, class: d.class})
	if t.index.undecorates && d.linkage && strings.Contains(name, "@") {
		// Clang writes the symbol. GCC leaves out the underscore that all symbols have.
		var producer string
		producer, err = t.text(s, t.producer)
		name = stdcall.Undecorate(name, !strings.HasPrefix(producer, "GNU"))
	}
	return subprogram{name: name, line: lineNumber(d.line)}, t.index.tolerate(err)
}

// A description is where the name of a function came from.
type description struct {
	declaration
	owner *openUnit
}

// lacksScope reports whether the name, which t has led to, leaves out scopes that it may have.
func (d description) lacksScope(t *openUnit) bool {
	// After link-time optimization, only the declaring unit knows the language.
	return !d.linkage && (d.owner.language.hasShortNames() || t.language.hasShortNames())
}

func (head *functionHead) link() value { return value{n: uint64(head.offset), class: classUnitRef} }

// describe reads the name of a function with code.
func (t *openUnit) describe(w *work, head *functionHead) (Function, description, error) {
	declared, owner, err := t.declare(w, head.link())
	d := description{declaration: declared, owner: owner}
	if t.index.tolerate(err) != nil { // damage costs the name and no more
		return Function{}, d, err
	}
	own, err := owner.subprogramOf(w, declared)
	isHidden := strings.HasPrefix(own.name, "__hidden#") // by Apple's linker, for bitcode
	return Function{Name: own.name, Entry: head.entry, IsShort: d.lacksScope(t) || isHidden || isUnified(own.name)}, d, err
}

// nameFunction gives b its subprogram.
func (f *functionTable) nameFunction(w *work, lines *lineTable, head *functionHead, b *inlineTree) error {
	t, x := f.unit, f.unit.index
	function, d, err := t.describe(w, head)
	if err != nil {
		return err
	}
	var name string
	switch mangles := d.owner.language.isCPlusPlusOrRust() || t.language.isCPlusPlusOrRust(); {
	case x.rename != nil:
		function.IsFolded = lines.hasTwinAt(head.entry | x.modeBit)
		name, err = x.rename(w.ctx, function)
	case x.linkageName != nil && (mangles && !d.linkage || isUnified(function.Name)):
		name, err = x.linkageName(head.entry, function.Name)
	}
	if x.tolerate(err) != nil {
		return err
	}
	if name == "" && x.qualifies && d.lacksScope(t) {
		if name, err = t.qualify(w, head.link(), function.Name); err != nil {
			return err
		}
	}
	own := subprogram{name: cmp.Or(name, function.Name), line: lineNumber(d.line), entry: head.entry}
	w.scratch().owed += uint64(len(own.name) / 16)
	b.subprogram, b.declared = x.interned.add(own, 0), position{line: d.line, file: d.file}
	return nil
}

// isUnified reports whether name looks like that of gcc's "unified" constructor
// or destructor. No symbol has such a name, but clones are described by it.
func isUnified(name string) bool {
	if !strings.HasPrefix(name, "_Z") {
		return false
	}
	for {
		at := strings.IndexByte(name, '4')
		if at < 0 || at+1 == len(name) {
			return false
		}
		if at > 0 && (name[at-1] == 'C' || name[at-1] == 'D') && strings.IndexByte("EIB", name[at+1]) >= 0 {
			return true
		}
		name = name[at+1:]
	}
}

// unnamed marks a call whose callee is still a reference: the number of its class
// among linkClasses, above an offset. Reading the names of all calls would be a third
// of a function's cost in C++, and more where they lead to other units.
const (
	unnamed        = 1 << 31
	linkOffsetBits = 29
)

var linkClasses = [...]class{classUnitRef, classInfoRef, classSupplementRef}

// callee returns what a new call to the function at link starts with.
func (f *functionTable) callee(w *work, link value) (uint32, error) {
	t := f.unit
	if link.class == classInfoRef && link.n >= t.offset && link.n < t.end { // Go uses these within a unit too
		link = value{n: link.n - t.offset, class: classUnitRef}
	}
	if i := slices.Index(linkClasses[:], link.class); i >= 0 && link.n>>linkOffsetBits == 0 {
		return unnamed | uint32(i)<<linkOffsetBits | uint32(link.n), nil
	}
	return f.inlinedSubprogram(w, link)
}

// nameCall returns the subprogram of c, which it looks up on first need.
func (f *functionTable) nameCall(w *work, c *call) (subprogram uint32, err error) {
	subprogram = atomic.LoadUint32(&c.callee)
	if subprogram&unnamed != 0 {
		link := value{n: uint64(subprogram % (1 << linkOffsetBits)), class: linkClasses[subprogram&^unnamed>>linkOffsetBits]}
		if subprogram, err = f.inlinedSubprogram(w, link); err != nil {
			f.unit.index.refund(w)
			return 0, err
		}
		atomic.StoreUint32(&c.callee, subprogram)
	}
	return subprogram, nil
}

// inlinedSubprogram returns the subprogram of the function that link points at.
func (f *functionTable) inlinedSubprogram(w *work, link value) (subprogram uint32, err error) {
	key := min(link.n, 1<<56-1)<<8 | uint64(link.class) // no section is that large
	f.mu.Lock()
	subprogram = f.subprograms[key]
	f.mu.Unlock()
	if subprogram != 0 {
		return subprogram, nil
	}
	// This reads, so another lookup must not have to wait for it.
	if subprogram, err = f.unit.internSubprogram(w, link); err != nil {
		return 0, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.subprograms == nil {
		f.subprograms = make(map[uint64]uint32)
	}
	f.subprograms[key] = subprogram
	f.unit.index.memory.Add(meter.MapEntry / 2)
	return subprogram, nil
}

// internSubprogram spares reading a name that another unit has read.
func (t *openUnit) internSubprogram(w *work, link value) (uint32, error) {
	d, owner, err := t.declare(w, link)
	if errors.Is(err, symbolize.ErrBudget) { // which is no reason to lose only the name
		t.index.problems.Add(err)
		return 0, err
	}
	if t.index.tolerate(err) != nil {
		return 0, err
	}
	if t.index.qualifies && (description{declaration: d, owner: owner}).lacksScope(t) {
		l, err := owner.subprogramOf(w, d)
		if err == nil {
			l.name, err = t.qualify(w, link, l.name)
		}
		if err != nil {
			return 0, err
		}
		return t.index.interned.add(l, 0), nil
	}
	key := owner.keyOf(w.scratch(), d)
	if number := t.index.interned.find(key); number != 0 {
		return number, nil
	}
	l, err := owner.subprogramOf(w, d)
	if err != nil {
		return 0, err
	}
	return t.index.interned.add(l, key), nil
}

// keyOf packs where a name is in the main string table with its line.
func (t *openUnit) keyOf(s *scratch, d declaration) subprogramKey {
	const bitsOfLine = 24
	offset, err := t.stringOffset(s, value{n: d.name, class: d.class})
	inMainTable := t.object == t.index.main && (d.class == classString || d.class == classStringIndex)
	if err != nil || !inMainTable || offset>>(64-bitsOfLine) != 0 || d.line>>bitsOfLine != 0 {
		return 0
	}
	return subprogramKey(offset<<bitsOfLine | uint64(d.line))
}
