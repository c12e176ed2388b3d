package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/demangle"
	"github.com/symkit/symkit/symbolize/objfile"
)

// Each module may hold descriptors, of which macOS allows 256 by default.
const maxOpenModules = 100

// modules opens the files that requests name, and answers from them.
type modules struct {
	search *searchFlags
	bias   uint64
	names  *demangle.Demangler // nil to leave names as they are
	files  map[string]module
	opened []string // the keys of files, oldest first

	given map[string]symbolize.Resolver // modules that are no object files
}

func newModules(o *lookupOptions) *modules {
	m := &modules{search: &o.search, bias: o.adjustVMA, files: map[string]module{}}
	m.given = map[string]symbolize.Resolver{}
	if o.functions.value == "short" {
		m.names = demangle.New(demangle.NoParams)
	} else if o.demangle {
		m.names = demangle.New(demangle.Full)
	}
	return m
}

func (m *modules) open(path string) (module, error) {
	if file, ok := m.files[path]; ok {
		return file, nil
	}
	file, err := m.search.openModule(path)
	if err != nil {
		return nil, err
	}
	if len(m.opened) == maxOpenModules {
		m.closeOldest()
	}
	m.files[path], m.opened = file, append(m.opened, path)
	return file, nil
}

func (m *modules) closeOldest() {
	m.files[m.opened[0]].Close() // only read, so a failure loses nothing
	delete(m.files, m.opened[0])
	m.opened = m.opened[1:]
}

func (m *modules) close() {
	for len(m.opened) > 0 {
		m.closeOldest()
	}
	for _, r := range m.given {
		if closer, ok := r.(io.Closer); ok {
			closer.Close()
		}
	}
}

// resolve fills in the answers, with one batch for each module.
func (m *modules) resolve(requests []request) {
	byModule := map[string][]*request{}
	for i := range requests {
		if r := &requests[i]; r.hasAddr {
			byModule[r.module] = append(byModule[r.module], r)
		}
	}
	for path, group := range byModule {
		if err := m.resolveIn(path, group); err != nil {
			for _, r := range group {
				r.err = err
			}
		}
	}
}

func (m *modules) resolveIn(path string, requests []*request) error {
	resolver, ok := m.given[path]
	if !ok {
		var err error
		if resolver, err = m.open(path); err != nil {
			return err
		}
	}
	file, _ := resolver.(*objfile.File)
	addrs := make([]uint64, 0, len(requests))
	for _, r := range requests {
		if r.kind == codeRequest {
			addrs = append(addrs, r.addr-m.bias)
		}
	}
	if m.names != nil {
		resolver = m.names.Wrap(resolver)
	}
	results, err := symbolize.Batch(context.Background(), resolver, addrs)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	for _, r := range requests {
		var err error
		switch r.kind {
		case codeRequest:
			r.frames, err, results = results[0].Frames, results[0].Err, results[1:]
		case dataRequest:
			r.variable, err = m.variable(file, r.addr-m.bias)
		}
		if err != nil && !errors.Is(err, symbolize.ErrNotFound) {
			r.err = fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

func (m *modules) variable(file *objfile.File, addr uint64) (variable, error) {
	if file == nil {
		return variable{}, symbolize.ErrNotFound
	}
	symbol, err := file.ByAddr(addr)
	if err != nil {
		return variable{}, err
	}
	if m.names != nil {
		symbol.Name = m.names.Name(symbol.Name)
	}
	return variable{name: symbol.Name, start: symbol.Addr, size: symbol.Size}, nil
}
