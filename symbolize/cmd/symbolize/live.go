package main

import (
	"flag"
	"fmt"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/kernel"
	"github.com/symkit/symkit/symbolize/proc"
)

// liveFlags choose a running process or the running kernel to look in.
type liveFlags struct {
	pid     int
	kernel  bool
	vmlinux string
}

func (l *liveFlags) define(flags *flag.FlagSet) {
	flags.IntVar(&l.pid, "pid", 0, "look in the running process `PID`")
	flags.BoolVar(&l.kernel, "kernel", false, "look in the running kernel")
	flags.StringVar(&l.vmlinux, "vmlinux", "", "take the kernel's lines from `FILE`, without a search")
}

func (l *liveFlags) openProcess(search *searchFlags) (name string, r symbolize.Resolver, err error) {
	if search.root != "" {
		return "", nil, usageError("a process has its own root, so --pid excludes --root")
	}
	r, err = proc.Open(l.pid, proc.DebugDirs(search.debugDirs()...), proc.Finders(search.finders()...), proc.FileOptions(search.readOptions()...))
	return fmt.Sprint("[pid ", l.pid, "]"), r, err
}

// tellProblems says why JIT code may have gone unnamed, unless an answer has.
func tellProblems(c *console, name string, r symbolize.Resolver) {
	problems := symbolize.Problems(r)
	for _, problem := range problems[:min(len(problems), maxReports)] {
		if message := name + ": " + problem.Error(); !c.reported[message] {
			c.say(message)
		}
	}
}

func (l *liveFlags) openKernel(search *searchFlags) (name string, r symbolize.Resolver, err error) {
	r, err = kernel.Open(kernel.Vmlinux(l.vmlinux), kernel.Root(search.root), kernel.DebugDirs(search.debugDirs()...),
		kernel.Finders(search.finders()...), kernel.FileOptions(search.readOptions()...))
	return "[kernel]", r, err
}
