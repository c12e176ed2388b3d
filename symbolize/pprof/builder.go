package pprof

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/symkit/symkit/internal/parallel"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/proc"
	"github.com/symkit/symkit/symbolize/store"
)

// A Builder makes a profile of stacks as they arrive, from any number of processes.
// It ties each address to its mapping at once, and looks up the names at the end.
// It is not safe for concurrent use.
//
// Processes that map the same part of a file share one mapping in the profile, with
// the addresses of the first. So a Builder grows with the code that ran, not with
// the number of processes or samples.
type Builder struct {
	profile   *profile.Profile
	mappings  map[mappingKey]*pinned
	pinned    []*pinned // the same, in order
	locations map[locationKey]*profile.Location
	samples   map[string]*profile.Sample
	named     answers // at once, as JIT code must be
	failure   error   // the first that belongs to no mapping

	// These are reused, so that a known stack allocates nothing.
	stack  []*profile.Location
	frames []symbolize.Frame
	key    []byte
}

// A Sample is one stack and its weight.
type Sample struct {
	// Stack is the interrupted address and then return addresses, from which the
	// Builder subtracts 1. After the addresses of a 64-bit kernel, the first in user
	// space counts as interrupted too.
	Stack  []uint64
	Values []int64 // one for each sample type
	Labels map[string]string
}

type mappingKey struct {
	file         store.Key
	path         string
	offset, size uint64
	inode        uint64 // only for a file that has no key
	isFound      bool
}

type pinned struct {
	group
	pin proc.Pin
	err error // why the file was not found
}

type locationKey struct {
	mapping *pinned
	addr    uint64
	frame   symbolize.Frame // of JIT code, since other code may follow at its address
}

// NewBuilder returns a Builder that adds to p, which has sample types, a period and
// the like, but no samples, locations or mappings yet.
func NewBuilder(p *profile.Profile) *Builder {
	return &Builder{
		profile: p, named: answers{},
		mappings: map[mappingKey]*pinned{}, locations: map[locationKey]*profile.Location{}, samples: map[string]*profile.Sample{},
	}
}

// Add counts a sample of the process as it was in at, and keeps no part of s.
//
// It opens each file at the first address in it: see [proc.Snapshot.Pin]. An address
// in no file is named at once, by the process's JIT or by the resolver of [proc.JIT],
// which can be the kernel's. The error is only for a wrong number of values.
func (b *Builder) Add(at proc.Snapshot, s Sample) error {
	if len(s.Values) != len(b.profile.SampleType) {
		return fmt.Errorf("a sample has %d values, and the profile %d sample types", len(s.Values), len(b.profile.SampleType))
	}
	const kernelHalf = 1 << 63
	b.stack, b.key = b.stack[:0], binary.AppendUvarint(b.key[:0], uint64(len(s.Stack)))
	for i, addr := range s.Stack {
		if isInterrupted := i == 0 || s.Stack[i-1] >= kernelHalf && addr < kernelHalf; !isInterrupted && addr > 0 {
			addr-- // into the call, since what follows may be another line or function
		}
		l := b.location(at, addr)
		b.stack, b.key = append(b.stack, l), binary.AppendUvarint(b.key, l.ID)
	}
	b.key = appendLabels(b.key, s.Labels)
	sample := b.samples[string(b.key)]
	if sample == nil {
		sample = &profile.Sample{Location: slices.Clone(b.stack), Value: make([]int64, len(s.Values)), Label: labelsOf(s)}
		b.samples[string(b.key)], b.profile.Sample = sample, append(b.profile.Sample, sample)
	}
	for i, value := range s.Values {
		sample.Value[i] += value
	}
	return nil
}

func appendLabels(key []byte, labels map[string]string) []byte {
	names := make([]string, 0, 8)
	for name := range labels {
		names = append(names, name)
	}
	slices.Sort(names)
	for _, name := range names {
		for _, text := range [...]string{name, labels[name]} {
			key = append(binary.AppendUvarint(key, uint64(len(text))), text...)
		}
	}
	return key
}

func labelsOf(s Sample) map[string][]string {
	if len(s.Labels) == 0 {
		return nil
	}
	labels := map[string][]string{}
	for name, value := range s.Labels {
		labels[name] = []string{value}
	}
	return labels
}

