package objfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"path/filepath"

	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
)

const debugLinkSection = ".gnu_debuglink"

// debugFile returns the separate debug file of a file without DWARF, or nil.
func (f *File) debugFile(ctx context.Context) *image {
	m, _ := f.searchDebugFile(ctx)
	return m
}

func (f *File) searchDebugFile(ctx context.Context) (*image, error) {
	m, err := f.debug.GetContext(ctx, func(m **image) error { return f.findDebugFile(ctx, m) })
	if err != nil {
		return nil, err
	}
	return *m, nil
}

// findDebugFile looks where GDB does. It goes on past a file that has only
// symbols, in case another has lines. It fails only if another try may do better.
func (f *File) findDebugFile(ctx context.Context, best **image) error {
	if f.main.hasDWARF || f.noSearch {
		return nil
	}
	want, err := f.Identity()
	if err != nil {
		return err
	}
	link, err := f.main.debugLink(ctx)
	if err != nil && !symbolize.IsPermanent(err) {
		return err
	}
	name := cmp.Or(link.name, fileName(debugfind.Debug, want))
	s := f.newSearch(string(debugfind.Debug), debugfind.Request{Kind: debugfind.Debug, Name: name, Identity: want})
	if err != nil {
		f.record(s.what, f.main.name, err)
	}
	check := func(m *image) error {
		if err := matchDebugFile(ctx, m, want, link); err != nil {
			return err
		}
		if !m.hasLines() && (*best != nil || m.native != nil && m.native.symbolCount() == 0) {
			return errNoDebugInfo
		}
		if m.native == nil {
			return nil
		}
		return m.native.checkWhole()
	}
	local := debugfind.Chain(paths(f.dSYMPlaces()), f.buildIDDirs(), paths(except(f.main, f.debugLinkPlaces(link.name))))
	err = s.runIn(ctx, local, func(found *debugfind.File) (bool, error) {
		m, err := f.adopt(found, check)
		if err != nil {
			return false, err
		}
		*best = m
		return m.hasLines(), nil
	})
	if *best != nil && (*best).hasLines() {
		f.foundLines.Store(true)
	}
	return err
}

// matchDebugFile prefers the build ID: the checksum takes reading the whole
// file, and no longer fits once that has been compressed.
func matchDebugFile(ctx context.Context, m *image, want debugfind.Identity, link debugLink) error {
	has, err := m.Identity()
	if err != nil && !symbolize.IsPermanent(err) {
		return err
	}
	if m.native != nil { // a hash of a page of code is too weak where there is better
		want.BreakpadID = ""
	}
	if link.name == "" || m.native == nil || len(want.BuildID) > 0 && len(has.BuildID) > 0 {
		if want.DebugID() == "" && want.GoBuildID == "" {
			return fmt.Errorf("%w, for all that can be told: the program has no ID", ErrMismatch)
		}
		want.CodeID = "" // which a PE file may share with any other that has no time stamp
		return debugfind.Match(want, has)
	}
	sum := crc32.NewIEEE()
	if m.size/2 > m.stored+1<<20 {
		return errors.New("it is mostly holes, so its checksum is not worth reading")
	}
	contents, release := m.contents.Under(ctx)
	defer release()
	if _, err := io.Copy(sum, io.NewSectionReader(contents, 0, m.size)); err != nil {
		return err
	}
	if sum.Sum32() != link.checksum {
		return fmt.Errorf("%w: its checksum is %08x, not %08x", ErrMismatch, sum.Sum32(), link.checksum)
	}
	return nil
}

type debugLink struct {
	name     string
	checksum uint32
}

func (m *image) debugLink(ctx context.Context) (debugLink, error) {
	if !m.hasSection(debugLinkSection) {
		return debugLink{}, nil
	}
	c, err := m.read(ctx, debugLinkSection)
	if err != nil {
		return debugLink{}, err
	}
	name := string(c.CString())
	c.Skip(uint64(-c.Pos & 3))
	link := debugLink{name: filepath.Base(name), checksum: c.U32()}
	if c.Short() || name == "" {
		return debugLink{}, &symbolize.DamageError{Section: debugLinkSection, Cause: "it lacks a name or a checksum"}
	}
	return link, nil
}

func (f *File) debugLinkPlaces(name string) (places []regular.Path) {
	if name == "" {
		return nil
	}
	for _, at := range f.main.aliases() {
		places = append(places, at.Beside(name), at.Beside(".debug", name))
		folder := filepath.Dir(at.Name)[len(filepath.VolumeName(at.Name)):]
		for _, dir := range f.debugDirs {
			places = append(places, f.inRoot(dir, folder, name))
		}
	}
	for _, dir := range f.debugDirs {
		places = append(places, f.inRoot(dir, name))
	}
	return places
}
