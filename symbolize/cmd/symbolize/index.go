package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/gsym"
	"github.com/symkit/symkit/symbolize/objfile"
)

func init() {
	commands["index"] = command{usage: "index [flags] -o OUT FILE", define: func(flags *flag.FlagSet) func(*console, []string) error {
		j := new(indexJob)
		flags.StringVar(&j.out, "o", "", "write the GSYM index to `OUT`")
		j.search.define(flags)
		return j.run
	}}
}

type indexJob struct {
	search searchFlags
	out    string
}

func (j *indexJob) run(c *console, args []string) error {
	if j.out == "" || len(args) != 1 {
		return usageError("index needs -o OUT and one FILE")
	}
	if j.search.bounds {
		return usageError("an index holds only real names, so it takes no --function-bounds")
	}
	path := args[0]
	file, err := j.search.open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := j.checkOutput(path, file); err != nil {
		return err
	}
	if err := checkIndexable(file); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second interrupt need not wait
	progress, erase := showProgress(c, "indexed %d functions")
	summary, err := gsym.WriteFile(ctx, j.out, file, gsym.Progress(progress))
	erase()
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("interrupted: %s is unchanged", j.out)
	} else if err != nil {
		return fmt.Errorf("indexing %s: %w", path, err)
	}
	for _, problem := range summary.Problems {
		c.report(fmt.Errorf("%s: addresses were left out: %w", path, problem))
	}
	if !hasLines(file) {
		c.say(path + ": the index has names but no lines; symbolize info tells why")
	}
	return nil
}

// checkOutput refuses to replace the input or one of its debug files.
func (j *indexJob) checkOutput(path string, file *objfile.File) error {
	out, err := os.Stat(j.out)
	if err != nil {
		return nil // it is new, or writing will tell what is wrong
	}
	path, _ = cutArch(path)
	inputs := []string{path}
	for _, search := range file.Info().Searches {
		if search.Err == nil {
			inputs = append(inputs, search.Path)
		}
	}
	for _, input := range inputs {
		if in, err := os.Stat(input); err == nil && os.SameFile(in, out) {
			return fmt.Errorf("%s is an input, and will not be overwritten", j.out)
		}
	}
	return nil
}

func checkIndexable(file *objfile.File) error {
	cause := errors.New("it has no functions, and no debug file was found (see symbolize info)")
	for r := range symbolize.Ranges(file, 0, math.MaxUint64) {
		if cause = r.Err; cause == nil {
			return nil
		}
	}
	return fmt.Errorf("nothing to index: %w", cause)
}

func hasLines(r symbolize.Resolver) bool {
	for r := range symbolize.Ranges(r, 0, math.MaxUint64) {
		if r.Err == nil && r.Frames[0].Line != 0 {
			return true
		}
	}
	return false
}

// showProgress keeps a count on one line, if messages go to a terminal.
func showProgress(c *console, format string) (update func(count int), erase func()) {
	terminal := isTerminal(c.messages)
	last, width := time.Now(), 0
	update = func(count int) {
		if terminal && time.Since(last) > 100*time.Millisecond {
			last = time.Now()
			width, _ = fmt.Fprintf(c.messages, "\r"+format, count)
		}
	}
	return update, func() {
		if width > 0 {
			fmt.Fprintf(c.messages, "\r%*s\r", width, "")
		}
	}
}
