package main

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/api"
)

func TestAPI(t *testing.T) {
	features := []string{fmt.Sprintf("cmd symbolize, exits with %d, or %d for bad input and %d for bad usage", exitOK, exitBadInput, exitBadUsage)}
	for name, cmd := range commands {
		call := strings.TrimSpace("cmd symbolize " + name)
		features = append(features, call)
		flags := flag.NewFlagSet(name, flag.ContinueOnError)
		cmd.define(flags)
		defineCommon(flags)
		flags.VisitAll(func(f *flag.Flag) {
			add := func(format string, args ...any) {
				features = append(features, call+", flag "+f.Name+" "+fmt.Sprintf(format, args...))
			}
			if other, ok := strings.CutPrefix(f.Usage, aliasUsage); ok {
				add("= %s", other)
				return
			}
			if isSwitch(f) {
				add("switch, default %q", f.DefValue)
			} else {
				add("value, default %q", f.DefValue)
			}
			if c, ok := f.Value.(*choice); ok {
				for _, word := range c.allowed {
					add("takes %s", word)
				}
				if c.bare != "" {
					add("alone means %s", c.bare)
				}
			}
		})
	}
	if err := api.Check("../../../docs/api/command.txt", features); err != nil {
		t.Error(err)
	}
}
