package report

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"strings"

	"github.com/symkit/symkit/internal/format/zipfile"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/internal/candidates"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/store"
)

// Each module costs a search, perhaps over a network.
const maxModules = 4096

// Longer names and IDs are not kept, since a log may go on for good.
const maxName = 4096

// ErrNoID means that a report gives no ID for a module, and no path that may be
// opened. [Symbolizer.Known] can say which build it is.
var ErrNoID = errors.New("the report gives no ID to find it by")

var (
	errTooMany = fmt.Errorf("the limits are %d modules, %d bytes for a name or ID, and %d frames at once", maxModules, maxName, maxLookups)

	// beyondLimits stands for all the modules that were not looked for.
	beyondLimits = &build{Module: named("further modules")}
)

// A build is a module of the report, with the store's handles for it.
type build struct {
	Module
	file  *store.Module
	index *store.Index // nil if the file answers

	named    int  // frames that got an answer
	hasLines bool // in any of those
}

type moduleKey struct {
	id         store.Key
	name, path string
	offset     uint64
}

// buildOf opens nothing.
func (s *session) buildOf(m Module) *build {
	if max(len(m.Name), len(m.Path), len(m.Arch), len(m.BuildID)) > maxName {
		return beyondLimits
	}
	key := moduleKey{id: store.IdentityKey(m.Identity)}
	if m.IsAnonymous() {
		key.name, key.path, key.offset = m.Name, m.Path, m.ArchiveOffset
	}
	if b, ok := s.builds[key]; ok {
		// ThreadSanitizer gives the whole path only in its last line.
		if b.Path == baseName(b.Path) && m.Path != baseName(m.Path) {
			b.Path, b.file = strings.Clone(m.Path), nil
		}
		return b
	}
	if len(s.builds) == maxModules {
		return beyondLimits
	}
	// The strings would keep their whole line alive.
	m.Name, m.Path, m.Arch = strings.Clone(m.Name), strings.Clone(m.Path), strings.Clone(m.Arch)
	key.name, key.path = strings.Clone(key.name), strings.Clone(key.path)
	s.builds[key] = &build{Module: m}
	return s.builds[key]
}

// prepare gives b its handles, or tells why there is nothing to look for.
func (s *session) prepare(b *build) error {
	if b == beyondLimits {
		return errTooMany
	}
	if b.file != nil {
		return nil
	}
	want := b.Identity
	known, isKnown := s.known(b.Module)
	if isKnown && b.IsAnonymous() {
		want = known.Identity
	}
	var places []debugfind.Finder
	if known.Path != "" {
		places = append(places, debugfind.Path("", known.Path))
	}
	if s.OpenPaths && b.Path != "" {
		places = append(places, reportedPath{s.Root, b.Module})
	}
	if want.IsAnonymous() && places == nil {
		return lack{ErrNoID}
	}
	first, options := debugfind.Chain(places...), s.Options
	source := store.Build{Key: store.IdentityKey(want), Open: func(ctx context.Context) (*objfile.File, error) {
		return open(ctx, want, first, options)
	}}
	b.file = s.store.ModuleOf(source)
	if s.Indexed && !b.IsAnonymous() {
		b.index = s.store.IndexOf(source)
	}
	return nil
}

func open(ctx context.Context, want debugfind.Identity, first debugfind.Finder, options []objfile.Option) (file *objfile.File, err error) {
	if !want.IsAnonymous() {
		return objfile.OpenBuild(ctx, want, first, options...)
	}
	search := candidates.Search{Request: debugfind.Request{Kind: debugfind.Binary, Identity: want}}
	if search.Run(ctx, first, func(found *debugfind.File) (_ bool, err error) {
		file, err = objfile.OpenFound(found, want, options...)
		return true, err
	}) {
		return file, nil
	}
	return nil, errors.Join(ctx.Err(), search.Err())
}

// known returns the caller's build for a module.
func (s *session) known(m Module) (Module, bool) {
	for _, k := range s.Known {
		if m.IsAnonymous() && hasName(k, m) || !m.IsAnonymous() && debugfind.Match(m.Identity, k.Identity) == nil {
			return k, true
		}
	}
	return Module{}, false
}

// The names of modules that a report does not name itself.
const (
	kernelName    = "vmlinux"
	goProgramName = "the Go program"
)

func hasName(known, m Module) bool {
	switch {
	case m.Name == goProgramName:
		return known.GoBuildID != ""
	case m.Name == kernelName:
		return strings.HasPrefix(known.Name, kernelName)
	case strings.HasSuffix(m.Name, ".ko"): // the kernel spells each dash as an underscore
		return strings.ReplaceAll(strings.TrimSuffix(known.Name, ".debug"), "-", "_") == m.Name
	case strings.HasSuffix(m.Name, ".apk"):
		return m.ArchiveOffset != 0 && known.ArchiveOffset == m.ArchiveOffset
	}
	return m.Name != "" && known.Name == m.Name
}

// A reportedPath offers the file that a report names.
type reportedPath struct {
	root string
	Module
}

func (p reportedPath) Find(ctx context.Context, req debugfind.Request) iter.Seq2[*debugfind.File, error] {
	path := p.Path
	// What follows "!" is the library's soname, which need not be the member's name.
	if archive, _, _ := strings.Cut(path, "!"); p.ArchiveOffset != 0 {
		member, err := p.memberOf(ctx, archive)
		if err != nil {
			return func(yield func(*debugfind.File, error) bool) { yield(nil, err) }
		}
		path = zipfile.Join(archive, member)
	}
	return debugfind.Path(p.root, path).Find(ctx, req)
}

// memberOf takes any offset within a member, since old systems print that of the mapping.
func (p reportedPath) memberOf(ctx context.Context, archive string) (string, error) {
	for file, err := range debugfind.Path(p.root, archive).Find(ctx, debugfind.Request{}) {
		if err != nil {
			return "", err
		}
		members, err := zipfile.Mappable(file.Reader, file.Size)
		file.Close()
		for _, m := range members {
			if p.ArchiveOffset-uint64(m.Offset) < uint64(m.Size) {
				return m.Name, nil
			}
		}
		if err == nil {
			err = fmt.Errorf("no library is at offset %#x", p.ArchiveOffset)
		}
		return "", &fs.PathError{Op: "open", Path: archive, Err: lack{err}}
	}
	return "", fs.ErrNotExist
}
