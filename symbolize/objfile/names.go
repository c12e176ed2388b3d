package objfile

import (
	"context"
	"strconv"
	"strings"

	"github.com/symkit/symkit/dwarfidx"
	"github.com/symkit/symkit/internal/format/elffile"
	"github.com/symkit/symkit/symbolize/symtab"
)

// A namer gives the functions in DWARF the names of their symbols.
type namer struct {
	file    *File
	exports func(context.Context) (*symtab.Table, error)
}

func (f *File) newNamer() namer {
	if f.main.namesBySymbolTable() {
		return namer{file: f, exports: f.static}
	}
	return namer{file: f, exports: f.exports}
}

// functionName returns the symbol that takes the place of a name in DWARF, or "".
func (n namer) functionName(ctx context.Context, function dwarfidx.Function) (string, error) {
	// The lines are those of this function, and the export may be its twin.
	if !function.IsFolded {
		if name, err := n.exportedName(ctx, function.Entry); name != "" || err != nil {
			return name, err
		}
	}
	if function.IsShort {
		return n.file.fullName(ctx, function)
	}
	return "", nil
}

// exportedName returns what a function that is not local is called without DWARF, or "".
func (n namer) exportedName(ctx context.Context, entry uint64) (string, error) {
	table, err := n.exports(ctx)
	var symbol symtab.Symbol
	if err == nil {
		symbol, err = table.WithContext(ctx).(*symtab.Table).ExportedAt(entry)
	}
	if err != nil && !isFinal(err) {
		return "", err
	}
	if isHidden(symbol.Name) {
		return "", nil
	}
	return symbol.Name, nil
}

// namesBySymbolTable reports whether the file's exports are to be taken from its symbol
// table: that answers until a debug file comes, and in a debug file it is all there is.
func (m *image) namesBySymbolTable() bool {
	switch native := m.native.(type) {
	case *elfFile:
		dynamic := native.SectionOfType(elffile.SectionDynamicSymbols)
		isDebugOnly := dynamic == nil && native.hasHeader(".dynsym")
		return native.Type != elffile.Relocatable && native.symbolCount() > 0 && (!m.hasDWARF || isDebugOnly)
	case *peFile:
		return native.symbolCount() > 0 && !m.hasDWARF
	}
	return false
}

// isHidden recognizes the names that Apple's linker makes up for bitcode.
func isHidden(name string) bool { return strings.HasPrefix(strings.TrimLeft(name, "_"), "hidden#") }

// fullName finds the symbol of a function for which DWARF has a short name.
// Folding can put unrelated functions at one entry, so among several the spelling
// must fit, and that of no other function's symbol may fit as well.
func (f *File) fullName(ctx context.Context, function dwarfidx.Function) (string, error) {
	var all, spelt, counted soleName
	var same string
	stem := stemOf(function.Name)
	mangled := strconv.Itoa(len(stem)) + stem
	err := f.aliases(ctx, function.Entry, func(symbol symtab.Symbol) bool {
		switch {
		case symbol.Size == 0 || symbol.Kind != symtab.Func || isHidden(symbol.Name):
			return true
		case !strings.Contains(function.Name, ".") && isVariant(symbol.Name, function.Name): // some languages have dots of their own
			same = symbol.Name
			return false
		case strings.Contains(symbol.Name, mangled):
			counted.add(symbol.Name)
		case !strings.HasPrefix(symbol.Name, "_Z") && containsFold(symbol.Name, stem):
			spelt.add(symbol.Name)
		}
		all.add(symbol.Name)
		return true
	})
	switch {
	case err != nil: // a later alias might have fitted too
		return "", err
	case same != "":
		return same, nil
	case stem == "":
		return all.get(), nil
	case counted.name != "":
		return counted.get(), nil
	case spelt.name != "":
		return spelt.get(), nil
	case function.IsFolded: // the symbol that is left may be that of its twin
		return "", nil
	}
	return all.get(), nil
}

// stemOf returns the part of a short name that a symbol would spell out. Operators
// and closures have none.
func stemOf(name string) string {
	stem, _, _ := strings.Cut(strings.TrimPrefix(name, "~"), "<")
	if strings.HasPrefix(stem, "operator") || strings.ContainsAny(stem, "{ ") || isHidden(stem) {
		return ""
	}
	return stem
}

// containsFold serves Fortran, Ada and Pascal, whose symbols have a case of their own.
func containsFold(symbol, stem string) bool {
	return strings.Contains(strings.ToLower(symbol), strings.ToLower(stem))
}

// A soleName is the first of some symbols, provided that all are of one function.
type soleName struct {
	name      string
	ambiguous bool
}

func (s *soleName) add(name string) {
	if s.name == "" {
		s.name = name
	}
	s.ambiguous = s.ambiguous || !isVariant(name, s.name)
}

func (s *soleName) get() string {
	if s.ambiguous {
		return ""
	}
	return s.name
}

// isVariant reports whether two names are of one function: they differ only in
// the suffix of a clone, or in the number of a constructor or destructor.
func isVariant(a, b string) bool {
	a, _, _ = strings.Cut(a, ".")
	b, _, _ = strings.Cut(b, ".")
	if len(a) != len(b) || !strings.HasPrefix(a, "_Z") {
		return a == b
	}
	for i := 1; i < len(a); i++ {
		numbered := (a[i-1] == 'C' || a[i-1] == 'D') && a[i]-'0' <= 4 && b[i]-'0' <= 4
		if a[i] != b[i] && !numbered {
			return false
		}
	}
	return b[0] == '_'
}
