package main

import (
	"encoding/binary"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/jit/etw"
	"github.com/symkit/symkit/symbolize/jit/mlpd"
)

func packLittle(values ...any) (packed []byte) {
	for _, value := range values {
		packed, _ = binary.Append(packed, binary.LittleEndian, value)
	}
	return packed
}

// oneLoadDump is a jitdump in which f has 16 bytes at 0x1000, from line 7 of a.c.
func oneLoadDump() string {
	return string(packLittle(
		[]uint32{0x4A695444, 1, 40, 62, 0, 1}, []uint64{0, 0},
		[]uint32{2, 52}, []uint64{1, 0x1000, 1, 0x1000}, []uint32{7, 0}, []byte("a.c\x00"),
		[]uint32{0, 74}, []uint64{2, 0, 0x1000, 0x1000, 16, 0}, []byte("f\x00"), make([]byte, 16)))
}

// etlOfProcesses is a trace in which each process has a function at 0x1000 that
// is named after it.
func etlOfProcesses(pids ...uint32) string {
	const size = 4096
	data := make([]byte, 72, size)
	data = append(data, packLittle([]byte{2, 0, 0x02, 0xc0}, []uint32{40, 0, 0, 0, 0, 0, 0, size, 0})...)
	for _, pid := range pids {
		r, _ := etw.Encoder{PID: pid}.Add(0x1000, 16, fmt.Sprint("LazyCompile:*of", pid))
		data = append(data, packLittle(
			uint16(80+len(r.Payload)), []byte{0x13, 0xc0}, []uint32{0, 0, pid}, uint64(1), r.Provider,
			r.ID, []byte{r.Version, 0, 4, r.Opcode}, make([]byte, 34), r.Payload, make([]byte, -len(r.Payload)&7))...)
	}
	binary.LittleEndian.PutUint32(data, size)
	binary.LittleEndian.PutUint32(data[0x30:], uint32(len(data)))
	return string(data[:size])
}

func TestJITFormats(t *testing.T) {
	v8 := string(fixture.Read(t, "v8.log"))
	outers := regexp.MustCompile(`code-creation,JS,\d+,\d+,(0x\w+),\d+,outer `).FindAllStringSubmatch(v8, -1)
	mono := string(fixture.Read(t, "mono/work.mlpd"))
	var spin uint64
	for events := mlpd.NewReader(strings.NewReader(mono)); spin == 0; {
		e, err := events.Next()
		if err != nil {
			t.Fatal(err)
		}
		if e.Kind == mlpd.KindMethod && e.Name == "Demo.Work:Spin (int)" {
			spin = e.Addr
		}
	}
	for name, c := range map[string]struct{ content, addr, want string }{
		"perf map": {"1000 10 old\n1000 10 _Z3newv\x1b", "0x100f", "_Z3newv\\x1b\n??:0:0\n\n"},
		"mangled":  {"1000 10 _Z1fi\n", "0x1000", "f(int)\n??:0:0\n\n"},
		"miss":     {"1000 10 f\n", "0x1010", "??\n??:0:0\n\n"},
		"data":     {"1000 10 f\n", "DATA 0x1000", "??\n0 0\n"},
		"jitdump":  {oneLoadDump(), "0x100f", "f\na.c:7:0\n\n"},
		"etl":      {etlOfProcesses(5), "0x100f", "of5\n"},
		"V8 log":   {v8, outers[len(outers)-1][1], "outer\n"},
		"Mono":     {mono, fmt.Sprint(spin), "Demo.Work:Spin (int)\n"},
	} {
		path := write(t, "code", c.content)
		got := call("", "--jit", path, c.addr)
		if !strings.HasPrefix(got.out, c.want) || got.status != exitOK || got != call(c.addr, "--jit", path) {
			t.Errorf("%s: got %+v, want %q", name, got, c.want)
		}
	}
}

func TestJITChoicesAndFaults(t *testing.T) {
	trace, perfMap := write(t, "t", etlOfProcesses(5, 6)), write(t, "m", "1000 10 f\nbad\n")
	for _, c := range []struct {
		args []string
		want outcome
	}{
		{[]string{"--jit", trace, "--jit-pid", "6"}, outcome{"of6\n", "", exitOK}},
		{[]string{"--jit", trace}, outcome{"", "--jit-pid: 5 (1 live), 6 (1 live)", exitBadInput}},
		{[]string{"--jit", trace, "--jit-pid", "7"}, outcome{"", "no code of process 7", exitBadInput}},
		{[]string{"--jit", write(t, "t", etlOfProcesses())}, outcome{"", "no JIT code", exitBadInput}},
		{[]string{"--jit", perfMap}, outcome{"f\n", "line 2", exitBadInput}},
		{[]string{"--jit", write(t, "d", oneLoadDump()+"cut")}, outcome{"f\n", "3 bytes into a record", exitBadInput}},
		{[]string{"--jit", shop}, outcome{"", "shop.elf: not a perf map", exitBadInput}},
		{[]string{"--jit", write(t, "e", "")}, outcome{"", "empty", exitBadInput}},
		{[]string{"--jit", t.TempDir()}, outcome{"", "directory", exitBadInput}},
		{[]string{"--jit", perfMap, "--obj", shop}, outcome{"", "only one of", exitBadUsage}},
		{[]string{"--jit", perfMap, "--jit-time", "1"}, outcome{"", "only for .etl", exitBadUsage}},
		{[]string{"--jit", perfMap, "--jit-pid", "1"}, outcome{"", "only for .etl", exitBadUsage}},
		{[]string{"--jit-pid", "1"}, outcome{"", "needs --jit", exitBadUsage}},
	} {
		got := call("0x1000", c.args...)
		if !strings.HasPrefix(got.out, c.want.out) || !strings.Contains(got.messages, c.want.messages) || got.status != c.want.status {
			t.Errorf("%v: got %+v, want %+v", c.args, got, c.want)
		}
	}
}
