//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// compareCommands has each command read the addresses from standard input, and
// write demangled names with all inlined frames to a file.
func (r *race) compareCommands(inputs []input) error {
	ours := filepath.Join(r.dir, "symbolize")
	if err := complete(exec.Command("go", "build", "-o", ours, "github.com/symkit/symkit/symbolize/cmd/symbolize")); err != nil {
		return err
	}
	r.printHeading("File", "symbolize", "llvm-symbolizer", "GNU addr2line")
	for _, in := range inputs {
		list, err := r.writeEvenly(in.path, r.count)
		if err != nil {
			return err
		}
		commands := [][]string{{ours, "--obj", in.path}, {r.llvm, "--obj", in.path}, {"addr2line", "-f", "-i", "-C", "-e", in.path}}
		var times, sizes [3]series
		for range r.runs {
			var first outcome
			for i, args := range commands {
				o, err := r.measureCommand(args, list)
				if err != nil {
					return err
				}
				if i == 0 {
					first = o
				}
				times[i].add(first.whole.Seconds(), o.whole.Seconds())
				sizes[i].add(first.peakMB, o.peakMB)
			}
		}
		cells := []string{in.label}
		for i := range commands {
			cell := figure(median(times[i].theirs)) + " s"
			if i > 0 {
				cell += fmt.Sprintf(" (%s×)", figure(times[i].ratio()))
			}
			cells = append(cells, fmt.Sprintf("%s, %s MB", cell, figure(median(sizes[i].theirs))))
		}
		r.printRow(cells...)
	}
	return nil
}

func (r *race) measureCommand(args []string, list string) (outcome, error) {
	addresses, err := os.Open(list)
	if err != nil {
		return outcome{}, err
	}
	defer addresses.Close()
	answers, err := os.Create(filepath.Join(r.dir, "answers"))
	if err != nil {
		return outcome{}, err
	}
	defer answers.Close()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin, cmd.Stdout = addresses, answers
	return r.measure(cmd)
}
