package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"

	"github.com/google/pprof/profile"

	"github.com/symkit/symkit/internal/atomicfile"
	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/demangle"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/pprof"
)

func init() {
	commands["pprof"] = command{usage: "pprof [--obj FILE] -o OUT IN", define: func(flags *flag.FlagSet) func(*console, []string) error {
		var job pprofJob
		job.search.define(flags)
		flags.StringVar(&job.out, "o", "", "write the profile to `OUT`")
		flags.Func("obj", "try the binary or debug `FILE` before a mapping's path; may be repeated", func(path string) error {
			job.files = append(job.files, path)
			return nil
		})
		return func(c *console, args []string) error {
			if len(args) != 1 || job.out == "" {
				return usageError("pprof needs -o OUT and one IN")
			}
			return job.run(c, args[0])
		}
	}}
}

type pprofJob struct {
	search searchFlags
	files  []string
	out    string
}

// run writes the profile even if some mappings fail.
func (j *pprofJob) run(c *console, in string) error {
	p, err := readProfile(in, maxProfile)
	if err != nil {
		return err
	}
	for _, path := range j.files { // a mistyped one would just match no mapping
		if _, err := objfile.Identify(path, j.search.readOptions()...); err != nil {
			return err
		}
	}
	err = pprof.Symbolize(context.Background(), p, pprof.Files(j.files...), pprof.Root(j.search.root),
		pprof.DebugDirs(j.search.debugDirs()...), pprof.Finders(j.search.finders()...), pprof.FileOptions(j.search.readOptions()...))
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, failure := range joined.Unwrap() {
			if errors.Is(failure, symbolize.ErrNotFound) {
				c.say(failure.Error()) // a stripped library is no bad input
			} else {
				c.report(failure)
			}
		}
	} else if err != nil {
		return err
	}
	pprof.Demangle(p, newDemangler(demangle.NoTemplates))
	return atomicfile.Write(j.out, p.Write)
}

// maxProfile bounds what a small gzip file can make us allocate.
const maxProfile = 256 << 20

// A small gzip file is also held to its budget, at about what the parser takes.
// Larger ones have so many deep stacks that real profiles would reach that.
const (
	smallProfile     = 1 << 20
	memoryPerByte    = 16
	memoryPerMessage = 160
)

// countMessages counts the samples, locations and other messages in a profile.
func countMessages(data []byte) (count int64) {
	const varint, fixed64, message, fixed32 = 0, 1, 2, 5
	for c := (cursor.Cursor{Data: data}); c.Left() > 0 && !c.Short(); {
		switch c.ULEB() & 7 {
		case varint:
			c.ULEB()
		case fixed64:
			c.Skip(8)
		case message:
			c.Skip(c.ULEB())
			count++
		case fixed32:
			c.Skip(4)
		default:
			return count
		}
	}
	return count
}

func readProfile(path string, limit int64) (*profile.Profile, error) {
	file, _, err := regular.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	p, err := parseProfile(file, limit)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return p, nil
}

func parseProfile(r io.Reader, limit int64) (*profile.Profile, error) {
	var account *budget.Account
	for layer := 0; ; layer++ {
		data, err := io.ReadAll(io.LimitReader(r, min(limit, account.MemoryLimit()/memoryPerByte)+1))
		switch {
		case err != nil:
			return nil, err
		case int64(len(data)) > limit:
			return nil, fmt.Errorf("the profile is larger than %d MiB", limit>>20)
		case account.Fits(memoryPerByte*int64(len(data))) != nil:
			return nil, account.OutOfMemory()
		case !bytes.HasPrefix(data, []byte("\x1f\x8b")):
			if err := account.Fits(memoryPerByte*int64(len(data)) + memoryPerMessage*countMessages(data)); err != nil {
				return nil, err
			}
			return profile.ParseData(data)
		case layer == 2: // a download may add a second
			return nil, errors.New("the profile is compressed more than twice")
		}
		if layer == 0 && len(data) < smallProfile {
			account = budget.New(int64(len(data)), 0)
		}
		if r, err = gzip.NewReader(bytes.NewReader(data)); err != nil {
			return nil, err
		}
	}
}
