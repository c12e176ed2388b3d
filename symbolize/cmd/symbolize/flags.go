package main

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

// parseFlags sets flags from args and returns the other arguments. Unlike
// FlagSet.Parse, it takes flags after arguments and grouped letters (-Cfe FILE),
// as llvm-symbolizer does.
func parseFlags(flags *flag.FlagSet, args []string) (operands []string, err error) {
	for len(args) > 0 && err == nil {
		arg := args[0]
		switch args = args[1:]; {
		case arg == "--":
			return append(operands, args...), nil
		case len(arg) < 2 || arg[0] != '-':
			operands = append(operands, arg)
		default:
			args, err = parseFlag(flags, arg, args)
		}
	}
	return operands, err
}

// parseFlag sets the flag in arg and returns what is left of args.
func parseFlag(flags *flag.FlagSet, arg string, args []string) ([]string, error) {
	spelling, value, hasValue := strings.Cut(arg, "=")
	f := flags.Lookup(strings.TrimPrefix(spelling[1:], "-"))
	if f == nil {
		letters, ok := ungroup(flags, arg[1:])
		if !ok {
			return nil, usageError("unknown flag " + spelling)
		}
		return append(letters, args...), nil
	}
	if !hasValue {
		c, _ := f.Value.(*choice)
		switch {
		case len(args) > 0 && (!isSwitch(f) || c != nil && slices.Contains(c.allowed, args[0])):
			value, args = args[0], args[1:]
		case isSwitch(f):
			value = "true"
		default:
			return nil, usageError(spelling + " needs a value")
		}
	}
	if err := f.Value.Set(value); err != nil {
		return nil, usageError(fmt.Sprintf("bad value %q for %s: %v", value, spelling, err))
	}
	return args, nil
}

// ungroup splits "Cfe" into -C, -f and -e. Whatever follows a letter that takes
// a value is that value.
func ungroup(flags *flag.FlagSet, group string) (letters []string, ok bool) {
	for i := range len(group) {
		f := flags.Lookup(group[i : i+1])
		if f == nil {
			return nil, false
		}
		if rest := group[i+1:]; rest != "" && (!isSwitch(f) || rest[0] == '=') {
			return append(letters, "-"+f.Name+"="+strings.TrimPrefix(rest, "=")), true
		}
		letters = append(letters, "-"+f.Name)
	}
	return letters, true
}

func isSwitch(f *flag.Flag) bool {
	s, ok := f.Value.(interface{ IsBoolFlag() bool })
	return ok && s.IsBoolFlag()
}

const aliasUsage = "same as "

// alias gives the flag called name some more names.
func alias(flags *flag.FlagSet, name string, others ...string) {
	for _, other := range others {
		flags.Var(flags.Lookup(name).Value, other, aliasUsage+name)
	}
}

// negate declares no-NAME, which turns off the switch called name.
func negate(flags *flag.FlagSet, name, usage string) {
	flags.BoolFunc("no-"+name, usage, func(value string) error {
		off, err := strconv.ParseBool(value)
		if err != nil {
			return err
		}
		return flags.Set(name, strconv.FormatBool(!off))
	})
}

// A choice is a flag whose value is one of a few words.
type choice struct {
	value   string
	allowed []string
	bare    string // if set, the flag needs no value and means this without one
}

func (c *choice) String() string   { return c.value }
func (c *choice) IsBoolFlag() bool { return c.bare != "" }

func (c *choice) Set(value string) error {
	if value == "true" {
		value = c.bare
	}
	for _, word := range c.allowed {
		if strings.EqualFold(word, value) {
			c.value = word
			return nil
		}
	}
	return fmt.Errorf("want one of %s", strings.Join(c.allowed, ", "))
}

// describeFlags lists each flag on one line with its aliases.
func describeFlags(flags *flag.FlagSet) string {
	spellings := map[string][]string{}
	flags.VisitAll(func(f *flag.Flag) {
		spelling := "--"[:min(len(f.Name), 2)] + f.Name
		if name, ok := strings.CutPrefix(f.Usage, aliasUsage); ok {
			spellings[name] = append(spellings[name], spelling)
		} else {
			spellings[f.Name] = slices.Insert(spellings[f.Name], 0, spelling)
		}
	})
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	flags.VisitAll(func(f *flag.Flag) {
		if names := spellings[f.Name]; names != nil {
			value, usage := flag.UnquoteUsage(f)
			fmt.Fprintf(columns, "  %s %s\t%s\n", strings.Join(names, ", "), value, usage)
		}
	})
	columns.Flush()
	return text.String()
}
