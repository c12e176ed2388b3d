package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/symkit/symkit/symbolize/report"
	"github.com/symkit/symkit/wasmmap"
	"github.com/symkit/symkit/wasmmap/wasmfiles"
)

func init() {
	commands["trace"] = command{usage: "trace [--obj FILE] [--debug-file-directory DIR] [--module M] [--source-map F] [flags] [REPORT...]", define: defineTrace}
}

type traceOptions struct {
	search   searchFlags
	objects  []string
	modules  []wasmfiles.Files
	scripts  []namedFile
	demangle bool
}

// A namedFile is the value of a flag that takes [NAME=]FILE.
type namedFile struct{ name, path string }

func defineTrace(flags *flag.FlagSet) func(*console, []string) error {
	var o traceOptions
	define := func(name, usage string, add func(namedFile)) {
		flags.Func(name, usage, func(value string) error {
			file := namedFile{path: value}
			// The last "=", since a name may be a URL with a query.
			if i := strings.LastIndexByte(value, '='); i > 0 && name != "debug" {
				if _, err := os.Stat(value); err != nil {
					file = namedFile{name: value[:i], path: value[i+1:]}
				}
			}
			if file.path == "" {
				return errors.New("want a file")
			}
			add(file)
			return nil
		})
	}
	define("module", "the WebAssembly module that ran, as `[NAME=]FILE`; repeat it, each before its own flags", func(file namedFile) {
		o.add(file, func(f *wasmfiles.Files) *string { return &f.Module })
	})
	define("debug", "the `FILE` with the module's DWARF", func(file namedFile) {
		o.add(file, func(f *wasmfiles.Files) *string { return &f.Debug })
	})
	define("source-map", "the source map of the module or of a script, as `[SCRIPT=]FILE`; repeat it for each script", func(file namedFile) {
		if file.name != "" || wasmfiles.IsScriptMap(file.path) {
			o.scripts = append(o.scripts, file)
			return
		}
		o.add(file, func(f *wasmfiles.Files) *string { return &f.SourceMap })
	})
	define("map", "a symbol map, as `[NAME=]FILE`; it needs no module", func(file namedFile) {
		o.add(file, func(f *wasmfiles.Files) *string { return &f.SymbolMap })
	})
	flags.Func("obj", "a native binary, debug file or APK, as `FILE`, for the frames with its ID or name; may be repeated", func(path string) error {
		o.objects = append(o.objects, path)
		return nil
	})
	o.search.define(flags)
	flags.BoolVar(&o.demangle, "demangle", true, "print source names (the default)")
	alias(flags, "demangle", "C")
	negate(flags, "demangle", "print linkage names as they are")
	return o.run
}

// add gives a file to the latest module, or to a new one if that has its kind.
func (o *traceOptions) add(file namedFile, field func(*wasmfiles.Files) *string) {
	if len(o.modules) == 0 || *field(&o.modules[len(o.modules)-1]) != "" {
		o.modules = append(o.modules, wasmfiles.Files{})
	}
	files := &o.modules[len(o.modules)-1]
	*field(files), files.Name = file.path, cmp.Or(file.name, files.Name)
}

// traceCures end the notes that a flag can answer.
var traceCures = map[wasmfiles.NoteKind]string{
	wasmfiles.NoScriptFrames:  ": if the script has another name, give --source-map SCRIPT=FILE",
	wasmfiles.AmbiguousScript: ": say which with --source-map SCRIPT=FILE",
	wasmfiles.UnknownModule:   ": say which file it is with NAME=FILE",
	wasmfiles.NeedsModule:     ": give --module",
	wasmfiles.NoDebugFile:     ": give --debug",
	wasmfiles.NoSourceMap:     ": give --source-map",
}

func (o *traceOptions) open(t *tracer) (*wasmfiles.Set, error) {
	set := &wasmfiles.Set{Problem: t.report, Note: t.note}
	for _, files := range o.modules {
		if files == (wasmfiles.Files{SourceMap: files.SourceMap}) && !strings.Contains(filepath.Base(files.SourceMap), ".wasm") {
			o.scripts = append(o.scripts, namedFile{path: files.SourceMap})
			continue
		}
		err := set.AddModule(files)
		if err == wasmfiles.ErrNoModule {
			return nil, usageError("each --debug and --source-map needs the --module that ran, to which offsets refer")
		}
		if err != nil {
			return nil, err
		}
	}
	for _, script := range o.scripts {
		if err := set.AddScriptMap(script.name, script.path); err != nil {
			return nil, err
		}
	}
	return set, nil
}

func (o *traceOptions) run(c *console, traces []string) error {
	native, err := newSymbolizer(&o.search, o.objects, o.demangle)
	if err != nil {
		return err
	}
	defer native.Store.Close()
	t := &tracer{console: c, native: native}
	set, err := o.open(t)
	if err != nil {
		return err
	}
	if len(o.modules)+len(o.scripts) > 0 {
		t.wasm = set.Rewriter()
		t.wasm.Demangle = native.Demangle
	}
	if len(traces) == 0 {
		traces = []string{"-"}
	}
	for _, trace := range traces {
		if err := t.rewriteFile(trace); err != nil {
			return err
		}
	}
	set.Finish()
	if t.wasm == nil && t.nativeFrames == 0 {
		c.say("no native frame was recognised in the text; WebAssembly and JavaScript need --module, --map or --source-map")
	}
	return nil
}

// A tracer is one run of the trace command.
type tracer struct {
	*console
	native       *report.Symbolizer
	wasm         *wasmmap.Rewriter // nil without its flags
	nativeFrames int
}

func (t *tracer) note(n wasmfiles.Note) {
	if t.nativeFrames == 0 || n.Kind != wasmfiles.NoFrames && n.Kind != wasmfiles.NoScriptFrames {
		t.say(n.String() + traceCures[n.Kind])
	}
}

func (t *tracer) rewriteFile(name string) error {
	if name == "-" {
		return t.rewrite(t.in)
	}
	file, err := os.Open(name) // it may be a pipe, as from a shell's <(...)
	if err != nil {
		return err
	}
	defer file.Close()
	return t.rewrite(file)
}

func (t *tracer) rewrite(src io.Reader) (err error) {
	t.native.Stream = isLive(src)
	var summary report.Summary
	if t.wasm == nil {
		summary, err = t.native.Rewrite(context.Background(), t.out, src)
	} else {
		summary, err = t.rewriteBoth(src)
	}
	t.nativeFrames += summary.Frames
	tellMissing(t.console, summary)
	return err
}

// rewriteBoth passes the text through the native rewriter and then the other.
func (t *tracer) rewriteBoth(src io.Reader) (report.Summary, error) {
	between, into := io.Pipe()
	done := make(chan error)
	go func() {
		err := t.wasm.Rewrite(t.out, between)
		between.CloseWithError(err)
		done <- err
	}()
	summary, err := t.native.Rewrite(context.Background(), into, src)
	into.CloseWithError(err)
	return summary, cmp.Or(<-done, err)
}
