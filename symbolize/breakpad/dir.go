package breakpad

import (
	"context"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/symkit/symkit/symbolize/debugfind"
)

// Dir returns a finder of the debug files in a folder that is laid out as
// Breakpad's tools expect: NAME/DEBUGID/NAME.sym, or app.pdb/DEBUGID/app.sym.
// Whoever opens those needs [Format].
//
// It tries the names in the request, and then every NAME in the folder, so a build
// ID alone is enough. Neither a request nor a symbolic link leads outside.
func Dir(path string) debugfind.Finder {
	// The search may come after a change of directory.
	if absolute, err := filepath.Abs(path); err == nil {
		return dir(absolute)
	}
	return dir(filepath.Clean(path))
}

type dir string

func (d dir) Find(ctx context.Context, req debugfind.Request) iter.Seq2[*debugfind.File, error] {
	return func(yield func(*debugfind.File, error) bool) {
		ids := debugIDs(req.Identity)
		if req.Kind != debugfind.Debug || len(ids) == 0 {
			return
		}
		offer := func(name, id string) (more bool) {
			for file, err := range debugfind.Path(string(d), pathOf(name, id)).Find(ctx, req) {
				if !yield(file, err) {
					return false
				}
			}
			return true
		}

		names := namesIn(req)
		for _, name := range names {
			for _, id := range ids {
				if !offer(name, id) {
					return
				}
			}
		}

		entries, err := os.ReadDir(string(d))
		if err != nil && !yield(nil, err) {
			return
		}
		for _, entry := range entries {
			if err := ctx.Err(); err != nil {
				yield(nil, err)
				return
			}
			for _, id := range ids {
				// Places that lack the ID would only flood the record of the search.
				if slices.Contains(names, entry.Name()) || !d.has(entry.Name(), id) {
					continue
				}
				if !offer(entry.Name(), id) {
					return
				}
			}
		}
	}
}

func (d dir) has(name, id string) bool {
	_, err := os.Lstat(filepath.Join(string(d), name, id))
	return err == nil
}

func pathOf(name, id string) string {
	stem := name
	if ext := filepath.Ext(name); strings.EqualFold(ext, ".pdb") {
		stem = strings.TrimSuffix(name, ext)
	}
	return filepath.Join(name, id, stem+".sym")
}

// namesIn returns the names in req that are safe as one element of a path.
func namesIn(req debugfind.Request) (names []string) {
	for _, name := range []string{req.Name, req.Identity.DebugName, req.Identity.Name} {
		isSafe := filepath.IsLocal(name) && name != "." && !strings.ContainsAny(name, "/\\\x00")
		if isSafe && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// debugIDs returns the IDs that a build may be filed under, as folders spell them.
// A build ID gives a different one for each format, which the caller may not know.
func debugIDs(build debugfind.Identity) (ids []string) {
	formats := []string{build.Format}
	switch {
	case build.Format == "" && len(build.BuildID) == 16:
		formats = append(formats, "Mach-O")
	case build.Format == "" && len(build.BuildID) == 20:
		formats = append(formats, "PE")
	}
	for _, format := range formats {
		build.Format = format
		if guid, age, ok := parseDebugID(build.DebugID()); ok {
			ids = append(ids, formatDebugID(guid, age))
		}
	}
	return slices.Compact(ids)
}
