package main

import (
	"flag"

	"github.com/symkit/symkit/symbolize/objfile"
)

// searchFlags say where debug files are, for every command that opens a binary.
type searchFlags struct {
	dirs []string
	root string
}

func (s *searchFlags) define(flags *flag.FlagSet) {
	flags.Func("debug-file-directory", "look for debug files in `DIR`, not in /usr/lib/debug; may be repeated", func(dir string) error {
		s.dirs = append(s.dirs, dir)
		return nil
	})
	flags.StringVar(&s.root, "root", "", "look for debug files as if `DIR` were /")
}

func (s *searchFlags) open(path string) (*objfile.File, error) {
	opts := []objfile.Option{objfile.Root(s.root)}
	if s.dirs != nil {
		opts = append(opts, objfile.DebugDirs(s.dirs...))
	}
	return objfile.Open(path, opts...)
}
