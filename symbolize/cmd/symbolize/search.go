package main

import (
	"context"
	"errors"
	"flag"
	"os"

	"github.com/symkit/symkit/symbolize/debuginfod"
	"github.com/symkit/symkit/symbolize/objfile"
)

// searchFlags say where debug files are, for every command that opens a binary.
type searchFlags struct {
	dirs    []string
	bundles []string
	root    string
	arch    string
	finder  func(buildID []byte) (path string, err error) // nil without --debuginfod
}

func (s *searchFlags) define(flags *flag.FlagSet) {
	flags.Func("debug-file-directory", "look for debug files in `DIR`, not in /usr/lib/debug; may be repeated", func(dir string) error {
		s.dirs = append(s.dirs, dir)
		return nil
	})
	flags.Func("dsym-hint", "also look for a Mach-O file's DWARF in `PATH`, a .dSYM or a folder of them; may be repeated", func(path string) error {
		s.bundles = append(s.bundles, path)
		return nil
	})
	flags.StringVar(&s.arch, "default-arch", "", "the `ARCH` to take from a universal Mach-O file, in place of this machine's")
	flags.StringVar(&s.root, "root", "", "look for debug files as if `DIR` were /")
	flags.BoolFunc("debuginfod", "fetch missing debug files from the servers in $DEBUGINFOD_URLS", s.useDebuginfod)
	flags.BoolFunc("no-debuginfod", "fetch nothing (default)", func(string) error { return s.useDebuginfod("false") })
}

func (s *searchFlags) useDebuginfod(value string) error {
	if s.finder = nil; value == "false" {
		return nil
	}
	config, err := debuginfod.ConfigFromEnv()
	if err != nil {
		return err
	}
	if len(config.URLs) == 0 {
		return errors.New("DEBUGINFOD_URLS names no server")
	}
	if info, err := os.Stderr.Stat(); err == nil && info.Mode()&os.ModeCharDevice != 0 {
		config.Progress = debuginfod.PrintProgress(os.Stderr)
	}
	client, err := debuginfod.New(config)
	if err == nil {
		s.finder = client.Finder(context.Background())
	}
	return err
}

func (s *searchFlags) fileOptions() []objfile.Option {
	opts := []objfile.Option{objfile.Root(s.root), objfile.Finder(s.finder), objfile.Arch(s.arch)}
	if s.dirs != nil {
		opts = append(opts, objfile.DebugDirs(s.dirs...))
	}
	return append(opts, objfile.DSYMs(s.bundles...))
}

func (s *searchFlags) open(path string) (*objfile.File, error) {
	return objfile.Open(path, s.fileOptions()...)
}
