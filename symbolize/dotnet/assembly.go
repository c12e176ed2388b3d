package dotnet

import (
	"fmt"
	"slices"
	"sort"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/problems"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
)

// Source is the [symbolize.Frame.Source] of this package's frames.
const Source = "dotnet"

const (
	maxName    = 16 << 10
	maxNesting = 64
)

// Addr returns the address of an IL offset in the method that has a token.
func Addr(token, ilOffset uint32) uint64 { return uint64(token)<<32 | uint64(ilOffset) }

// An Assembly is a [symbolize.Resolver] over the addresses that [Addr] makes. It
// is safe for concurrent use, and holds no descriptor.
type Assembly struct {
	names    *metadata // nil for a PDB alone
	pdb      *pdb      // nil if there is none
	pdbPath  string    // for errors, if it is a file of its own
	account  *budget.Account
	methods  []once.Cell[method]
	problems problems.List
}

type method struct {
	name   string
	points []point
}

// finish readies a for lookups, once it has its files.
func (a *Assembly) finish() *Assembly {
	if a.pdb != nil {
		a.reportPDB(a.pdb.cut)
	}
	a.methods = make([]once.Cell[method], a.methodTable().stored())
	return a
}

func (a *Assembly) methodTable() *table {
	if a.names != nil {
		return &a.names.tables[methodDef]
	}
	return &a.pdb.tables[methodDebugInformation]
}

func (a *Assembly) reportPDB(err error) {
	if err != nil && a.pdbPath != "" {
		err = fmt.Errorf("%s: %w", a.pdbPath, err)
	}
	a.problems.Add(err)
}

// Resolve implements [symbolize.Resolver], with one frame. A token of anything
// but a method of this assembly is a miss. Where the PDB is damaged, the name
// still answers, and [Assembly.Problems] tells why it has no line.
func (a *Assembly) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	token, offset := uint32(addr>>32), uint32(addr)
	row := token & 0xffffff
	switch t := a.methodTable(); {
	case token>>24 != methodDef || row == 0 || row > t.rows:
		return dst, symbolize.ErrNotFound
	case int(row) > len(a.methods):
		return dst, section.New("table of methods", nil).Damage(uint64(len(t.data)), "it ends before row %d", row)
	}
	m, err := a.methods[row-1].Get(func(m *method) error { return a.decode(m, row) })
	if err != nil {
		return dst, err
	}
	f := symbolize.Frame{Function: m.name, Entry: Addr(token, 0), Source: Source}
	if n := sort.Search(len(m.points), func(i int) bool { return m.points[i].offset > offset }); n > 0 {
		p := &m.points[n-1]
		f.File, f.Line, f.Column = *p.path, int(p.line), int(p.column)
	} else if a.names == nil {
		return dst, symbolize.ErrNotFound
	}
	return append(dst, f), nil
}

func (a *Assembly) decode(m *method, row uint32) (err error) {
	if a.names != nil {
		m.name, err = a.name(row)
	}
	// A PDB without any lines leaves the table out.
	if err == nil && a.pdb != nil && a.pdb.tables[methodDebugInformation].rows > 0 {
		var broken error
		m.points, broken = a.pdb.points(row)
		a.reportPDB(broken)
	}
	return err
}

// name joins Namespace.Outer+Inner.Method from the inside out. Each type has the
// methods from its first up to that of the next type.
func (a *Assembly) name(row uint32) (string, error) {
	r := reader{metadata: a.names}
	at := r.tables[methodDef].offset
	if err := a.account.Spend(0); err != nil {
		return "", section.Exceeded(r.name, at, err)
	}
	name := r.string(r.cell(methodDef, row, methodName))
	owner, separator := r.lastAtMost(typeDef, typeMethods, row), []byte(".")
	for depth := 0; r.err == nil; depth++ {
		name = slices.Concat(r.string(r.cell(typeDef, owner, typeName)), separator, name)
		if namespace := r.string(r.cell(typeDef, owner, typeNamespace)); len(namespace) > 0 {
			name = slices.Concat(namespace, []byte("."), name)
		}
		a.account.Spend(int64(len(name))) // the next method finds out if that was too much
		if len(name) > maxName || depth > maxNesting {
			r.fail(at, "the name of method %d is over the limit of %d bytes or %d enclosing types", row, maxName, maxNesting)
		}
		nesting := r.lastAtMost(nestedClass, nestedType, owner)
		if nesting == 0 || r.cell(nestedClass, nesting, nestedType) != owner {
			break
		}
		owner, separator = r.cell(nestedClass, nesting, enclosingType), []byte("+")
	}
	if r.err != nil {
		return "", r.err
	}
	a.account.Keep(int64(len(name)))
	return string(name), nil
}

// Problems implements [symbolize.ProblemReporter]. It tells of a PDB that is
// damaged or from another build. If there is none at all, the error matches
// [symbolize.ErrNoDebugFile].
func (a *Assembly) Problems() []error { return a.problems.All() }