func (b *Builder) location(at proc.Snapshot, addr uint64) *profile.Location {
	key := locationKey{addr: addr}
	pin, err := at.Pin(addr)
	b.frames = b.frames[:0]
	if err != nil {
		b.frames, err = at.Resolve(b.frames, addr)
	}
	switch {
	case len(b.frames) > 0:
		key.frame = b.frames[0]
	case err == nil || hasFile(err):
		key.mapping = b.mapping(pin, err)
		key.addr += key.mapping.mapping.Start - pin.Mapping.Start
	case !errors.Is(err, symbolize.ErrNotFound) && !errors.Is(err, proc.ErrExited),
		errors.Is(err, proc.ErrForgotten), errors.Is(err, proc.ErrUncertain): // stray addresses are normal, and these are not
		b.failure = cmp.Or(b.failure, err)
	}
	l := b.locations[key]
	if l != nil {
		return l
	}
	l = &profile.Location{ID: uint64(len(b.locations) + 1), Address: key.addr}
	b.locations[key], b.profile.Location = l, append(b.profile.Location, l)
	if m := key.mapping; m != nil {
		l.Mapping, m.locations = m.mapping, append(m.locations, l)
	} else if len(b.frames) > 0 {
		b.named[l] = slices.Clone(b.frames)
	}
	return l
}

func hasFile(err error) bool {
	failure, ok := err.(*proc.AddrError)
	return ok && failure.Location != proc.Location{}
}

func (b *Builder) mapping(pin proc.Pin, err error) *pinned {
	m := &pin.Mapping
	key := mappingKey{file: pin.Key, path: m.Path, offset: m.Offset, size: m.End - m.Start, isFound: err == nil}
	if key.file == (store.Key{}) {
		key.inode = m.Inode
	}
	known := b.mappings[key]
	if known == nil {
		known = &pinned{pin: pin, err: errors.Unwrap(err)}
		known.mapping = &profile.Mapping{Start: m.Start, Limit: m.End, Offset: m.Offset, File: m.Path, BuildID: m.BuildID}
		b.mappings[key], b.pinned = known, append(b.pinned, known)
	}
	return known
}

// Finish looks up the names, several files at once, and returns the profile. The
// processes may have gone, but the store that has their files must be open: the
// caller's, or else that of the [proc.Space] or [proc.Processes].
//
// Its errors are those of [Symbolize]. If ctx ends first there is no profile, and
// Finish can be called again. After any other outcome the Builder is spent.
func (b *Builder) Finish(ctx context.Context) (*profile.Profile, error) {
	found, failures := make([]answers, len(b.pinned)), make([]error, len(b.pinned))
	err := parallel.Do(ctx, len(b.pinned), func() func(int) {
		return func(i int) { found[i], failures[i] = b.pinned[i].symbolize(ctx) }
	})
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	p := b.profile
	for i, m := range b.pinned {
		maps.Copy(b.named, found[i])
		p.Mapping = append(p.Mapping, m.mapping)
	}
	// pprof takes the first mapping for the program.
	if i := slices.IndexFunc(p.Mapping, isProgram); i > 0 {
		p.Mapping[0], p.Mapping[i] = p.Mapping[i], p.Mapping[0]
	}
	for i, m := range p.Mapping {
		m.ID = uint64(i + 1)
	}
	b.named.fill(p)
	if b.failure != nil {
		failures = append(failures, &MappingError{Err: b.failure})
	}
	return p, errors.Join(failures...)
}

func isProgram(m *profile.Mapping) bool {
	return !m.Unsymbolizable() && !strings.Contains(baseName(m), ".so")
}

func (m *pinned) symbolize(ctx context.Context) (answers, error) {
	found, err := answers{}, m.err
	if err == nil {
		err = m.resolve(ctx, m.pin, func(addr uint64) (uint64, error) { return addr, nil }, found)
	}
	if err == nil || m.mapping.Unsymbolizable() && errors.Is(err, symbolize.ErrNotFound) { // nobody expects a file for the vDSO
		return found, nil
	}
	return found, &MappingError{m.mapping, err}
}
