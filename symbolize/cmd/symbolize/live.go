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
	opts := []proc.Option{proc.Finder(search.finder)}
	if search.dirs != nil {
		opts = append(opts, proc.DebugDirs(search.dirs...))
	}
	space, err := proc.Open(l.pid, opts...)
	if err != nil {
		return "", nil, err
	}
	return fmt.Sprint("[pid ", l.pid, "]"), space, nil
}

func (l *liveFlags) openKernel(search *searchFlags) (name string, r symbolize.Resolver, err error) {
	opts := []kernel.Option{kernel.Root(search.root), kernel.Finder(search.finder), kernel.Vmlinux(l.vmlinux)}
	if search.dirs != nil {
		opts = append(opts, kernel.DebugDirs(search.dirs...))
	}
	k, err := kernel.Open(opts...)
	if err != nil {
		return "", nil, err
	}
	return "[kernel]", k, nil
}
