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
// stripped or does not fit the mapping.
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
// If ctx ends first, the error is that of ctx and p is unchanged.
func Symbolize(ctx context.Context, p *profile.Profile, opts ...Option) error {
	c := newConfig(opts)
	return fillIn(ctx, p, func(groups []group, found answers) (failures []error) {
		for _, same := range byFile(groups) {
			if ctx.Err() != nil {
				break
			}
			failures = append(failures, c.resolveFile(ctx, same, found)...)
		}
		return failures
	})
}

// Fill is like [Symbolize], but asks r about each location's own address and
// opens nothing. It suits a resolver for the profiled process, which knows JIT
// code and deleted files too. Locations need no mapping.
func Fill(ctx context.Context, p *profile.Profile, r symbolize.Resolver) error {
	return fillIn(ctx, p, func(groups []group, found answers) (failures []error) {
		for _, g := range groups {
			err := g.resolve(ctx, r, func(addr uint64) (uint64, error) { return addr, nil }, found)
			if err != nil {
				failures = append(failures, &MappingError{g.mapping, err})
			}
		}
		return failures
	})
}

func fillIn(ctx context.Context, p *profile.Profile, resolve func([]group, answers) []error) error {
	found := answers{}
	failures := resolve(unsymbolized(p), found)
	if err := ctx.Err(); err != nil {
		return err
	}
	found.fill(p)
	return errors.Join(failures...)
}

// A group is the locations of one mapping that need frames.
type group struct {
	mapping   *profile.Mapping
	locations []*profile.Location
}

func unsymbolized(p *profile.Profile) (groups []group) {
	index := map[*profile.Mapping]int{}
	for _, l := range p.Location {
		if isSymbolized(l) {
			continue
		}
		i, ok := index[l.Mapping]
		if !ok {
			i, index[l.Mapping] = len(groups), len(groups)
			groups = append(groups, group{mapping: l.Mapping})
		}
		groups[i].locations = append(groups[i].locations, l)
	}
	return groups
}

// byFile lets a profile of many processes open each of their files once.
func byFile(groups []group) (files [][]group) {
	index := map[[2]string]int{}
	for _, g := range groups {
		if g.mapping == nil {
			continue
		}
		key := [2]string{g.mapping.File, strings.ToLower(g.mapping.BuildID)}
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
	openErr := c.use(ctx, groups[0].mapping, func(file *objfile.File, offsets convert.Offsets) error {
		file = symbolize.WithContext(ctx, file).(*objfile.File)
		for _, g := range groups {
			linkAddr, err := convert.LinkAddrs(file, offsets, g.mapping)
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
		// Nobody expects a file for the vDSO or anonymous memory.
		if openErr != nil && !(g.mapping.Unsymbolizable() && errors.Is(openErr, fs.ErrNotExist)) {
			failures = append(failures, &MappingError{g.mapping, openErr})
		}
	}
	return failures
}

// resolve returns the first error that is no miss. Some misses are normal, so
// one counts only if there was nothing else, and it says more than "not here".
func (g group) resolve(ctx context.Context, r symbolize.Resolver, translate func(uint64) (uint64, error), found answers) error {
	var failure, miss error
	note := func(err error) {
		if !errors.Is(err, symbolize.ErrNotFound) {
			failure = cmp.Or(failure, err)
		} else if why, ok := errors.AsType[symbolize.Miss](err); ok && why != symbolize.ErrBetweenSymbols {
			miss = cmp.Or(miss, err)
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
	if answered || g.mapping == nil {
		return failure
	}
	return cmp.Or(failure, miss)
}
