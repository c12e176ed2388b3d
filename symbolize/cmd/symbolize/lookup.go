package main

import (
	"bufio"
	"flag"
	"io"
	"slices"
	"strings"

	"github.com/symkit/symkit/internal/textio"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/demangle"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/store"
)

func init() {
	commands[defaultCommand] = command{
		usage:  `[--obj FILE | --build-id ID | --jit FILE | --pid PID | --kernel] [flags] [ADDRESS...]   (without addresses, reads standard input)`,
		define: defineLookup,
	}
}

type lookupOptions struct {
	search    searchFlags
	jit       jitFlags
	live      liveFlags
	module    module // for requests that name none
	buildID   string
	adjustVMA uint64
	style     choice
	functions choice

	contextLines uint64

	addresses, basenames, demangle, inlines, markup, pretty, relative, verbose bool
}

func defineLookup(flags *flag.FlagSet) func(*console, []string) error {
	o := &lookupOptions{
		style:     choice{value: "LLVM", allowed: []string{"LLVM", "GNU", "JSON"}},
		functions: choice{value: "linkage", allowed: []string{"linkage", "short", "none"}, bare: "linkage"},
	}
	flags.StringVar(&o.module.path, "obj", "", "the `FILE` to look in; without it, each request names one")
	flags.StringVar(&o.buildID, "build-id", "", "look in the build with this `ID`, from the debug folders or debuginfod")
	flags.BoolVar(&o.relative, "relative-address", false, "take addresses in a PE file as relative to its image base")
	flags.Uint64Var(&o.adjustVMA, "adjust-vma", 0, "subtract `OFFSET` from each address")
	flags.Var(&o.style, "output-style", "the `STYLE` of output: LLVM (default), GNU or JSON")
	flags.Var(&o.functions, "functions", "the `KIND` of function name: linkage (default), short or none")
	flags.BoolVar(&o.addresses, "addresses", false, "print each address before its answer")
	flags.BoolVar(&o.basenames, "basenames", false, "leave directories out of paths")
	flags.BoolVar(&o.demangle, "demangle", true, "demangle C++, Rust and Swift names (default)")
	flags.BoolVar(&o.inlines, "inlines", true, "print inlined frames (default)")
	flags.BoolVar(&o.pretty, "pretty-print", false, "print one line a frame, or indent JSON")
	flags.BoolVar(&o.markup, "filter-markup", false, "copy standard input, and replace the symbolizer markup in it")
	flags.BoolVar(&o.verbose, "verbose", false, "print one line a field")
	flags.Uint64Var(&o.contextLines, "print-source-context-lines", 0, "print `N` lines of source around each frame")
	o.search.define(flags)
	o.jit.define(flags)
	o.jit.search = &o.search
	o.live.define(flags)
	negate(flags, "demangle", "print linkage names as they are")
	negate(flags, "inlines", "print one frame an address")
	alias(flags, "obj", "exe", "e")
	alias(flags, "functions", "f")
	alias(flags, "addresses", "print-address", "a")
	alias(flags, "basenames", "s")
	alias(flags, "demangle", "C")
	alias(flags, "inlines", "inlining", "i")
	alias(flags, "pretty-print", "p")

	const ignored = "ignored, for programs that expect llvm-symbolizer"
	flags.String("cache-size", "", ignored)
	flags.Var(&choice{value: "auto", allowed: []string{"always", "auto", "never"}, bare: "always"}, "color", ignored)
	for _, name := range []string{"dia", "relativenames", "untag-addresses", "no-untag-addresses"} {
		flags.Bool(name, false, ignored)
	}
	return o.run
}

// A printer appends the output for one answered request to out.
type printer interface {
	print(out []byte, r *request) []byte
}

// A lookup is one run of the default command.
type lookup struct {
	*lookupOptions
	console *console
	store   *store.Store
	running symbolize.Resolver  // of --jit, --pid or --kernel
	names   *demangle.Demangler // nil to leave names as they are
	printer printer
	out     *bufio.Writer
	shaped  []symbolize.Frame
	scratch []byte

	assemblies map[module]*assembly
}

