package main

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"io"
	"strings"

	"github.com/symkit/symkit/internal/escape"
	"github.com/symkit/symkit/internal/textio"
	"github.com/symkit/symkit/symbolize/demangle"
	"github.com/symkit/symkit/symbolize/demangle/swift"
)

func init() {
	commands["demangle"] = command{usage: "demangle [--no-params | --no-templates] [NAME...]", define: defineDemangle}
}

// newDemangler returns a Demangler for every language that the command knows.
func newDemangler(form demangle.Form) *demangle.Demangler {
	return demangle.New(form).With(swift.Scheme())
}

func defineDemangle(flags *flag.FlagSet) func(*console, []string) error {
	noParams := flags.Bool("no-params", false, "leave out parameters and return types")
	noTemplates := flags.Bool("no-templates", false, "leave out template arguments too")
	alias(flags, "no-params", "p")
	return func(c *console, args []string) error {
		form := demangle.Full
		if *noTemplates {
			form = demangle.NoTemplates
		} else if *noParams {
			form = demangle.NoParams
		}
		names := newDemangler(form)
		if len(args) == 0 {
			return demangleLines(c, names)
		}
		out := bufio.NewWriter(c.out)
		for _, arg := range args {
			fmt.Fprintln(out, escape.String(names.Name(arg)))
		}
		return out.Flush()
	}
}

func demangleLines(c *console, names *demangle.Demangler) error {
	in, out := textio.NewReader(c.in), bufio.NewWriter(c.out)
	for {
		// A program at the other end of a pipe waits for each answer.
		if !in.Ready() {
			if err := out.Flush(); err != nil {
				return err
			}
		}
		line, err := in.Line()
		switch {
		case err == io.EOF:
			return out.Flush()
		case errors.Is(err, textio.ErrTooLong):
			c.report(fmt.Errorf("standard input, line %d: %w", in.Number(), err))
		case err != nil:
			return errors.Join(fmt.Errorf("standard input: %w", err), out.Flush())
		}
		// Tabs stay, since they set a listing's columns.
		columns := strings.Split(names.Text(string(line)), "\t")
		for i, column := range columns {
			columns[i] = escape.String(column)
		}
		fmt.Fprintln(out, strings.Join(columns, "\t"))
	}
}
