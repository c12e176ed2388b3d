package symsrv

import (
	"cmp"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/symkit/symkit/symbolize/debugfind"
)

// twoTierMark is the file at the root of a store that has two tiers.
const twoTierMark = "index2.txt"

// A location is a file's path in a store: name/key/file.
type location struct {
	name, key, file string
	packed          bool
}

func (l location) path(twoTier bool) []string {
	path := []string{l.name, l.key, l.file}
	name := []rune(l.name)
	if tier := string(name[:min(2, len(name))]); twoTier && isPlainName(tier) {
		return slices.Insert(path, 0, tier)
	}
	return path
}

// An artifact is a file that can be asked for.
type artifact struct {
	locations []location // the likeliest first, which is also the one in a cache
	want      debugfind.Identity
	identify  func(r io.ReaderAt, size int64) (debugfind.Identity, error)
}

func inSymStore(req debugfind.Request) (a artifact, ok bool) {
	id := req.Identity
	var name string
	var keys []string
	switch {
	case req.Kind == debugfind.Debug && isWindows(req):
		id.Format, id.CodeID = "PE", ""
		name, keys = debugName(req), debugKeys(id)
		a.identify = identifyPDB
		if id.DebugName == "" && !isPDB(name) { // it is the image's own name
			return a, false
		}
	case req.Kind == debugfind.Binary && (id.Format == "PE" || id.Format == "") && isHex(id.CodeID, 9, 16):
		name = baseName(cmp.Or(req.Name, id.Name))
		keys = []string{strings.ToUpper(id.CodeID[:8]) + strings.ToLower(id.CodeID[8:])}
		a.identify = identifyImage
	}
	if len(keys) == 0 || !isPlainName(name) {
		return a, false
	}
	add := func(name, key string) {
		if l := (location{name: name, key: key, file: name}); !slices.Contains(a.locations, l) {
			a.locations = append(a.locations, l)
		}
	}
	for _, key := range keys {
		add(name, key)
	}
	if req.Kind == debugfind.Binary { // some stores leave the time stamp in upper case
		add(strings.ToLower(name), keys[0])
	}
	add(strings.ToLower(name), strings.ToLower(keys[0]))
	for _, l := range a.locations {
		_, last := utf8.DecodeLastRuneInString(l.file)
		l.file, l.packed = l.file[:len(l.file)-last]+"_", true
		a.locations = append(a.locations, l)
	}
	a.want = id
	return a, true
}

func inBreakpadStore(req debugfind.Request) (a artifact, ok bool) {
	// The request may have the name of a debug link, which Breakpad does not go by.
	name := baseName(cmp.Or(req.Identity.DebugName, req.Identity.Name, req.Name))
	a = artifact{want: req.Identity, identify: identifySym}
	if isWindows(req) {
		name, a.want.Format = debugName(req), "PE"
	}
	if req.Kind != debugfind.Debug || !isPlainName(name) {
		return a, false
	}
	stem := name
	if isPDB(name) {
		stem = name[:len(name)-len(".pdb")]
	}
	for _, key := range debugKeys(a.want) {
		a.locations = append(a.locations, location{name: name, key: key, file: stem + ".sym"})
	}
	return a, len(a.locations) > 0
}

// debugKeys returns the debug ID with its age in either case.
func debugKeys(id debugfind.Identity) []string {
	const guidDigits, ageDigits = 32, 8
	key := strings.ToUpper(id.DebugID())
	if !isHex(key, guidDigits+1, guidDigits+ageDigits) {
		return nil
	}
	return slices.Compact([]string{key[:guidDigits] + strings.ToLower(key[guidDigits:]), key})
}

func isWindows(req debugfind.Request) bool {
	return req.Identity.Format == "PE" || req.Identity.Format == "" && isPDB(debugName(req))
}

func debugName(req debugfind.Request) string {
	return baseName(cmp.Or(req.Identity.DebugName, req.Name, req.Identity.Name))
}

func isPDB(name string) bool { return strings.EqualFold(filepath.Ext(name), ".pdb") }

func baseName(path string) string { return path[strings.LastIndexAny(path, `/\`)+1:] }

// isPlainName reports whether a base name from an input is safe in a path. Windows
// drops final dots and spaces, and takes a colon for a drive or a stream.
func isPlainName(name string) bool {
	return filepath.IsLocal(name) && len(name) <= 255 && strings.Trim(name, ". ") != "" &&
		utf8.ValidString(name) && !strings.Contains(name, ":") && !strings.ContainsFunc(name, unicode.IsControl)
}

func isHex(text string, least, most int) bool {
	return least <= len(text) && len(text) <= most && strings.Trim(text, "0123456789abcdefABCDEF") == ""
}
