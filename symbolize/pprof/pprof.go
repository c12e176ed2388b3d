package pprof

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/pprof/internal/convert"
)

// A MappingError tells why some or all locations of a mapping got no frames.
//
// Err matches [fs.ErrNotExist] if no file was found, [objfile.ErrMismatch] if
// one was refused, and [symbolize.ErrNotFound] if the file was read but is
// stripped or does not fit the mapping. If the mapping has no path, as the
// kernel's does not, and no file was found, it matches both the first and the last.
type MappingError struct {
	Mapping *profile.Mapping // nil for locations that have none
	Err     error
}

func (e *MappingError) Error() string {
	if e.Mapping == nil {
		return "locations without a mapping: " + e.Err.Error()
	}
	return cmp.Or(e.Mapping.File, fmt.Sprint("mapping ", e.Mapping.ID)) + ": " + e.Err.Error()
}

func (e *MappingError) Unwrap() error { return e.Err }

// Symbolize fills in the locations of p that have no function name yet, from
// the files that its mappings name. It opens only files that it needs.
//
// A mapping that fails spoils no other. The error joins a [*MappingError] for
// each, as [errors.Join] does, and p is valid and filled in as far as could be.
// A mapping of which nothing is named has failed, unless it is one that has no
// file, such as the vDSO or anonymous memory.
// If ctx ends first, the error is that of ctx and p is unchanged.
func Symbolize(ctx context.Context, p *profile.Profile, opts ...Option) error {
	c := newConfig(opts)
	return fillIn(ctx, p, func(groups []group, found answers) (failures []error) {
		mappings := p.Mapping
		if len(mappings) == 0 {
			mappings = []*profile.Mapping{unknownMapping}
		}
		c.chooseBinary(mappings)
		for _, same := range c.byFile(groups, len(p.Mapping) == 0) {
			if ctx.Err() != nil {
				break
			}
			failures = append(failures, c.resolveFile(ctx, same, found)...)
		}
		return failures
	})
}

// unknownMapping stands in where a profile has no mappings. It takes link-time addresses.
var unknownMapping = new(profile.Mapping)

// Fill is like [Symbolize], but asks r about each location's own address and
// opens nothing. It suits a resolver for the profiled process, which knows JIT
// code and deleted files too. Locations need no mapping.
func Fill(ctx context.Context, p *profile.Profile, r symbolize.Resolver) error {
	return fillIn(ctx, p, func(groups []group, found answers) (failures []error) {
		for _, g := range groups {
			err := g.resolve(ctx, r, func(addr uint64) (uint64, error) { return addr, nil }, found)
			// Stray addresses, outside every mapping, are normal in a process.
			isStray := g.mapping == nil && len(p.Mapping) > 0 && errors.Is(err, symbolize.ErrNotFound)
			if err != nil && !isStray {
				failures = append(failures, &MappingError{g.mapping, err})
			}
		}
		return failures
	})
}

func fillIn(ctx context.Context, p *profile.Profile, resolve func([]group, answers) []error) error {
	found := answers{}
	undo := restoreCLeaves(p)
	failures := resolve(unsymbolized(p), found)
	if err := ctx.Err(); err != nil {
		undo()
		return err
	}
	found.fill(p)
	return errors.Join(failures...)
}

// A group is the locations of one mapping that need frames.
type group struct {
	mapping   *profile.Mapping
	locations []*profile.Location
	hasNames  bool // other locations of the mapping are symbolized already
}

func (g group) mapped() *profile.Mapping { return cmp.Or(g.mapping, unknownMapping) }

func unsymbolized(p *profile.Profile) (groups []group) {
	index := map[*profile.Mapping]int{}
	hasNames := map[*profile.Mapping]bool{}
	for _, l := range p.Location {
		if isSymbolized(l) {
			hasNames[l.Mapping] = true
			continue
		}
		i, ok := index[l.Mapping]
		if !ok {
			i, index[l.Mapping] = len(groups), len(groups)
			groups = append(groups, group{mapping: l.Mapping})
		}
		groups[i].locations = append(groups[i].locations, l)
	}
	for i := range groups {
		groups[i].hasNames = hasNames[groups[i].mapping]
	}
	return groups
}

