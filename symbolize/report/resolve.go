package report

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/symkit/symkit/internal/addrbits"
	"github.com/symkit/symkit/internal/parallel"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/store"
)

// Modules wait on disks and networks more than on cores.
const modulesAtOnce = 8

// A lookup is a frame and its answer.
type lookup struct {
	Frame
	symbolize.Result
	build *build
	addr  uint64 // before it is moved back, and in the space of the answer's Entry

	isData  bool // it asks for the name of a variable
	isProbe bool // it only helps to read other frames, and is not counted
}

// offset returns how far the address lies within its function, if that is known.
func (l *lookup) offset() (offset uint64, ok bool) {
	entry := l.Frames[len(l.Frames)-1].Entry
	if entry == 0 || entry > l.addr {
		return 0, false
	}
	return l.addr - entry, true
}

// resolve fails only when the context ends.
func (s *session) resolve(lookups []*lookup) error {
	var builds []*build
	byBuild := map[*build][]*lookup{}
	for _, l := range lookups {
		l.build = s.buildOf(l.Module)
		if byBuild[l.build] == nil {
			builds = append(builds, l.build)
		}
		byBuild[l.build] = append(byBuild[l.build], l)
	}
	var next atomic.Int64
	parallel.Run(min(len(builds), modulesAtOnce), func() {
		for i := next.Add(1) - 1; i < int64(len(builds)) && s.ctx.Err() == nil; i = next.Add(1) - 1 {
			s.resolveIn(builds[i], byBuild[builds[i]])
		}
	})
	return s.ctx.Err()
}

// A handle is a store's Module or Index.
type handle interface {
	symbolize.Resolver
	Relative() symbolize.Resolver
	AddrOfOffset(offset uint64) (uint64, error)
}

func (s *session) resolveIn(b *build, lookups []*lookup) {
	if err := s.prepare(b); err != nil {
		fail(lookups, err)
		return
	}
	file := b.file.WithContext(s.ctx).(*store.Module)
	var h handle = file
	if b.index != nil {
		h = b.index.WithContext(s.ctx).(handle)
	}
	var linked, relative, bySymbol, data []*lookup
	for _, l := range lookups {
		l.addr = clearHighBits(l.Frame)
		switch l.Kind {
		case LinkTime:
			if l.isData {
				data = append(data, l)
			} else {
				linked = append(linked, l)
			}
		case Relative:
			relative = append(relative, l)
		case FileOffset:
			l.addr, l.Err = h.AddrOfOffset(l.Addr)
			l.Err = asLack(l.Err)
			linked = append(linked, l)
		case FromSymbol:
			linked, bySymbol = append(linked, l), append(bySymbol, l)
		default:
			l.Err = &symbolize.UnsupportedError{Section: "frame", Feature: fmt.Sprintf("address kind %d", l.Kind)}
		}
	}
	arch := b.Arch
	if bySymbol != nil || data != nil || b.IsAnonymous() {
		err := file.Use(func(f *objfile.File) error {
			id, _ := f.Identity()
			arch = cmp.Or(id.Arch, arch)
			s.findVariables(f, data)
			return findSymbols(f, bySymbol)
		})
		if b.index != nil && bySymbol != nil && errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%w: %w", errNeedsFile, err)
		}
		fail(slices.Concat(bySymbol, data), err)
	}
	hasModeBit := addrbits.HasModeBit(arch)
	if all := slices.Concat(linked, relative); arch == "" && slices.ContainsFunc(all, isOddReturn) {
		bits, err := h.Relative().(addrbits.Source).IgnoredBits()
		fail(all, err)
		hasModeBit = bits.Mode != 0
	}
	checkPages(linked, hasModeBit)
	s.batch(h, linked, hasModeBit)
	s.batch(h.Relative(), relative, hasModeBit)
}

// isOddReturn reports whether moving back by 1 might only clear the bit that selects Thumb.
func isOddReturn(l *lookup) bool { return l.Err == nil && l.Return && l.addr&1 != 0 }

func fail(lookups []*lookup, err error) {
	if err == nil {
		return
	}
	if errors.Is(err, fs.ErrPermission) && !errors.Is(err, debugfind.ErrTryAgain) {
		err = lack{err}
	}
	err = asLack(err)
	for _, l := range lookups {
		l.Err = err
	}
}

// clearHighBits removes a memory tag, and from a relative address what is left of
// a signature after the base was subtracted.
func clearHighBits(f Frame) uint64 {
	if f.Kind == Relative && strings.HasPrefix(f.Module.Arch, "arm64") {
		return addrbits.Unsigned(f.Addr, 0)
	}
	return addrbits.TagOf(f.Module.Arch).Strip(f.Addr)
}

// checkPages refuses a whole module if one address shows it to be another build.
// Loading moves code by whole pages.
func checkPages(lookups []*lookup, hasModeBit bool) {
	mask := uint64(4096 - 1)
	if hasModeBit {
		mask &^= 1
	}
	for _, l := range lookups {
		if l.Err == nil && l.PC != 0 && l.Module.IsAnonymous() && (l.PC^l.addr)&mask != 0 {
			fail(lookups, fmt.Errorf("%w: it has %#x where the process had %#x", debugfind.ErrMismatch, l.addr, l.PC))
			return
		}
	}
}

func (s *session) batch(r symbolize.Resolver, lookups []*lookup, hasModeBit bool) {
	lookups = slices.DeleteFunc(lookups, func(l *lookup) bool { return l.Err != nil })
	if len(lookups) == 0 {
		return
	}
	addrs := make([]uint64, len(lookups))
	for i, l := range lookups {
		if hasModeBit {
			l.addr &^= 1
		}
		addrs[i] = l.addr
		if l.Return && l.addr != 0 {
			addrs[i]--
		}
	}
	if s.Demangle != nil {
		r = symbolize.MapFrames(r, func(frames []symbolize.Frame) {
			for i := range frames {
				frames[i].Function = s.Demangle(frames[i].Function)
			}
		})
	}
	results, err := symbolize.Batch(s.ctx, r, addrs)
	fail(lookups, err)
	for i, result := range results {
		lookups[i].Frames = result.Frames
		fail(lookups[i:i+1], result.Err)
	}
}
