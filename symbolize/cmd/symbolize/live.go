package main

import (
	"flag"
	"fmt"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/proc"
)

// liveFlags choose a running process or the running kernel to look in.
type liveFlags struct {
	pid int
}

func (l *liveFlags) define(flags *flag.FlagSet) {
	flags.IntVar(&l.pid, "pid", 0, "look in the running process `PID`")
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
