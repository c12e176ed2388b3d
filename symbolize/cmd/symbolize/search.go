package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"iter"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/symbolize/breakpad"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/debuginfod"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/symsrv"
)

// searchFlags say where debug files are, for every command that opens a binary.
type searchFlags struct {
	dirs     []string
	bundles  []string
	root     string
	fallback string
	dwp      string
	arch     string
	none     bool
	bounds   bool
	qualify  bool
	stores   []debugfind.Finder // of --symbol-path
	servers  []debugfind.Finder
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
	flags.StringVar(&s.fallback, "fallback-debug-path", "", "look for debug files in `DIR` after the other folders")
	flags.StringVar(&s.dwp, "dwp", "", "take split DWARF from the package `FILE`, if none lies beside the program")
	flags.StringVar(&s.arch, "default-arch", "", "the `ARCH` to take from a universal Mach-O file, in place of this machine's")
	flags.StringVar(&s.root, "root", "", "look for debug files as if `DIR` were /")
	flags.BoolVar(&s.none, "no-search", false, "open no debug file, and follow no link in a file")
	flags.BoolVar(&s.qualify, "qualify", false, "give functions that have no linkage name their scope")
	flags.BoolVar(&s.bounds, "function-bounds", false, "name unknown code after the start of its function, as in libz.so.1+0x4970")
	flags.Func("symbol-path", "look in the folders and symbol servers of `PATH`, written like _NT_SYMBOL_PATH; may be repeated", s.useSymbolPath)
	flags.BoolFunc("debuginfod", "fetch missing debug files from the servers in $DEBUGINFOD_URLS; with =unverified, also from those after ima:enforcing", s.useDebuginfod)
	flags.BoolFunc("no-debuginfod", "ask no debuginfod server (default)", func(string) error { return s.useDebuginfod("false") })
}

func (s *searchFlags) useSymbolPath(path string) error {
	config := symsrv.Config{Path: path}
	if isTerminal(os.Stderr) {
		config.Progress = symsrv.PrintProgress(os.Stderr)
	}
	client, err := symsrv.New(config)
	if err != nil {
		return err
	}
	s.stores = append(s.stores, client)
	return nil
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
	config.AllowUnverified = value == "unverified"
	client, err := debuginfod.New(config)
	if err != nil {
		return err
	}
	for _, problem := range client.Problems() {
		(&console{messages: os.Stderr}).say(problem.Error())
	}
	s.servers = []debugfind.Finder{client}
	return nil
}

func (s *searchFlags) debugDirs() []string {
	dirs := slices.Clone(s.dirs)
	if dirs == nil {
		dirs = []string{debugfind.DefaultDir}
	}
	if s.fallback != "" {
		dirs = append(dirs, s.fallback)
	}
	return dirs
}

// A packageFinder offers the file of --dwp, for split DWARF only.
type packageFinder struct{ debugfind.Finder }

func (p packageFinder) Find(ctx context.Context, req debugfind.Request) iter.Seq2[*debugfind.File, error] {
	if req.Kind != debugfind.Split {
		return debugfind.Chain().Find(ctx, req)
	}
	return p.Finder.Find(ctx, req)
}

// finders are asked after the places that the library knows.
func (s *searchFlags) finders() (finders []debugfind.Finder) {
	if s.dwp != "" {
		finders = append(finders, packageFinder{debugfind.Path("", s.dwp)})
	}
	for _, dir := range s.dirs {
		if dir, err := regular.HostPath(s.root, dir); err == nil {
			finders = append(finders, breakpad.Dir(dir))
		}
	}
	return slices.Concat(finders, s.stores, s.servers)
}

// readOptions are the options that proc, kernel and pprof have no twin of.
func (s *searchFlags) readOptions() []objfile.Option {
	opts := []objfile.Option{objfile.Formats(breakpad.Format), objfile.Arch(s.arch), objfile.DSYMs(s.bundles...)}
	if s.qualify {
		opts = append(opts, objfile.QualifiedNames())
	}
	if s.bounds {
		opts = append(opts, objfile.FunctionBounds())
	}
	if s.none {
		opts = append(opts, objfile.NoSearch())
	}
	return opts
}

func (s *searchFlags) fileOptions() []objfile.Option {
	return append(s.readOptions(), objfile.Root(s.root), objfile.DebugDirs(s.debugDirs()...), objfile.Finders(s.finders()...))
}

// open takes FILE or FILE:ARCH. The architecture only chooses among several.
func (s *searchFlags) open(name string) (*objfile.File, error) {
	path, arch := cutArch(name)
	opts := s.fileOptions()
	file, err := objfile.Open(path, append(opts, objfile.Arch(cmp.Or(arch, s.arch)))...)
	if errors.Is(err, objfile.ErrArch) {
		if ids, failure := objfile.Identify(path); failure == nil && len(ids) == 1 {
			return objfile.Open(path, append(opts, objfile.Arch(""))...)
		}
	}
	return file, err
}

// archSuffix matches the families of processors, by the names of LLVM, Apple and Go.
var archSuffix = regexp.MustCompile(`:(x86_64h?|amd64|i?[3-9]86|(arm|thumb|aarch64|ppc|powerpc|mips|riscv|loong|sparc|s390|systemz|wasm)[\w.]*)$`)

// cutArch leaves alone a file whose own name ends like an architecture.
func cutArch(name string) (path, arch string) {
	suffix := archSuffix.FindString(name)
	if suffix == "" {
		return name, ""
	}
	if _, err := os.Lstat(name); err == nil {
		return name, ""
	}
	return strings.TrimSuffix(name, suffix), suffix[1:]
}
