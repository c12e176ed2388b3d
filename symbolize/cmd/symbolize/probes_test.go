package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
)

func TestProbesAsTableAndJSON(t *testing.T) {
	const name = "probes/x86_64.elf"
	// A name that would forge a row or take over a terminal.
	path := write(t, "app", strings.Replace(string(fixture.Read(t, name)), "shop\x00open\x00", "shop\x00\n\t\x1b\xff\x00", 1))
	table := call("", "probes", path)
	if rows := strings.Split(table.out, "\n"); table.status != exitOK || len(rows) != 6 || !strings.Contains(rows[1], `\x0a\x09\x1b\xff`) || !strings.HasSuffix(rows[2], "8@$8 -2@$-2 4@$-294967296") {
		t.Errorf("got %+v", table)
	}
	var probes []struct {
		Provider, Name string
		PC, Semaphore  uint64
		Args           []struct{ Kind string }
	}
	if err := json.Unmarshal([]byte(call("", "probes", "--json", path).out), &probes); err != nil || len(probes) != 4 {
		t.Fatal(probes, err)
	}
	p := probes[1]
	if probes[0].PC != fixture.Symbol(t, name, "_start").Value || p.Semaphore != fixture.Symbol(t, name, "shop_layout_semaphore").Value || p.Name != "layout" || p.Args[2].Kind != "constant" {
		t.Errorf("got %+v", probes)
	}
	if got := call("", "probes", "--json", shop); got != (outcome{out: "[]\n"}) {
		t.Errorf("without probes: %+v", got)
	}
}

func TestProbesBeforeDamageArePrinted(t *testing.T) {
	data := fixture.Read(t, "probes/x86_64.elf")
	copy(data[strings.LastIndex(string(data), "\x03\x00\x00\x00stapsdt\x00")-4:], "\xff\xff")
	got := call("", "probes", write(t, "app", string(data)))
	if got.status != exitBadInput || strings.Count(got.out, "shop") != 3 || !strings.Contains(got.messages, "app: damaged .note.stapsdt at offset 0x") {
		t.Errorf("got %+v", got)
	}
}

func TestLuaJIT(t *testing.T) {
	path := fixture.Path(t, "probes/published.elf")
	for flags, want := range map[string]string{
		"--json":               `{"cframe_size_assumed":false,"cframe_size_jit":112,"cur_l":400,"g2dispatch":4000,"g2traces":1200,"source":"probe"}`,
		"--probe vm:layout":    "cur_L400GG_G2DISP4000tracearray1200CFRAME_SIZE_JIT112sourceprobe",
		"--disassemble":        "96(theconstantforthisarchitecture,notreadfromthefile)sourcedisassembly",
		"--probe other:counts": "implausible",
		"--probe vm":           "needsPROVIDER:NAME",
		shop:                   "needsoneFILE",
	} {
		got := call("", append([]string{"luajit", path}, strings.Fields(flags)...)...)
		if !strings.Contains(strings.Join(strings.Fields(got.out+got.messages), ""), want) || (got.status == exitOK) != (got.messages == "") {
			t.Errorf("%s: got %+v, want %s", flags, got, want)
		}
	}
}
