package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/demangle"
	"github.com/symkit/symkit/wasmmap"
)

func init() {
	commands["trace"] = command{usage: "trace [--module M] [--debug D] [--source-map F] [--map S] [TRACE...]", define: defineTrace}
}

type traceOptions struct {
	modules  []*wasmFiles
	demangle bool
}

func defineTrace(flags *flag.FlagSet) func(*console, []string) error {
	var o traceOptions
	for kind, f := range [...]struct{ name, usage string }{
		moduleFile:    {"module", "the module that ran, as `[NAME=]FILE`; repeat it, each before its own flags"},
		debugFile:     {"debug", "the `FILE` with the module's DWARF"},
		sourceMapFile: {"source-map", "the `FILE` with the module's source map"},
		symbolMapFile: {"map", "a symbol map, as `[NAME=]FILE`; it needs no module"},
	} {
		flags.Func(f.name, f.usage, func(value string) error { return o.add(wasmFileKind(kind), value) })
	}
	flags.BoolVar(&o.demangle, "demangle", true, "print source names (the default)")
	alias(flags, "demangle", "C")
	negate(flags, "demangle", "print linkage names as they are")
	return o.run
}

// add gives a file to the latest module, or to a new one if that has its kind.
func (o *traceOptions) add(kind wasmFileKind, value string) error {
	if len(o.modules) == 0 || o.modules[len(o.modules)-1].has(kind) {
		o.modules = append(o.modules, new(wasmFiles))
	}
	files := o.modules[len(o.modules)-1]
	// The last "=", since a name may be a URL with a query.
	if i := strings.LastIndexByte(value, '='); i > 0 && (kind == moduleFile || kind == symbolMapFile) {
		if _, err := os.Stat(value); err != nil {
			files.name, value = value[:i], value[i+1:]
		}
	}
	files.paths[kind].Name = value
	if value == "" {
		return errors.New("want a file")
	}
	return nil
}

func (o *traceOptions) run(c *console, traces []string) error {
	if len(o.modules) == 0 {
		return usageError("trace needs --module or --map")
	}
	rewriter := wasmmap.Rewriter{Modules: map[string]wasmmap.Locator{}}
	if o.demangle {
		rewriter.Demangle = demangle.New(demangle.Full).Name
	}
	hinted := false
	rewriter.Unresolved = func(frame wasmmap.TraceFrame, err error) {
		if err == errNoModule && !hinted {
			hinted = true
			c.say(fmt.Sprintf("frames in module %q stay as they are: say which file it is with NAME=FILE", frame.Module))
		}
	}
	rewriter.Default = noModule{}

	shared := map[string]bool{}
	for _, files := range o.modules {
		module, err := files.open(c)
		if err != nil {
			return err
		}
		defer module.reportProblems()
		if len(o.modules) == 1 && files.name == "" {
			rewriter.Default = module
		}
		for _, name := range module.names {
			if other, taken := rewriter.Modules[name]; taken && other != module {
				shared[name] = true
			}
			rewriter.Modules[name] = module
		}
	}
	for name := range shared { // no name is better than a wrong name
		rewriter.Modules[name] = noModule{}
	}

	if len(traces) == 0 {
		return rewriter.Rewrite(c.out, c.in)
	}
	for _, trace := range traces {
		if err := rewriteFile(&rewriter, c, trace); err != nil {
			return err
		}
	}
	return nil
}

func rewriteFile(rewriter *wasmmap.Rewriter, c *console, name string) error {
	if name == "-" {
		return rewriter.Rewrite(c.out, c.in)
	}
	file, err := os.Open(name) // it may be a pipe, as from a shell's <(...)
	if err != nil {
		return err
	}
	defer file.Close()
	return rewriter.Rewrite(c.out, file)
}

var errNoModule = errors.New("no one module has that name")

type noModule struct{}

func (noModule) Locate(dst []symbolize.Frame, _ wasmmap.Location) ([]symbolize.Frame, error) {
	return dst, errNoModule
}
