package objfile

import (
	"context"
	"io"
	"slices"
	"sync/atomic"

	"github.com/symkit/symkit/dwarfidx"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/pclntab"
	"github.com/symkit/symkit/symbolize/symtab"
)

// A Provider is a source of answers that a file may have. The built-in ones and
// those added with [Providers] are treated alike: each is opened on first need,
// listed by [File.Info], counted by [File.Memory], and closed with the file.
type Provider struct {
	Name string // what its frames have as their Source
	// HasLines puts the source before those that give only names, and lets a
	// store take the module for complete.
	HasLines bool
	// Open returns a resolver over the addresses that the file takes, which is
	// closed with the file if it is an [io.Closer]. An error that matches
	// [symbolize.ErrNotFound] means that this file has no such source. Open is
	// called as by [symbolize.NewLazy], and must not call the [File].
	Open func(ctx context.Context, t *Target) (symbolize.Resolver, error)

	// mayLackLines marks a source whose opening does not show that all code has lines.
	mayLackLines bool
}

// A Target is what a module offers to a [Provider].
type Target struct {
	// Source is how [File.Info] will list the provider. Open may correct it,
	// and HasLines, which starts as the provider's.
	Source
	HasLines bool

	file  *File
	image *image
}

// Identity returns the identity of the module, as [File.Identity] does.
func (t *Target) Identity() (debugfind.Identity, error) { return t.file.Identity() }

// Layout returns the layout of the module.
func (t *Target) Layout() *Layout { return t.file.Layout() }

// Section returns a section of the module, as [Container] describes.
func (t *Target) Section(name string) (*io.SectionReader, error) { return t.image.Section(name) }

// Find looks for a file that the source needs: by req.Name beside the module and
// in the [DebugDirs], then by build ID there, and then through the [Finders].
//
// It hands each candidate to take, which must check it, until that returns nil.
// That file stays open for as long as the module. If there is none, the error is
// [symbolize.ErrNoDebugFile], and [File.Info] tells where it looked.
func (t *Target) Find(ctx context.Context, req debugfind.Request, take func(*debugfind.File) error) error {
	f, taken := t.file, false
	req.Name = baseName(req.Name)
	s := f.newSearch(t.Name, req)
	err := s.run(ctx, f.namedPlaces(t.image, req.Name), func(found *debugfind.File) (bool, error) {
		if err := take(found); err != nil {
			return false, err
		}
		f.owned.add(found)
		f.account.Grant(section.Stored(found.Reader, found.Size))
		t.Path, taken = found.Path, true
		return true, nil
	})
	if err == nil && !taken {
		return symbolize.ErrNoDebugFile
	}
	return err
}

// hasAllLines is false for Go's table, which has none for C code.
func (t *Target) hasAllLines() bool { return t.HasLines && t.Name != pclntab.Source }

// A link is a provider in the chain of one file.
type link struct {
	Provider
	*symbolize.LazyResolver
	target atomic.Pointer[Target] // once it is open
}

func (f *File) newLink(m *image, p Provider) *link {
	l := &link{Provider: p}
	l.LazyResolver = symbolize.NewLazy(func(ctx context.Context) (symbolize.Resolver, error) {
		t := &Target{Source: Source{Name: p.Name, Path: m.name}, HasLines: p.HasLines, file: f, image: m}
		r, err := p.Open(ctx, t)
		if err != nil || r == nil {
			return nil, err
		}
		if closer, ok := r.(io.Closer); ok {
			f.owned.add(closer)
		}
		if _, inParts := r.(*debugMap); t.hasAllLines() && !inParts { // whose objects may all be gone
			f.foundLines.Store(true)
		}
		l.target.Store(t)
		return r, nil
	})
	return l
}

// link returns the first link of that name, or nil.
func (f *File) link(name string) *link {
	for _, l := range f.links {
		if l.Name == name {
			return l
		}
	}
	return nil
}

// table opens a link that gives a table of type T, under ctx.
func table[T symbolize.Resolver](ctx context.Context, l *link) (table T, err error) {
	if l == nil {
		return table, symbolize.ErrStripped
	}
	r, err := l.LazyResolver.Open(ctx)
	table, ok := r.(T)
	if err == nil && !ok {
		err = symbolize.ErrStripped
	}
	return table, err
}

// buildChain reads no table.
func (f *File) buildChain() {
	var lines, names []Link
	for _, p := range slices.Concat(f.main.Providers(), f.providers) {
		l, at := f.newLink(f.main, p), len(f.links)
		if p.HasLines {
			at = len(lines)
		}
		f.links = slices.Insert(f.links, at, l)
		next := Link{Name: p.Name, Resolver: l.LazyResolver}
		if p.Name == pltSource && f.main.native != nil {
			next.Resolver = &stubGate{source: l.LazyResolver, sections: f.main.stubSpans()}
		}
		if p.HasLines {
			lines = append(lines, next)
		} else {
			names = append(names, next)
		}
	}
	if f.namesOnly {
		f.asked = append(names, lines...)
	} else {
		f.asked = append(lines, names...)
	}
	for _, edit := range f.edits {
		f.asked = edit(f.asked)
	}
	f.addBounds()
	resolvers := make([]symbolize.Resolver, len(f.asked))
	for i, link := range f.asked {
		resolvers[i] = link.Resolver
	}
	f.chain = symbolize.Chain(resolvers...)
}

const exportsSource = "exports"

// nativeProviders lists the sources of an ELF, Mach-O or PE file.
func nativeProviders(mayBeGo bool, exports string) []Provider {
	providers := []Provider{
		{Name: pclntab.Source, HasLines: true, Open: func(ctx context.Context, t *Target) (symbolize.Resolver, error) {
			return t.image.native.goTable(ctx)
		}},
		{Name: dwarfidx.Source, HasLines: true, Open: openDebugInfo},
		{Name: symtab.StaticSource, Open: openStatic},
		{Name: exports, Open: func(ctx context.Context, t *Target) (symbolize.Resolver, error) {
			return t.image.native.exports(ctx)
		}},
		{Name: pltSource, Open: openStubs},
	}
	if !mayBeGo { // which spares a batch a whole pass
		return providers[1:]
	}
	return providers
}
