package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/symkit/symkit/internal/format/zipfile"
	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/demangle"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/report"
	"github.com/symkit/symkit/symbolize/store"
)

// newSymbolizer returns one that knows the files at paths. The caller closes its Store.
func newSymbolizer(search *searchFlags, paths []string, demangles bool) (*report.Symbolizer, error) {
	s := &report.Symbolizer{Options: search.fileOptions(), OpenPaths: !search.none, Root: search.root}
	for _, path := range paths {
		modules, err := modulesIn(path, search)
		if err != nil {
			return nil, err
		}
		s.Known = append(s.Known, modules...)
	}
	if demangles {
		s.Demangle = newDemangler(demangle.Full).Name
	}
	s.Store = store.New(store.MaxOpen(maxOpenModules), store.Budget(noBudget))
	return s, nil
}

// modulesIn lists the builds in a file: its slices, or the libraries of an APK.
func modulesIn(path string, search *searchFlags) (modules []report.Module, err error) {
	ids, err := objfile.Identify(path, search.readOptions()...)
	for _, id := range ids {
		id.Name = filepath.Base(path)
		modules = append(modules, report.Module{Identity: id, Path: path})
	}
	if !errors.Is(err, objfile.ErrFormat) {
		return modules, err
	}
	archive, info, failure := regular.Open(path)
	if failure != nil {
		return nil, err
	}
	defer archive.Close()
	members, _ := zipfile.Mappable(archive, info.Size())
	for _, m := range members {
		member := zipfile.Join(path, m.Name)
		ids, _ := objfile.Identify(member) // other members may start on a page by chance
		for _, id := range ids {
			id.Name = filepath.Base(m.Name)
			modules = append(modules, report.Module{Identity: id, Path: member, ArchiveOffset: uint64(m.Offset)})
		}
	}
	if modules == nil {
		return nil, err
	}
	return modules, nil
}

// isLive reports whether a reader may make us wait, as a pipe or a terminal does.
func isLive(r io.Reader) bool {
	file, ok := r.(*os.File)
	if !ok {
		return true
	}
	info, err := file.Stat()
	return err != nil || !info.Mode().IsRegular()
}

// tellMissing says which modules lacked symbols or lines. That is no fault of the report,
// but a damaged file, one of another build or a failed read sets the exit status.
func tellMissing(c *console, summary report.Summary) {
	for _, m := range summary.Missing {
		switch message := fmt.Sprintf("%s: %v", moduleAndFrames(m), m.Err); {
		case m.TryAgain:
			c.report(errors.New("could not read the symbols of " + message))
		case !errors.Is(m.Err, symbolize.ErrNotFound) || errors.Is(m.Err, debugfind.ErrMismatch):
			c.report(errors.New("no symbols for " + message))
		case errors.Is(m.Err, report.ErrNoID):
			c.say("no symbols for " + message + ": give --obj")
		default:
			c.say("no symbols for " + message)
		}
	}
	for _, m := range summary.NoLines {
		c.say("names but no lines for " + moduleAndFrames(m))
	}
}

func moduleAndFrames(m report.Missing) string {
	if m.Frames == 1 {
		return fmt.Sprintf("%v, 1 frame", m.Module)
	}
	return fmt.Sprintf("%v, %d frames", m.Module, m.Frames)
}

// filterMarkup leaves the exit status 0 whatever the text holds, as LLVM does.
func (o *lookupOptions) filterMarkup(c *console, args []string) error {
	if len(args) > 0 {
		return usageError("--filter-markup reads standard input, and takes no arguments")
	}
	var paths []string
	if o.module.path != "" {
		paths = append(paths, o.module.path)
	}
	s, err := newSymbolizer(&o.search, paths, o.demangle)
	if err != nil {
		return err
	}
	defer s.Store.Close()
	if o.basenames {
		s.Options = append(s.Options, objfile.EditChain(withBasenames))
	}
	s.Stream, c.lenient = isLive(c.in), true
	summary, err := s.FilterMarkup(context.Background(), c.out, c.in, c.report)
	tellMissing(c, summary)
	return err
}

func withBasenames(links []objfile.Link) []objfile.Link {
	for i := range links {
		links[i].Resolver = symbolize.MapFrames(links[i].Resolver, func(frames []symbolize.Frame) {
			for i := range frames {
				_, frames[i].File = path.Split(strings.ReplaceAll(frames[i].File, `\`, "/"))
			}
		})
	}
	return links
}
