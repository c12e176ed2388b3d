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
	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/symbolize"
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
		f, err := objfile.Open(path)
		if err != nil {
			return err
		}
		f.Close()
	}
	opts := []pprof.Option{pprof.Files(j.files...), pprof.Root(j.search.root), pprof.Finder(j.search.finder)}
	if j.search.dirs != nil {
		opts = append(opts, pprof.DebugDirs(j.search.dirs...))
	}
	err = pprof.Symbolize(context.Background(), p, opts...)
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
	return atomicfile.Write(j.out, p.Write)
}

// maxProfile bounds what a small gzip file can make us allocate.
const maxProfile = 256 << 20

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
	for layer := 0; ; layer++ {
		data, err := io.ReadAll(io.LimitReader(r, limit+1))
		switch {
		case err != nil:
			return nil, err
		case int64(len(data)) > limit:
			return nil, fmt.Errorf("the profile is larger than %d MiB", limit>>20)
		case !bytes.HasPrefix(data, []byte("\x1f\x8b")):
			return profile.ParseData(data)
		case layer == 2: // a download may add a second
			return nil, errors.New("the profile is compressed more than twice")
		}
		if r, err = gzip.NewReader(bytes.NewReader(data)); err != nil {
			return nil, err
		}
	}
}
