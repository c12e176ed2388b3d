package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/symkit/symkit/symbolize/extract"
	"github.com/symkit/symkit/symbolize/objfile"
)

func init() {
	commands["extract"] = command{usage: "extract [flags] -o OUT FILE", define: func(flags *flag.FlagSet) func(*console, []string) error {
		j := new(extractJob)
		flags.StringVar(&j.out, "o", "", "write the debug file to `OUT`")
		flags.Func("compress", "compress by `METHOD`: zlib (default), zstd (default for Go programs) or none", j.setMethod)
		return j.run
	}}
}

type extractJob struct {
	out  string
	opts []extract.Option
}

func (j *extractJob) setMethod(name string) error {
	method, ok := map[string]extract.Method{"none": extract.None, "zlib": extract.Zlib, "zstd": extract.Zstd}[name]
	if !ok {
		return errors.New("want zlib, zstd or none")
	}
	j.opts = append(j.opts, extract.Compress(method))
	return nil
}

func (j *extractJob) run(c *console, args []string) error {
	if j.out == "" || len(args) != 1 {
		return usageError("extract needs -o OUT and one FILE")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	progress, erase := showProgress(c, "wrote %d KiB")
	opts := append(j.opts, extract.Progress(func(n int64) { progress(int(n >> 10)) }))
	err := extract.WriteFile(ctx, j.out, args[0], opts...)
	erase()
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("interrupted: %s is unchanged", j.out)
	} else if err != nil {
		return err
	}
	file, err := objfile.Open(j.out, objfile.NoSearch())
	if err != nil {
		return err
	}
	defer file.Close()
	// Opening shows whether there is DWARF, and Info would decompress all of it.
	if file.Incomplete() && !hasLines(file) {
		c.say(args[0] + ": the extract has no lines; if there is a debug file, extract from that")
	}
	return nil
}