// byFile lets a profile of many processes open each of their files once.
func (c *config) byFile(groups []group, withUnmapped bool) (files [][]group) {
	type fileKey struct {
		path, id string
		isMain   bool
	}
	index := map[fileKey]int{}
	for _, g := range groups {
		if g.mapping == nil && !withUnmapped {
			continue
		}
		m := g.mapped()
		key := fileKey{m.File, strings.ToLower(m.BuildID), c.isMain(m)}
		i, ok := index[key]
		if !ok {
			i, index[key] = len(files), len(files)
			files = append(files, nil)
		}
		files[i] = append(files[i], g)
	}
	return files
}

func (c *config) resolveFile(ctx context.Context, groups []group, found answers) (failures []error) {
	first := groups[0].mapped()
	openErr := c.use(ctx, first, func(file *objfile.File, offsets convert.Offsets) error {
		file = symbolize.WithContext(ctx, file).(*objfile.File)
		if err := checkOtherID(first, file); err != nil {
			return err
		}
		for _, g := range groups {
			m := *g.mapped()
			if c.isMain(first) && convert.NamesKernel(c.binary) {
				m.File = c.binary
			}
			linkAddr, err := convert.LinkAddrs(file, offsets, &m)
			if err == nil {
				err = g.resolve(ctx, file, linkAddr, found)
			}
			if err != nil {
				failures = append(failures, &MappingError{g.mapping, err})
			}
		}
		return nil
	})
	for _, g := range groups {
		err := openErr
		if errors.Is(err, fs.ErrNotExist) && first.Unsymbolizable() && !c.isMain(first) {
			err = g.withoutFile()
		}
		if err != nil {
			failures = append(failures, &MappingError{g.mapping, err})
		}
	}
	return failures
}

// withoutFile tells what is amiss with a mapping that names no file to open.
func (g group) withoutFile() error {
	m := g.mapped()
	isModule := m.BuildID != "" && !strings.Contains(m.File, "vdso")
	if g.hasNames || m.File != "" && !convert.NamesKernel(m.File) && !isModule {
		return nil // nobody expects a file for the vDSO or anonymous memory
	}
	return fmt.Errorf("%w: the profile gives no path, and a matching %w", symbolize.ErrNotFound, fs.ErrNotExist)
}

// resolve returns the first error that is no miss. Some misses are normal, so
// one counts only if there was nothing else.
func (g group) resolve(ctx context.Context, r symbolize.Resolver, translate func(uint64) (uint64, error), found answers) error {
	var failure, miss, plainMiss error
	note := func(err error) {
		if !errors.Is(err, symbolize.ErrNotFound) {
			failure = cmp.Or(failure, err)
		} else if why, ok := errors.AsType[symbolize.Miss](err); ok && why != symbolize.ErrBetweenSymbols {
			miss = cmp.Or(miss, err)
		} else {
			plainMiss = cmp.Or(plainMiss, err)
		}
	}
	asked, addrs := make([]*profile.Location, 0, len(g.locations)), make([]uint64, 0, len(g.locations))
	for _, l := range g.locations {
		if addr, err := translate(l.Address); err != nil {
			note(err)
		} else {
			asked, addrs = append(asked, l), append(addrs, addr)
		}
	}
	results, err := symbolize.Batch(ctx, r, addrs)
	if err != nil {
		return err
	}
	answered := false
	for i, result := range results {
		if result.Err != nil {
			note(result.Err)
		} else {
			found[asked[i]], answered = result.Frames, true
		}
	}
	switch {
	case answered || failure != nil:
		return failure
	case g.hasNames && g.mapping == nil:
		return nil
	case miss != nil || g.hasNames: // what an earlier pass has left between symbols is no news
		return miss
	}
	return fmt.Errorf("none of its addresses has a name: %w", plainMiss)
}
