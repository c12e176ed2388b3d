package machofile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/format/symlist"
	"github.com/symkit/symkit/internal/section"
)

// A MappedObject is an object file that was linked in, and still holds its DWARF.
type MappedObject struct {
	Path      string
	Member    string // its name, if Path is an archive
	Changed   int64  // in seconds since 1970, or 0 if the linker left that out
	Functions []MappedFunction
}

func (o *MappedObject) String() string {
	if o.Member == "" {
		return o.Path
	}
	return o.Path + "(" + o.Member + ")"
}

// A MappedFunction is where the linker put a symbol of an object.
type MappedFunction struct {
	Name       string
	Addr, Size uint64
}

// The stabs that make up a debug map.
const (
	stabFunction = 0x24
	stabSource   = 0x64
	stabObject   = 0x66
)

// DebugMap returns the objects that have code in f, in the linker's order.
func (f *File) DebugMap() (objects []MappedObject, err error) {
	const table = "debug map"
	list := symlist.New(table, budget.Of(f.whole))
	symbols, err := f.loadSymbols(list)
	if err != nil {
		return nil, err
	}
	var object *MappedObject
	var previous nlist
	for e := range symbols.all() {
		switch {
		case e.kind == stabObject:
			path, member := splitMember(strings.Clone(list.Name(symbols.names, e.name)))
			objects = append(objects, MappedObject{Path: path, Member: member, Changed: int64(e.value)})
			object = &objects[len(objects)-1]
		case e.kind == stabSource && list.Name(symbols.names, e.name) == "":
			object = nil
		case e.kind == stabFunction && e.place == 0 && previous.kind == stabFunction && object != nil:
			// The first stab of a pair has the name and address, and the second the size.
			name, addr, size := list.Name(symbols.names, previous.name), previous.value, e.value
			if in := f.sectionOf(previous); in != nil && name != "" && size > 0 && size <= in.roomAt(addr) {
				object.Functions = append(object.Functions, MappedFunction{Name: strings.Clone(name), Addr: addr, Size: size})
			}
		}
		previous = e
	}
	return slices.DeleteFunc(objects, func(o MappedObject) bool { return o.Path == "" || o.Functions == nil }), list.Err()
}

// splitMember takes "libx.a(x.o)" apart. Any of the names may have brackets of its own.
func splitMember(name string) (path, member string) {
	inner, closed := strings.CutSuffix(name, ")")
	at := strings.LastIndex(inner, "(")
	if suffix := strings.LastIndex(inner, ".a("); suffix >= 0 {
		at = suffix + len(".a")
	}
	if !closed || at < 0 {
		return name, ""
	}
	return inner[:at], inner[at+1:]
}

// A Move is the code of one function, which the linker took from an address in its object.
type Move struct{ From, To, Size uint64 }

// A MisfitError means that an object is not the one that was linked.
type MisfitError struct{ function MappedFunction }

func (e *MisfitError) Error() string {
	return fmt.Sprintf("it has no function %s of %d bytes", e.function.Name, e.function.Size)
}

// Moves finds functions in the object f, and returns them in the order of their
// addresses there. It leaves out those that it cannot tell apart.
//
// If f is known by other means to be the right object, it may lack some: Apple's
// linker lists all the objects of one source file under the first.
func (f *File) Moves(functions []MappedFunction, isKnown bool) (moves []Move, err error) {
	const table = "symbol table"
	account := budget.Of(f.whole)
	list := symlist.New(table, account)
	symbols, err := f.loadSymbols(list)
	if err != nil {
		return nil, err
	}
	work := len(symbols.entries) + len(symbols.names)
	byName, starts := map[string][]nlist{}, map[uint64]bool{}
	for e := range symbols.all() {
		if e.isDefined() && f.sectionOf(e) != nil && uint64(e.name) < uint64(len(symbols.names)) {
			name := list.Name(symbols.names, e.name)
			stem := withoutLTOSuffix(name)
			byName[stem], starts[e.value] = append(byName[stem], e), true
			work += len(name)
		}
	}
	if err := list.Err(); err != nil {
		return nil, err
	}
	listed := map[string]int{}
	for _, function := range functions {
		stem := withoutLTOSuffix(function.Name)
		namesakes := byName[stem]
		listed[stem]++
		isLacking := listed[stem] > len(namesakes)
		if err := account.Bulk().Spend(int64(work + (1+len(namesakes))*(8+len(function.Name)))); err != nil {
			return nil, section.Exceeded(table, 0, err)
		}
		work = 0
		// To a linker, a function reaches to a later symbol or the end of its section.
		var fitting, exact []uint64
		for _, e := range namesakes {
			if room := f.sectionOf(e).roomAt(e.value); function.Size == room || function.Size < room && starts[e.value+function.Size] {
				fitting = append(fitting, e.value)
				if strings.HasPrefix(symbols.names[e.name:], function.Name+"\x00") {
					exact = append(exact, e.value)
				}
			}
		}
		if exact != nil {
			fitting = exact
		}
		switch {
		case len(fitting) == 1:
			moves = append(moves, Move{From: fitting[0], To: function.Addr, Size: function.Size})
		case isLacking && (isKnown || function.Name == foldedName):
		case fitting == nil:
			return nil, &MisfitError{function}
		}
	}
	slices.SortStableFunc(moves, func(a, b Move) int { return cmp.Compare(a.From, b.From) })
	return slices.CompactFunc(moves, func(a, b Move) bool { return a.From == b.From }), nil
}

// foldedName is what Apple's newer linker calls functions that it has made into one.
const foldedName = "<deduplicated_symbol>"

// withoutLTOSuffix drops what ThinLTO adds to a static function that it shares
// among objects. A debug map may have the name with or without it.
func withoutLTOSuffix(name string) string {
	stem, _, _ := strings.Cut(name, ".llvm.")
	return stem
}
