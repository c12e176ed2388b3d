package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/symkit/symkit/internal/escape"
	"github.com/symkit/symkit/symbolize/gsym"
	"github.com/symkit/symkit/symbolize/objfile"
)

func init() {
	commands["info"] = command{usage: "info [flags] FILE [ADDRESS...]", define: func(flags *flag.FlagSet) func(*console, []string) error {
		var search searchFlags
		search.define(flags)
		return search.showInfo
	}}
}

// A report is text in which no name or path can start a line of its own.
type report []byte

func (r *report) line(format string, args ...any) {
	*r = append(escape.Append(*r, fmt.Sprintf(format, args...)), '\n')
}

func (s *searchFlags) showInfo(c *console, args []string) error {
	if len(args) == 0 {
		return usageError("info needs a FILE")
	}
	file, err := s.openModule(args[0])
	if err != nil {
		return err
	}
	defer file.Close()

	// These come first, so that the damage they meet is among the problems.
	var answers report
	for _, arg := range args[1:] {
		addr, err := strconv.ParseUint(arg, 0, 64)
		if err != nil {
			return usageError(fmt.Sprintf("%q is no address", arg))
		}
		answers.line("  %#x: %s", addr, explainAddress(file, addr))
	}
	if index, ok := file.(*gsym.File); ok {
		return describeIndex(args[0], index).finish(c, answers)
	}
	info := file.(*objfile.File).Info()

	var out report
	out.line("File:        %s", args[0])
	out.line("Format:      %s", strings.TrimSpace(info.Format+" "+info.Arch))
	out.line("Build ID:    %s", cmp.Or(fmt.Sprintf("%x", info.BuildID), "none"))
	if info.GoBuildID != "" {
		out.line("Go build ID: %s", info.GoBuildID)
	}
	if pdb := info.CodeView; pdb != nil && pdb.Path != "" {
		id := pdb.GUID[:]
		out.line("PDB:         %s (not read), GUID %X-%X-%X-%X-%X, age %d", pdb.Path, id[:4], id[4:6], id[6:8], id[8:10], id[10:], pdb.Age)
	}
	out.sources(info.Sources)
	out.searches(info.Searches)
	if len(info.Problems) > 0 {
		out.line("Problems:")
	}
	for _, problem := range info.Problems {
		out.line("  %v", problem)
	}
	return out.finish(c, answers)
}

func (r *report) finish(c *console, answers report) error {
	if len(answers) > 0 {
		r.line("Addresses:")
	}
	_, err := c.out.Write(append(*r, answers...))
	return err
}

func explainAddress(file module, addr uint64) string {
	frames, err := file.Resolve(nil, addr)
	if err != nil {
		return err.Error()
	}
	f, place := frames[0], "with no line"
	if f.File != "" || f.Line != 0 {
		place = fmt.Sprintf("at %s:%d", f.File, f.Line)
	}
	return fmt.Sprintf("%s %s, from %s", cmp.Or(f.Function, "??"), place, f.Source)
}

func (r *report) sources(sources []objfile.Source) {
	r.line("Sources, in the order asked:")
	hasLines := false
	for _, s := range sources {
		r.line("  %-14s %s", s.Name, s.Path)
		hasLines = hasLines || s.Name == "dwarf" || s.Name == "pclntab"
	}
	if !hasLines {
		r.line("  (none has lines: build with -g, or install the debug file)")
	}
}

func (r *report) searches(searches []objfile.Search) {
	last := ""
	for _, s := range searches {
		if s.For != last {
			r.line("Looked for the %s in:", s.For)
		}
		switch last = s.For; {
		case s.Err == nil:
			r.line("  %s: in use", s.Path)
		case errors.Is(s.Err, fs.ErrNotExist):
			r.line("  %s: not there", s.Path)
		default:
			r.line("  %s: refused: %v", s.Path, s.Err)
		}
	}
}
