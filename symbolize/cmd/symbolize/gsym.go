package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/gsym"
	"github.com/symkit/symkit/symbolize/objfile"
)

// A module is an object file or a GSYM file.
type module interface {
	symbolize.Resolver
	io.Closer
}

func (s *searchFlags) openModule(path string) (module, error) {
	file, err := s.open(path)
	if err == nil {
		return file, nil
	}
	switch index, indexErr := gsym.Open(path); {
	case indexErr == nil:
		return index, nil
	case errors.Is(err, objfile.ErrFormat) && !errors.Is(indexErr, gsym.ErrFormat):
		return nil, indexErr
	}
	return nil, err
}

// describeIndex reads all of the file, so that it finds any damage.
func describeIndex(path string, index *gsym.File) *report {
	const maxProblems = 20
	var functions, covered, withLines, first, end, entry uint64
	var problems []string
	for r := range symbolize.Ranges(index, 0, math.MaxUint64) {
		if r.Err != nil {
			if n := len(problems); n < maxProblems && (n == 0 || problems[n-1] != r.Err.Error()) {
				problems = append(problems, r.Err.Error())
			}
			continue
		}
		if functions == 0 {
			first = r.Start
		}
		if outer := r.Frames[len(r.Frames)-1]; functions == 0 || outer.Entry != entry {
			functions, entry = functions+1, outer.Entry
		}
		if covered, end = covered+r.End-r.Start, r.End; r.Frames[0].File != "" {
			withLines += r.End - r.Start
		}
	}
	out := new(report)
	out.line("File:        %s", path)
	out.line("Format:      GSYM, version 1")
	out.line("Build ID:    %s", cmp.Or(fmt.Sprintf("%x", index.BuildID()), "none"))
	out.line("Functions:   %d, from %#x to %#x", functions, first, end)
	out.line("Code:        %d bytes, %d with lines", covered, withLines)
	if len(problems) > 0 {
		out.line("Problems:")
	}
	for _, problem := range problems {
		out.line("  %s", problem)
	}
	return out
}
