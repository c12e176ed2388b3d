package main

import (
	"io"
	"os"

	"github.com/symkit/symkit/internal/escape"
)

// A caller that never reads our messages would block us once their pipe fills.
const maxReports = 20

// A console is a command's standard streams, and whom it stands in for.
type console struct {
	in       io.Reader
	out      io.Writer
	messages io.Writer
	role     role
	reported map[string]bool
	lenient  bool // what was reported leaves the exit status 0
}

func isTerminal(w io.Writer) bool {
	file, _ := w.(*os.File)
	info, err := file.Stat() // which fails for nil
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

// say writes a message as one line, whatever a path or name in it holds.
func (c *console) say(message string) {
	c.messages.Write(append(escape.Append([]byte("symbolize: "), message), '\n'))
}

// report tells once of bad input that the command goes on after, and makes
// the exit status 1.
func (c *console) report(err error) {
	if len(c.reported) > maxReports {
		return
	}
	message := err.Error()
	if c.reported[message] {
		return
	}
	if c.reported == nil {
		c.reported = map[string]bool{}
	}
	if c.reported[message] = true; len(c.reported) > maxReports {
		message = "further errors are not shown"
	}
	c.say(message)
}