func (o *lookupOptions) run(c *console, args []string) error {
	if o.markup {
		return o.filterMarkup(c, args)
	}
	l := &lookup{
		lookupOptions: o, console: c, store: store.New(store.MaxOpen(maxOpenModules), store.Budget(noBudget)),
		printer: &textPrinter{o}, out: bufio.NewWriterSize(c.out, 64<<10),
	}
	defer l.store.Close()
	// LLVM's crash handler drops all answers unless the status is 0.
	c.lenient = c.role != asItself
	if o.functions.value == "short" {
		l.names = newDemangler(demangle.NoParams)
	} else if o.demangle {
		l.names = newDemangler(demangle.Full)
	}
	if err := l.openDefault(); err != nil {
		return err
	}
	if closer, ok := l.running.(io.Closer); ok {
		defer closer.Close()
	}
	if l.live.pid != 0 {
		defer tellProblems(c, l.module.path, l.running)
	}
	json := &jsonPrinter{pretty: o.pretty, source: o.sourceAround, inArray: len(args) > 0}
	if o.style.value == "JSON" {
		l.printer = json
	}
	if len(args) == 0 {
		return l.serve(textio.NewReader(c.in))
	}
	requests := make([]request, len(args))
	for i, arg := range args {
		requests[i] = l.parse(arg)
	}
	l.answer(requests)
	l.out.Write(json.finish())
	return l.out.Flush()
}

// openDefault opens the module for requests that name none, if a flag gives one.
func (l *lookup) openDefault() (err error) {
	chosen := slices.DeleteFunc([]bool{l.module.path != "", l.buildID != "", l.jit.path != "", l.live.pid != 0, l.live.kernel}, func(given bool) bool { return !given })
	switch {
	case len(chosen) > 1:
		return usageError("give only one of --obj, --build-id, --jit, --pid and --kernel")
	case l.jit.path != "":
		l.module.path = l.jit.path
		l.running, err = l.jit.open(l.console)
	case l.jit.hasPID || l.jit.time != 0:
		return usageError("--jit-pid or --jit-time needs --jit")
	case l.live.kernel:
		l.module.path, l.running, err = l.live.openKernel(&l.search)
	case l.live.vmlinux != "":
		return usageError("--vmlinux needs --kernel")
	case l.live.pid != 0:
		l.module.path, l.running, err = l.live.openProcess(&l.search)
	case l.buildID != "":
		if l.module, err = parseBuildID(l.buildID); err != nil {
			return usageError("--build-id: " + err.Error())
		}
		if l.console.role != asItself { // LLVM answers "unknown" for a build that it cannot find
			return nil
		}
		fallthrough
	case l.module.path != "":
		err = l.use(l.module, func(*objfile.File) error { return nil })
	}
	return err
}

// parse reads a request as the program that we stand in for does.
func (l *lookup) parse(text string) request {
	role := l.console.role
	switch {
	case text == "" && role != asItself:
		return request{}
	case text == "," && role.servesPerf():
		// perf ends each request with a comma, and with -a wants the address 0 that GNU's
		// addr2line makes of it. Nothing is looked up, since code may lie there.
		return request{hasAddr: true, isMarker: true}
	case role == asAddr2line:
		return parseRequest(text, l.module, parseHex)
	}
	return parseRequest(text, l.module, parseNumber)
}

// serve answers all the requests that have arrived before it waits for more.
// A file thus goes through in large batches, and a dialogue line by line.
func (l *lookup) serve(lines *textio.Reader) error {
	var requests []request
	for {
		line, err := lines.Line()
		ended := err != nil && err != textio.ErrTooLong
		text := strings.TrimSpace(string(line))
		// Programs that drive LLVM's tools send a blank line to mark the end of an answer.
		if text != "" || err == textio.ErrTooLong || err == nil && l.console.role != asItself {
			r := l.parse(text)
			if err != nil {
				r.err = err
			}
			r.line = lines.Number()
			r.err = r.locate(r.err)
			requests = append(requests, r)
		}
		if !ended && lines.Ready() {
			continue
		}
		l.answer(requests)
		clear(requests)
		requests = requests[:0]
		if flushErr := l.out.Flush(); flushErr != nil || err == io.EOF {
			return flushErr
		}
		if ended {
			return err
		}
	}
}

// answer leaves errors in writing for the next Flush to report.
func (l *lookup) answer(requests []request) {
	l.resolve(requests)
	for i := range requests {
		r := &requests[i]
		if r.err != nil {
			l.console.report(r.err)
		}
		r.frames = l.shape(r)
		l.scratch = l.printer.print(l.scratch[:0], r)
		l.out.Write(l.scratch)
	}
}
