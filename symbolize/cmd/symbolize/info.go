package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/symkit/symkit/internal/escape"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/pclntab"
)

func init() {
	commands["info"] = command{usage: "info [flags] [--json] FILE [ADDRESS...]", define: func(flags *flag.FlagSet) func(*console, []string) error {
		var search searchFlags
		search.define(flags)
		asJSON := flags.Bool("json", false, "print each identity in the file and its sources, as JSON")
		return func(c *console, args []string) error {
			switch {
			case len(args) == 0 || *asJSON && len(args) > 1:
				return usageError("info needs a FILE, and takes no ADDRESS with --json")
			case *asJSON:
				return search.showIdentities(c, args[0])
			}
			return search.showInfo(c, args)
		}
	}}
}

// An infoText is text in which no name or path can start a line of its own.
type infoText []byte

func (r *infoText) line(format string, args ...any) {
	*r = append(escape.Append(*r, fmt.Sprintf(format, args...)), '\n')
}

func (s *searchFlags) showInfo(c *console, args []string) error {
	file, err := s.open(args[0])
	if err != nil {
		return err
	}
	defer file.Close()

	// These come first, so that the damage they meet is among the problems.
	var answers infoText
	for _, arg := range args[1:] {
		addr, err := strconv.ParseUint(arg, 0, 64)
		if err != nil {
			return usageError(fmt.Sprintf("%q is no address", arg))
		}
		answers.line("  %#x: %s", addr, explainAddress(file, addr))
	}
	info := file.Info()
	id, _ := file.Identity() // the error is among the problems

	var out infoText
	out.line("File:        %s", args[0])
	if info.Format == "GSYM" {
		info.Format += ", version 1"
	}
	out.line("Format:      %s", strings.TrimSpace(info.Format+" "+info.Arch))
	out.line("Build ID:    %s", cmp.Or(fmt.Sprintf("%x", info.BuildID), "none"))
	for _, field := range [][2]string{{"Go build ID:", id.GoBuildID}, {"Debug ID:", id.DebugID()}, {"Code ID:", id.CodeID}} {
		if field[1] != "" {
			out.line("%-12s %s", field[0], field[1])
		}
	}
	if pdb := info.CodeView; pdb != nil && pdb.Path != "" {
		id := pdb.GUID[:]
		out.line("PDB:         %s, GUID %X-%X-%X-%X-%X, age %d", pdb.Path, id[:4], id[4:6], id[6:8], id[8:10], id[10:], pdb.Age)
	}
	if file.Format() == "GSYM" {
		info.Problems = out.coverage(file, info.Problems)
		info.HasLines = true // the coverage takes the place of the hint
	}
	out.sources(info)
	out.searches(info.Searches)
	if len(info.Problems) > 0 {
		out.line("Problems:")
	}
	for _, problem := range info.Problems {
		out.line("  %v", problem)
	}
	if len(answers) > 0 {
		out.line("Addresses:")
	}
	_, err = c.out.Write(append(out, answers...))
	return err
}

// showIdentities prints the slices that it can read before it returns an error.
func (s *searchFlags) showIdentities(c *console, path string) error {
	ids, failure := objfile.Identify(path, s.fileOptions()...)
	if len(ids) == 0 {
		return failure
	}
	var records []map[string]any
	for _, id := range ids {
		file, err := objfile.Open(path, append(s.fileOptions(), objfile.Arch(id.Arch))...)
		if err != nil {
			return err
		}
		defer file.Close()
		info, sources, problems := file.Info(), []map[string]string{}, []string{}
		for _, source := range info.Sources {
			sources = append(sources, map[string]string{"name": source.Name, "path": source.Path})
		}
		for _, problem := range info.Problems {
			problems = append(problems, problem.Error())
		}
		records = append(records, map[string]any{
			"format": info.Format, "arch": id.Arch, "build_id": fmt.Sprintf("%x", id.BuildID), "go_build_id": id.GoBuildID,
			"debug_id": id.DebugID(), "code_id": id.CodeID, "file_hash": fmt.Sprintf("%x", id.FileHash), "sources": sources, "problems": problems,
		})
	}
	return cmp.Or(writeJSON(c.out, records), failure)
}

func explainAddress(file *objfile.File, addr uint64) string {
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

// coverage reads all of the file, and adds the damage that it meets to problems.
func (r *infoText) coverage(file *objfile.File, problems []error) []error {
	var functions, covered, withLines, first, end, entry uint64
	for part := range file.ResolveRanges(0, math.MaxUint64) {
		if part.Err != nil {
			if len(problems) < maxReports && !slices.ContainsFunc(problems, func(err error) bool { return err.Error() == part.Err.Error() }) {
				problems = append(problems, part.Err)
			}
			continue
		}
		if functions == 0 {
			first = part.Start
		}
		if outer := part.Frames[len(part.Frames)-1]; functions == 0 || outer.Entry != entry {
			functions, entry = functions+1, outer.Entry
		}
		covered, end = covered+part.End-part.Start, part.End
		if part.Frames[0].File != "" {
			withLines += part.End - part.Start
		}
	}
	r.line("Functions:   %d, from %#x to %#x", functions, first, end)
	r.line("Code:        %d bytes, %d with lines", covered, withLines)
	return problems
}

func (r *infoText) sources(info objfile.Info) {
	r.line("Sources, in the order asked:")
	for _, s := range info.Sources {
		r.line("  %-14s %s", s.Name, s.Path)
	}
	if !info.HasLines && !slices.ContainsFunc(info.Sources, func(s objfile.Source) bool { return s.Name == pclntab.Source }) {
		r.line("  (none has lines: build with -g, or install the debug file)")
	}
}

func (r *infoText) searches(searches []objfile.Search) {
	last := ""
	for _, s := range searches {
		if s.For != last {
			r.line("Looked for the %s in:", s.For)
		}
		last = s.For
		switch {
		case s.Err == nil:
			r.line("  %s: in use", s.Path)
		case errors.Is(s.Err, fs.ErrNotExist):
			r.line("  %s: not there", s.Path)
		default:
			r.line("  %s: refused: %v", s.Path, s.Err)
		}
	}
}
