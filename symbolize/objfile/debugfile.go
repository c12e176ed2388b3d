package objfile

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"path/filepath"
	"slices"

	"github.com/symkit/symkit/symbolize"
)

const (
	debugLinkSection = ".gnu_debuglink"
	forDebugFile     = "debug file"
)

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
	if f.main.hasDWARF {
		return nil
	}
	id, err := f.main.buildID()
	if err != nil && !symbolize.IsPermanent(err) {
		return err
	}
	link, err := f.main.debugLink(ctx)
	if err != nil && !symbolize.IsPermanent(err) {
		return err
	}
	if f.forget(forDebugFile); err != nil {
		f.record(forDebugFile, f.main.at, err)
	}
	s := search{File: f, what: forDebugFile, ctx: ctx, tried: slices.Clone(f.main.aliases()), check: func(m *image) error {
		if err := matchDebugFile(ctx, m, id, link); err != nil {
			return err
		}
		if !m.hasDWARF && (*best != nil || m.symbolCount() == 0) {
			return errors.New("it has no debug information")
		}
		return m.checkWhole()
	}}
	for _, at := range slices.Concat(f.main.debugPlaces(f), f.buildIDPlaces(id), f.debugLinkPlaces(link.name)) {
		if m := s.try(at); m != nil {
			if *best = m; m.hasDWARF {
				return nil
			}
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if *best == nil && s.passing != nil {
		return s.passing
	}
	*best = cmp.Or(s.askFinder(id), *best)
	return nil
}

// matchDebugFile prefers the build ID: the checksum takes reading the whole
// file, and no longer fits once that has been compressed.
func matchDebugFile(ctx context.Context, m *image, id []byte, link debugLink) error {
	own, err := m.buildID()
	if err != nil && !symbolize.IsPermanent(err) {
		return err
	}
	if link.name == "" || len(id) > 0 && len(own) > 0 {
		if !bytes.Equal(own, id) {
			return wrongID(own, id)
		}
		return nil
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

func (f *File) debugLinkPlaces(name string) (places []place) {
	if name == "" {
		return nil
	}
	for _, at := range f.main.aliases() {
		places = append(places, at.beside(name), at.beside(".debug", name))
		folder := filepath.Dir(at.path)[len(filepath.VolumeName(at.path)):]
		for _, dir := range f.debugDirs {
			places = append(places, f.inRoot(dir, folder, name))
		}
	}
	for _, dir := range f.debugDirs {
		places = append(places, f.inRoot(dir, name))
	}
	return places
}
