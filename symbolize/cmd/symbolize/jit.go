package main

import (
	"bufio"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/jit"
	"github.com/symkit/symkit/symbolize/jit/etw"
	"github.com/symkit/symkit/symbolize/jit/jitdump"
	"github.com/symkit/symkit/symbolize/jit/mlpd"
	"github.com/symkit/symkit/symbolize/jit/nettrace"
	"github.com/symkit/symkit/symbolize/jit/perfmap"
	"github.com/symkit/symkit/symbolize/jit/v8log"
)

// jitFlags choose a file of JIT code to look in.
type jitFlags struct {
	path   string
	pid    uint32
	hasPID bool
	time   uint64 // 0 for the end
	search *searchFlags
}

func (j *jitFlags) define(flags *flag.FlagSet) {
	flags.StringVar(&j.path, "jit", "", "look in a `FILE` of JIT code: a perf map, jitdump, V8 log, .etl or .nettrace file, or Mono profile")
	flags.Func("jit-pid", "the `PID` of the process to look in, where a trace has several", func(value string) error {
		pid, err := strconv.ParseUint(value, 10, 32)
		if err != nil {
			return errors.New("want a process ID")
		}
		j.pid, j.hasPID = uint32(pid), true
		return nil
	})
	flags.Uint64Var(&j.time, "jit-time", 0, "look in an .etl or .nettrace file as of `TIME` on its clock, not as of its end")
}

// jitCode is what each format's package makes of a file.
type jitCode interface {
	symbolize.Resolver
	Problems() []error
}

// open reads the whole file, and reports what it skipped.
func (j *jitFlags) open(c *console) (symbolize.Resolver, error) {
	file, _, err := regular.Open(j.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	code, err := j.read(file)
	if code != nil {
		for _, problem := range code.Problems() {
			c.report(fmt.Errorf("%s: %w", j.path, problem))
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", j.path, err)
	}
	return code, nil
}

func (j *jitFlags) read(file *os.File) (jitCode, error) {
	head := make([]byte, 4<<10)
	n, err := file.ReadAt(head, 0)
	head = head[:n]
	src := bufio.NewReader(file)
	switch {
	case err != nil && err != io.EOF:
		return nil, err
	case len(head) == 0:
		return nil, errors.New("the file is empty")
	case etw.Detect(head):
		return j.readETL(src)
	case nettrace.Detect(head):
		return j.readNettrace(src)
	case j.hasPID || j.time != 0:
		return nil, usageError("--jit-pid and --jit-time are only for .etl and .nettrace files")
	case jitdump.Detect(head):
		return upToLimit(jitdump.Read(file)) // not src, so that holes are stepped over
	case mlpd.Detect(head):
		return readMonoCode(src)
	case v8log.Detect(head):
		return v8log.Read(src)
	case perfmap.Detect(head): // last, since it has no mark
		return upToLimit(perfmap.Read(file))
	}
	return nil, errors.New("not a perf map, jitdump, V8 log, .etl or .nettrace file, or Mono profile")
}

// upToLimit lets what was read answer, where a limit ended the reading.
func upToLimit(code jitCode, err error) (jitCode, error) {
	if slices.Contains(code.Problems(), err) {
		return code, nil
	}
	return code, err
}

// readCode joins a resolver and problems that come apart.
type readCode struct {
	symbolize.Resolver
	problems []error
}

func (r readCode) Problems() []error { return r.problems }

func readMonoCode(src io.Reader) (jitCode, error) {
	profile, err := mlpd.Read(src)
	code := readCode{profile, profile.Problems()}
	if err != nil && profile.Map().Len() > 0 { // what came before still answers
		code.problems, err = append(code.problems, err), nil
	} else if err == nil && profile.Incomplete() {
		code.problems = append(code.problems, errors.New("the file is cut short"))
	}
	return code, err
}

func (j *jitFlags) readETL(src io.Reader) (jitCode, error) {
	history := 0
	if j.time != 0 {
		history = 1 << 22
	}
	tracker := etw.NewTracker(jit.History(history))
	if err := tracker.ReadETL(src); err != nil {
		return nil, err
	}
	code := readCode{problems: tracker.Problems()}
	pids := slices.DeleteFunc(tracker.PIDs(), func(pid uint32) bool { return j.time == 0 && tracker.Map(pid).Len() == 0 })
	pid := j.pid
	switch {
	case len(pids) == 0:
		return code, errors.New("the trace has no JIT code that is live at its end")
	case !j.hasPID && len(pids) > 1:
		return code, fmt.Errorf("choose a process with --jit-pid: %s", listProcesses(tracker))
	case !j.hasPID:
		pid = pids[0]
	case tracker.Map(pid) == nil:
		return code, fmt.Errorf("the trace has no code of process %d, only of %s", pid, listProcesses(tracker))
	}
	code.Resolver = tracker.At(pid, cmp.Or(j.time, math.MaxUint64))
	return code, nil
}

func listProcesses(tracker *etw.Tracker) string {
	var list []string
	for _, pid := range tracker.PIDs() {
		list = append(list, fmt.Sprintf("%d (%d live)", pid, tracker.Map(pid).Len()))
	}
	return strings.Join(list, ", ")
}
