package main

import (
	"flag"
	"io"
	"strings"

	"github.com/symkit/symkit/elfnote/luajit"
)

func init() {
	commands["luajit"] = command{usage: "luajit [--json] [--probe PROVIDER:NAME | --disassemble] FILE", define: defineLuaJIT}
}

func defineLuaJIT(flags *flag.FlagSet) func(*console, []string) error {
	asJSON := flags.Bool("json", false, "print JSON")
	probe := flags.String("probe", "", "take the offsets from the probe `PROVIDER:NAME`")
	disassemble := flags.Bool("disassemble", false, "ignore any probe")
	return func(c *console, args []string) error {
		var opts []luajit.Option
		switch provider, name, named := strings.Cut(*probe, ":"); {
		case *probe != "" && (!named || *disassemble):
			return usageError("--probe needs PROVIDER:NAME, and excludes --disassemble")
		case named:
			opts = append(opts, luajit.Probe(provider, name))
		case *disassemble:
			opts = append(opts, luajit.Disassemble())
		}
		return withOneFile("luajit", args, func(r io.ReaderAt, size int64) error {
			offsets, err := luajit.Find(r, size, opts...)
			if err != nil {
				return err
			}
			return writeOffsets(c.out, offsets, *asJSON)
		})
	}
}

func writeOffsets(w io.Writer, o luajit.Offsets, asJSON bool) error {
	if asJSON {
		return writeJSON(w, map[string]any{
			"cur_l": o.CurL, "g2dispatch": o.G2Dispatch, "g2traces": o.G2Traces,
			"cframe_size_jit": o.FrameSize, "cframe_size_assumed": o.FrameSizeAssumed, "source": o.Source,
		})
	}
	remark := ""
	if o.FrameSizeAssumed {
		remark = " (the constant for this architecture, not read from the file)"
	}
	var out infoText
	out.line("cur_L            %d", o.CurL)
	out.line("GG_G2DISP        %d", o.G2Dispatch)
	out.line("trace array      %d", o.G2Traces)
	out.line("CFRAME_SIZE_JIT  %d%s", o.FrameSize, remark)
	out.line("source           %s", o.Source)
	_, err := w.Write(out)
	return err
}
