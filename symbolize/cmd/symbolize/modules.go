package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/store"
	"github.com/symkit/symkit/symbolize/symtab"
)

const (
	maxOpenModules = 100     // each may hold descriptors, of which macOS allows 256 by default
	noBudget       = 1 << 60 // a command would rather use memory than decode a file twice
)

// use calls do with the file of a module, which the store keeps open.
func (l *lookup) use(m module, do func(*objfile.File) error) error {
	// A path is its own key, so that it never answers from another copy of its build.
	id := debugfind.Identity{Key: m.path, BuildID: []byte(m.buildID)}
	open := func(ctx context.Context) (*objfile.File, error) {
		if m.buildID == "" {
			return l.search.open(m.path)
		}
		return objfile.OpenBuild(ctx, id, nil, l.search.fileOptions()...)
	}
	return l.store.ModuleOf(store.Build{Key: store.IdentityKey(id), Open: open}).Use(do)
}

// resolve fills in the answers, with one batch for each module.
func (l *lookup) resolve(requests []request) {
	byModule := map[module][]*request{}
	for i := range requests {
		if r := &requests[i]; r.isIL {
			l.resolveIL(r)
		} else if r.hasAddr && !r.isMarker || r.symbol != "" {
			byModule[r.module] = append(byModule[r.module], r)
		}
	}
	for m, group := range byModule {
		var err error
		if l.running != nil && m == l.module {
			err = l.resolveIn(l.running, group)
			l.reportLateProblems()
		} else {
			err = l.use(m, func(file *objfile.File) error { return l.resolveIn(file, group) })
		}
		for _, r := range group {
			if err != nil {
				r.err = err
			}
		}
	}
}

func (l *lookup) resolveIn(resolver symbolize.Resolver, requests []*request) (err error) {
	name := requests[0].module
	file, _ := resolver.(*objfile.File)
	var base uint64
	// LLVM takes the images of these two formats to start at 0.
	if l.relative && file != nil && file.Format() != "ELF" && file.Format() != "Mach-O" {
		if base, err = file.AddrOfRelative(0); err != nil {
			return fmt.Errorf("%v: %w", name, err)
		}
	}
	// Whoever gives a build ID cannot know that a file of relative addresses will answer.
	layout := new(objfile.Layout)
	if name.buildID != "" && !l.relative && file != nil {
		layout = file.Layout()
	}
	addrs := make([]uint64, 0, len(requests))
	located := make([]*request, 0, len(requests))
	for _, r := range requests {
		r.target = base + r.addr - l.adjustVMA
		if r.symbol != "" && !l.findSymbol(file, r) {
			continue
		}
		if layout.Relative && r.target >= layout.SameBelow {
			r.err = fmt.Errorf("%v: %w: subtract the image base and pass --relative-address", name, objfile.ErrNoLayout)
			continue
		}
		located = append(located, r)
		if r.kind == codeRequest {
			addrs = append(addrs, r.target)
		}
	}
	if l.names != nil {
		resolver = l.names.Wrap(resolver)
	}
	results, err := symbolize.Batch(context.Background(), resolver, addrs)
	if err != nil {
		return fmt.Errorf("%v: %w", name, err)
	}
	for _, r := range located {
		var err error
		switch {
		case r.kind == codeRequest:
			r.frames, err, results = results[0].Frames, results[0].Err, results[1:]
		case r.kind == dataRequest && file != nil:
			r.variable, err = file.ByAddr(r.target)
			if l.names != nil {
				r.variable.Name = l.names.Name(r.variable.Name)
			}
		}
		if err != nil && !errors.Is(err, symbolize.ErrNotFound) {
			r.err = fmt.Errorf("%v: %w", name, err)
		}
	}
	return nil
}

// findSymbol sets the target of a request that names a symbol, if file has it.
func (l *lookup) findSymbol(file *objfile.File, r *request) bool {
	var symbol symtab.Symbol
	err := symbolize.ErrNotFound
	if file != nil {
		symbol, err = file.ByName(r.symbol)
	}
	switch {
	case err == nil:
		r.target = symbol.Addr + r.addr
		return r.addr < symbol.Size || symbol.Size == 0
	case !errors.Is(err, symbolize.ErrNotFound):
		r.err = fmt.Errorf("%v: %w", r.module, err)
	case l.console.role == asItself: // it is more likely a mistyped address
		r.err = r.locate(fmt.Errorf("%.60q is not a 64-bit address (hexadecimal needs 0x), nor a symbol", r.symbol))
		r.symbol = ""
	}
	return false
}
