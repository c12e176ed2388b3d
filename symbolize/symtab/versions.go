package symtab

import (
	"slices"
	"strings"

	"github.com/symkit/symkit/internal/format/elffile"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/symbolize"
)

// versions tells the versions that GNU's tools append to names in .symtab from
// an "@" that is part of a name, as in Crystal and Zig.
type versions struct {
	names map[string]bool
	// unlisted means that there may be more than names has. To a linker, any
	// "@" in an exported name starts one.
	unlisted bool
}

// listedVersions is enough for the names that are not local.
func listedVersions(f *elffile.File, memory *meter.Meter) (*versions, error) {
	listed, err := f.VersionNames()
	if err != nil && !symbolize.IsPermanent(err) { // damage there need not cost any name
		return nil, err
	}
	v := &versions{names: listed}
	if listed == nil {
		goTable, _, _ := f.GoSections() // Go's own linker takes an "@" for a letter
		v.unlisted = goTable == nil
	}
	v.count(memory)
	return v, nil
}

func readVersions(f *elffile.File, table *elffile.SymbolTable, names *nameReader, place uint16) (*versions, error) {
	v, err := listedVersions(f, &names.memory)
	if err == nil && v.names == nil {
		v.names = definedVersions(f, table, names, place)
		v.count(&names.memory)
	}
	return v, err
}

func (v *versions) count(memory *meter.Meter) {
	for name := range v.names {
		const perEntry = 48
		memory.Add(len(name) + perEntry)
	}
}

// definedVersions is for a debug-only file, whose table of definitions is
// empty. GNU ld also gives each version an absolute symbol.
func definedVersions(f *elffile.File, table *elffile.SymbolTable, names *nameReader, place uint16) map[string]bool {
	isDefinitions := func(s elffile.Section) bool { return s.Name == ".gnu.version_d" }
	if !slices.ContainsFunc(f.Sections, isDefinitions) {
		return nil
	}
	defined := map[string]bool{}
	for i := range table.Len() {
		if s := table.At(i); s.Absolute && s.Type == elffile.SymbolObject && s.Addr == 0 {
			if name, _ := names.read(&record{name: s.Name, strings: place}); len(name) <= elffile.MaxVersionName {
				defined[name] = true
			}
		}
	}
	return defined
}

// cut takes the version off name, and counts one that is not the default as a flaw.
func (v *versions) cut(name string, flaws flaws) (string, flaws) {
	start := max(len(name)-elffile.MaxVersionName-1, 0) // a name can be huge, and each lookup comes here
	if strings.IndexByte(name[start:], '@') < 0 {
		return name, flaws
	}
	at := strings.LastIndexByte(name, '@')
	base, isDefault := strings.CutSuffix(name[:at], "@")
	version := name[at+1:]
	isVersion := v.names[version] || v.unlisted && flaws&local == 0 && isVersionTag(version)
	switch {
	case !isVersion || base == "" || version == "":
		return name, flaws
	case isDefault:
		return base, flaws
	}
	return base, flaws | oldVersion
}

// isVersionTag reports whether a version script could define name.
func isVersionTag(name string) bool {
	for i, c := range []byte(name) {
		isLetter := 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' || c == '.'
		if !isLetter && (i == 0 && c != '$' || i > 0 && (c < '0' || c > '9')) {
			return false
		}
	}
	return true
}
