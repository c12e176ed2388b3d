package wasmfiles

import (
	"net/url"
	"os"
	pathpkg "path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/wasmmap/internal/fingerprint"
)

// find returns the given path if there is one, or else the first of names that is
// in folder. The zero Path means that there is none.
func find(given, folder string, names ...string) regular.Path {
	if given != "" {
		return regular.Path{Name: given}
	}
	for _, name := range names {
		if path := findPacked(folder, name); path.Name != "" {
			return path
		}
	}
	return regular.Path{}
}

func findPacked(folder, name string) regular.Path {
	for _, suffix := range append([]string{""}, packedSuffixes...) {
		path := regular.Path{Root: folder, Name: name + suffix}
		if !filepath.IsLocal(name) {
			break
		}
		if _, err := storedSize(path); err == nil {
			return path
		}
	}
	return regular.Path{}
}

// symbolMapNames returns what the symbol map of the module in folder may be called.
func symbolMapNames(folder, module string) (names []string) {
	for _, base := range []string{module, fingerprint.Strip(module)} {
		stem := strings.TrimSuffix(base, ".wasm")
		names = append(names, stem+".js.symbols", stem+".html.symbols", base+".symbols", stem+".symbols", stem+".symbols.json")
	}
	if strings.HasPrefix(module, "dotnet.") {
		names = append(names, fingerprinted(folder, strings.TrimSuffix(fingerprint.Strip(module), ".wasm")+".js.symbols"))
	}
	return names
}

// fingerprinted returns the name under which .NET published a file in folder. It
// is "" if there are several, as after a second build.
func fingerprinted(folder, plain string) (found string) {
	entries, _ := os.ReadDir(folder) // what cannot be listed is not found
	for _, entry := range entries {
		name := trimPacked(entry.Name())
		if fingerprint.Strip(name) != plain {
			continue
		}
		if found != "" && found != name {
			return ""
		}
		found = name
	}
	return found
}

// fileOfURL returns the last part of a URL or path, which has no way to leave
// a folder.
func fileOfURL(address string) string {
	if i := strings.IndexAny(address, "?#"); i >= 0 {
		address = address[:i]
	}
	if decoded, err := url.PathUnescape(address); err == nil {
		address = decoded
	}
	return address[strings.LastIndexAny(address, `/\`)+1:]
}

// moduleNames returns what traces may call the module whose file is named plain
// before compression. A server may hide the compression, or show it.
func moduleNames(plain string) []string {
	names := []string{plain}
	for _, suffix := range packedSuffixes {
		names = append(names, plain+suffix)
	}
	return names
}

var scriptSuffixes = []string{".js", ".mjs", ".cjs", ".bundle", ".jsbundle"}

// scriptOfMap returns the path of a source map without what it adds to its script's.
func scriptOfMap(path string) string { return strings.TrimSuffix(trimPacked(path), ".map") }

// IsScriptMap reports whether path is named like the source map of a script, such
// as app.js.map or app.mjs.map.br. It reads nothing.
func IsScriptMap(path string) bool {
	return slices.Contains(scriptSuffixes, filepath.Ext(fingerprint.Strip(filepath.Base(scriptOfMap(path)))))
}

// scriptNames returns each end of the path that the script of a source map would
// have beside it. The longer ones tell apart scripts of one name.
func scriptNames(path string) (names []string) {
	script := filepath.ToSlash(scriptOfMap(regular.Absolute(path)))
	folder, base := pathpkg.Split(pathpkg.Clean(script))
	bases := []string{base}
	switch plain := fingerprint.Strip(base); {
	case !IsScriptMap(path): // as jquery.min.map is for jquery.min.js
		for _, suffix := range scriptSuffixes {
			bases = append(bases, base+suffix)
		}
	case pathpkg.Ext(plain) != pathpkg.Ext(base): // the fingerprint is the map's own
		bases = []string{plain}
	}
	for _, base := range bases {
		for name, more := folder+base, true; more; _, name, more = strings.Cut(name, "/") {
			names = append(names, name)
		}
	}
	return names
}
