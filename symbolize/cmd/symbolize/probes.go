package main

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/symkit/symkit/elfnote"
	"github.com/symkit/symkit/internal/escape"
	"github.com/symkit/symkit/internal/regular"
)

func init() {
	commands["probes"] = command{usage: "probes [--json] FILE", define: func(flags *flag.FlagSet) func(*console, []string) error {
		asJSON := flags.Bool("json", false, "print JSON, with the arguments decoded")
		return func(c *console, args []string) error {
			return withOneFile("probes", args, func(r io.ReaderAt, size int64) error { return showProbes(c, r, size, *asJSON) })
		}
	}}
}

// withOneFile opens the one argument of a command, and names it in an error.
func withOneFile(command string, args []string, use func(r io.ReaderAt, size int64) error) error {
	if len(args) != 1 {
		return usageError(command + " needs one FILE")
	}
	file, info, err := regular.Open(args[0])
	if err != nil {
		return err
	}
	defer file.Close()
	if err := use(file, info.Size()); err != nil {
		return fmt.Errorf("%s: %w", args[0], err)
	}
	return nil
}

// showProbes prints what could be read before it returns an error.
func showProbes(c *console, r io.ReaderAt, size int64, asJSON bool) error {
	probes, err := elfnote.Probes(r, size)
	switch {
	case err != nil && len(probes) == 0:
		return err
	case asJSON:
		return cmp.Or(writeJSON(c.out, probeRecords(probes)), err)
	case len(probes) == 0:
		c.say("the file has no probes")
		return nil
	}
	var text bytes.Buffer
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "PROVIDER\tNAME\tPC\tSEMAPHORE\tARGUMENTS")
	for _, p := range probes {
		semaphore := "-"
		if p.Semaphore != 0 {
			semaphore = fmt.Sprintf("%#x", p.Semaphore)
		}
		fmt.Fprintf(table, "%s\t%s\t%#x\t%s\t%s\n", escape.Append(nil, p.Provider), escape.Append(nil, p.Name), p.PC, semaphore, escape.Append(nil, cmp.Or(p.ArgText, "-")))
	}
	table.Flush()
	_, writeErr := text.WriteTo(c.out)
	return cmp.Or(writeErr, err)
}

type probeRecord struct {
	Provider        string      `json:"provider"`
	Name            string      `json:"name"`
	PC              uint64      `json:"pc"`
	Semaphore       uint64      `json:"semaphore"`
	PCOffset        uint64      `json:"pc_offset"`
	SemaphoreOffset uint64      `json:"semaphore_offset"`
	ArgText         string      `json:"arg_text"`
	Args            []argRecord `json:"args"`
}

type argRecord struct {
	Text     string `json:"text"`
	Size     int    `json:"size"`
	Signed   bool   `json:"signed"`
	Float    bool   `json:"float"`
	Kind     string `json:"kind"`
	Value    int64  `json:"value"`
	Base     string `json:"base,omitempty"`
	Shift    int    `json:"shift,omitempty"`
	Index    string `json:"index,omitempty"`
	Scale    int    `json:"scale,omitempty"`
	Extend   string `json:"extend,omitempty"`
	Segment  string `json:"segment,omitempty"`
	Symbol   string `json:"symbol,omitempty"`
	Modifier string `json:"modifier,omitempty"`
}

func probeRecords(probes []elfnote.Probe) []probeRecord {
	records := make([]probeRecord, len(probes))
	for i, p := range probes {
		args := make([]argRecord, len(p.Args))
		for i, a := range p.Args {
			args[i] = argRecord{
				Text: a.Text, Size: a.Size, Signed: a.Signed, Float: a.Float, Kind: a.Kind.String(), Value: a.Value, Base: a.Base,
				Shift: a.Shift, Index: a.Index, Scale: a.Scale, Extend: a.Extend, Segment: a.Segment, Symbol: a.Symbol, Modifier: a.Modifier,
			}
		}
		records[i] = probeRecord{
			Provider: p.Provider, Name: p.Name, PC: p.PC, Semaphore: p.Semaphore,
			PCOffset: p.PCOffset, SemaphoreOffset: p.SemaphoreOffset, ArgText: p.ArgText, Args: args,
		}
	}
	return records
}
