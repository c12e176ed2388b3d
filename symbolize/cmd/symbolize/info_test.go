package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
)

func TestInfoSaysWhyThereIsNoLine(t *testing.T) {
	program := write(t, "app", string(fixture.Read(t, "linked.elf")))
	if err := os.WriteFile(filepath.Join(filepath.Dir(program), "gcc5.debug"), fixture.Read(t, "gcc4.debug"), 0o666); err != nil {
		t.Fatal(err)
	}
	note, _ := fixture.ELF(t, "linked.elf").Section(".note.gnu.build-id").Data()
	leaf := fmt.Sprintf("%#x", fixture.Mark(t, "gcc5.elf", "leaf"))
	_, line := fixture.Line(t, "leaf")
	for _, c := range []struct{ flags, want []string }{
		{want: []string{
			fmt.Sprintf("Build ID:    %x\n", note[16:]), "none has lines", fmt.Sprintf("%x.debug: not there\n", note[17:]),
			"gcc5.debug: refused: it is from another build", leaf + ": address not found: the module's debug file is missing\n",
		}},
		{flags: []string{"--debug-file-directory", fixture.Path(t, "")}, want: []string{
			"dwarf          " + fixture.Path(t, "gcc5.debug"), fixture.Path(t, "gcc5.debug") + ": in use\n", fmt.Sprintf("chain.h:%d, from dwarf\n", line),
		}},
	} {
		got := call("", append([]string{"info", program, leaf}, c.flags...)...)
		for _, want := range c.want {
			if !strings.Contains(got.out, want) || got.status != exitOK {
				t.Errorf("want %q in %+v", want, got)
			}
		}
	}
}

func TestInfoRefusesBadCalls(t *testing.T) {
	for args, status := range map[string]int{"info": exitBadUsage, "info " + shop + " x": exitBadUsage, "info testdata/shop.cc": exitBadInput} {
		if got := call("", strings.Fields(args)...); got.status != status || got.out != "" || strings.Count(got.messages, "\n") != 1 {
			t.Errorf("%s: got %+v, want status %d and one message", args, got, status)
		}
	}
}
