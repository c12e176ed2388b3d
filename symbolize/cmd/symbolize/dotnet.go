package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/dotnet"
	"github.com/symkit/symkit/symbolize/jit/nettrace"
)

// parseIL reads TOKEN+ILOFFSET.
func parseIL(word string) (addr uint64, ok bool) {
	before, after, found := strings.Cut(word, "+")
	if !found {
		return 0, false
	}
	token, tokenErr := strconv.ParseUint(before, 0, 32)
	offset, offsetErr := strconv.ParseUint(after, 0, 32)
	return dotnet.Addr(uint32(token), uint32(offset)), tokenErr == nil && offsetErr == nil
}

// An assembly is a module as requests for IL see it. The same file may also have native code.
type assembly struct {
	*dotnet.Assembly
	err  error
	told int // how many of its problems
}

func (l *lookup) assembly(m module) *assembly {
	if l.assemblies[m] == nil {
		if l.assemblies == nil || len(l.assemblies) == maxOpenModules {
			l.assemblies = map[module]*assembly{}
		}
		a := new(assembly)
		a.Assembly, a.err = l.openAssembly(m)
		l.assemblies[m] = a
	}
	return l.assemblies[m]
}

func (l *lookup) openAssembly(m module) (*dotnet.Assembly, error) {
	if m.buildID != "" || l.running != nil && m == l.module {
		return nil, fmt.Errorf("%v: TOKEN+ILOFFSET needs the file of a .NET assembly", m)
	}
	if !l.search.none {
		return dotnet.Open(m.path, l.search.dirs...)
	}
	file, info, err := regular.Open(m.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var a *dotnet.Assembly
	image, err := section.Load("assembly", file, info.Size(), 0, uint64(info.Size()))
	if err == nil {
		a, err = dotnet.OpenBytes(image, nil)
	}
	if err != nil {
		return nil, fmt.Errorf("%v: %w", m, err)
	}
	return a, nil
}

func (l *lookup) resolveIL(r *request) {
	a := l.assembly(r.module)
	if a.err != nil {
		r.err = a.err
		return
	}
	var err error
	r.target = r.addr
	r.frames, err = a.Resolve(nil, r.addr)
	if err != nil && !errors.Is(err, symbolize.ErrNotFound) {
		r.err = fmt.Errorf("%v: %w", r.module, err)
	}
	for _, problem := range a.Problems()[a.told:] {
		a.told++
		problem = fmt.Errorf("%v: %w", r.module, problem)
		if !errors.Is(problem, symbolize.ErrNoDebugFile) {
			l.console.report(problem)
		} else if !l.search.none {
			l.console.say(problem.Error())
		}
	}
}

// traceCode is one process of an EventPipe trace.
type traceCode struct {
	symbolize.Resolver
	trace *nettrace.Trace
}

func (t traceCode) Problems() []error { return t.trace.Problems() }

func (j *jitFlags) readNettrace(src io.Reader) (jitCode, error) {
	var opts []nettrace.Option
	if j.time != 0 {
		opts = append(opts, nettrace.History(1<<22))
	}
	if !j.search.none {
		opts = append(opts, nettrace.Lines(dotnet.FromPDBs(append(slices.Clone(j.search.dirs), filepath.Dir(j.path))...)))
	}
	trace, err := nettrace.Read(src, opts...)
	if err != nil {
		return nil, err
	}
	code := traceCode{trace: trace}
	pids := slices.DeleteFunc(trace.PIDs(), func(pid uint32) bool { return j.time == 0 && trace.Map(pid).Len() == 0 })
	pid := j.pid
	switch {
	case len(pids) == 0:
		return code, errors.New("the trace has no code: record " + runtimeProvider)
	case !j.hasPID && len(pids) > 1:
		return code, fmt.Errorf("choose a process with --jit-pid: %d", pids)
	case !j.hasPID:
		pid = pids[0]
	case !slices.Contains(pids, pid):
		return code, fmt.Errorf("the trace has no code of process %d, only of %d", pid, pids)
	}
	code.Resolver = trace.At(pid, cmp.Or(j.time, math.MaxUint64))
	return code, nil
}

// reportLateProblems tells of what lookups have found wrong in the PDBs of a trace.
func (l *lookup) reportLateProblems() {
	if code, ok := l.running.(traceCode); ok {
		for _, problem := range code.Problems() {
			l.console.report(fmt.Errorf("%s: %w", l.jit.path, problem))
		}
	}
}

const (
	runtimeProvider = "Microsoft-Windows-DotNETRuntime:0x20018:5"
	sampleProvider  = "Microsoft-DotNETCore-SampleProfiler:0:5"
)

func (s *foldedStacks) addNettrace(r io.Reader) []error {
	trace, err := nettrace.Read(r)
	if err != nil {
		return []error{err}
	}
	hasSeveral := len(trace.PIDs()) > 1
	for sample := range trace.Samples() {
		if hasSeveral {
			s.push(fmt.Sprintf("[process %d]", sample.PID))
		}
		s.pushFrames(sample.Stack)
		if sample.External {
			s.push("[native]")
		}
		s.count(sample.Count)
	}
	return trace.Problems()
}
