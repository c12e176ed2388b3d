package main

import (
	"errors"
	"flag"
	"os"

	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/symbolize/breakpad"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/debuginfod"
	"github.com/symkit/symkit/symbolize/objfile"
)

// searchFlags say where debug files are, for every command that opens a binary.
type searchFlags struct {
	dirs    []string
	bundles []string
	root    string
	arch    string
	none    bool
	servers []debugfind.Finder
}

func (s *searchFlags) define(flags *flag.FlagSet) {
	flags.Func("debug-file-directory", "look for debug files in `DIR`, which may be a Breakpad store, not in /usr/lib/debug; may be repeated", func(dir string) error {
		s.dirs = append(s.dirs, dir)
		return nil
	})
	flags.Func("dsym-hint", "also look for a Mach-O file's DWARF in `PATH`, a .dSYM or a folder of them; may be repeated", func(path string) error {
		s.bundles = append(s.bundles, path)
		return nil
	})
	flags.StringVar(&s.arch, "default-arch", "", "the `ARCH` to take from a universal Mach-O file, in place of this machine's")
	flags.StringVar(&s.root, "root", "", "look for debug files as if `DIR` were /")
	flags.BoolVar(&s.none, "no-search", false, "open no debug file, and follow no link in a file")
	flags.BoolFunc("debuginfod", "fetch missing debug files from the servers in $DEBUGINFOD_URLS", s.useDebuginfod)
	flags.BoolFunc("no-debuginfod", "fetch nothing (default)", func(string) error { return s.useDebuginfod("false") })
}

func (s *searchFlags) useDebuginfod(value string) error {
	s.servers = nil
	if value == "false" {
		return nil
	}
	config, err := debuginfod.ConfigFromEnv()
	if err != nil {
		return err
	}
	if len(config.URLs) == 0 {
		return errors.New("DEBUGINFOD_URLS names no server")
	}
	if isTerminal(os.Stderr) {
		config.Progress = debuginfod.PrintProgress(os.Stderr)
	}
	client, err := debuginfod.New(config)
	if err == nil {
		s.servers = []debugfind.Finder{client}
	}
	return err
}

func (s *searchFlags) debugDirs() []string {
	if s.dirs == nil {
		return []string{debugfind.DefaultDir}
	}
	return s.dirs
}

// finders are asked after the places that the library knows.
func (s *searchFlags) finders() (finders []debugfind.Finder) {
	for _, dir := range s.dirs {
		if dir, err := regular.HostPath(s.root, dir); err == nil {
			finders = append(finders, breakpad.Dir(dir))
		}
	}
	return append(finders, s.servers...)
}

// readOptions are the options that proc, kernel and pprof have no twin of.
func (s *searchFlags) readOptions() []objfile.Option {
	opts := []objfile.Option{objfile.Formats(breakpad.Format), objfile.Arch(s.arch), objfile.DSYMs(s.bundles...)}
	if s.none {
		opts = append(opts, objfile.NoSearch())
	}
	return opts
}

func (s *searchFlags) fileOptions() []objfile.Option {
	return append(s.readOptions(), objfile.Root(s.root), objfile.DebugDirs(s.debugDirs()...), objfile.Finders(s.finders()...))
}

func (s *searchFlags) open(path string) (*objfile.File, error) {
	return objfile.Open(path, s.fileOptions()...)
}
