//go:build integration && linux

package proc_test

import (
	"bufio"
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/pprof"
	"github.com/symkit/symkit/symbolize/proc"
)

type perfSample struct {
	pid        int
	time, addr uint64
	name       string
}

// replay records a command with perf, and after its end passes on the events and samples.
func replay(t *testing.T, dir string, all *proc.Processes, take func(perfSample), exited func(pid int, time uint64), command ...string) {
	data := filepath.Join(t.TempDir(), "perf.data")
	recorder := perf(t, append([]string{"record", "-q", "-e", "cpu-clock:u", "-F", "3000", "-m", "1024", "-B", "-N", "--no-bpf-event", "-o", data, "--"}, command...)...)
	recorder.Dir = dir
	check(t, recorder.Run())
	script := perf(t, "script", "-i", data, "--ns", "--show-mmap-events", "--show-task-events", "-F", "pid,time,ip,sym", "--no-demangle")
	out := must(script.StdoutPipe())
	check(t, script.Start())
	for lines := bufio.NewScanner(out); lines.Scan(); {
		head, text, _ := strings.Cut(lines.Text(), ": ")
		var s perfSample
		var seconds, major, minor, size uint64
		must(fmt.Sscanf(head, "%d %d.%d", &s.pid, &seconds, &s.time))
		s.time += seconds * 1e9
		var pid, parent, ignored int
		switch {
		case strings.HasPrefix(text, "PERF_RECORD_MMAP2"):
			m := proc.Mapping{Path: text[strings.LastIndexByte(text, ' ')+1:], Executable: true}
			must(fmt.Sscanf(text[strings.IndexByte(text, '['):], "[%v(%v) @ %v %x:%x %d", &m.Start, &size, &m.Offset, &major, &minor, &m.Inode))
			m.End, m.Device = m.Start+size, major<<32|minor
			check(t, all.Space(s.pid).Mmap(s.time, m))
		case strings.HasPrefix(text, "PERF_RECORD_COMM exec"):
			check(t, all.Space(s.pid).Exec(s.time))
		case strings.HasPrefix(text, "PERF_RECORD_FORK"):
			must(fmt.Sscanf(text, "PERF_RECORD_FORK(%d:%d):(%d", &pid, &ignored, &parent))
			check(t, all.Fork(s.time, pid, parent))
		case strings.HasPrefix(text, "PERF_RECORD_EXIT"):
			check(t, all.Exit(s.time, s.pid))
			exited(s.pid, s.time)
		case !strings.HasPrefix(text, "PERF_RECORD"):
			must(fmt.Sscanf(text, "%x %s", &s.addr, &s.name))
			take(s)
		}
	}
	check(t, script.Wait())
}

func newBuilder() *pprof.Builder {
	return pprof.NewBuilder(&profile.Profile{SampleType: []*profile.ValueType{{Type: "samples", Unit: "count"}}})
}

func TestHistoryAgreesWithPerf(t *testing.T) {
	dir := t.TempDir()
	for name, flags := range map[string]string{
		"liba.so": "-DHOT=hot_a -DPLUGIN -shared -fPIC", "libb.so": "-DHOT=hot_b -DPLUGIN -shared -fPIC",
		"first": "-DHOT=hot_first -no-pie", "second": "-DHOT=hot_second -no-pie", // so these share addresses too
	} {
		fixture.Run(t, "gcc", append(strings.Fields(flags), "-g", "-O0", "-o", filepath.Join(dir, name), "testdata/plugins.c")...)
	}
	all, builder := proc.NewProcesses(), newBuilder()
	defer all.Close()
	var samples []perfSample
	replay(t, dir, all, func(s perfSample) { samples = append(samples, s) }, func(int, uint64) {}, "./first", "./second")
	for _, s := range samples {
		if s.name != "[unknown]" {
			check(t, builder.Add(all.At(s.pid, s.time), pprof.Sample{Stack: []uint64{s.addr}, Values: []int64{1}, Labels: map[string]string{"perf": s.name}}))
		}
	}
	p, err := builder.Finish(t.Context())
	var total, same int64
	agreed, others := map[string]int64{}, map[string]int64{}
	for _, s := range p.Sample {
		got, want := "", s.Label["perf"][0]
		if lines := s.Location[0].Line; len(lines) > 0 {
			got = lines[len(lines)-1].Function.SystemName
		}
		total += s.Value[0]
		if got == want {
			same += s.Value[0]
			agreed[got] += s.Value[0]
		} else {
			others[want+": we say "+got] += s.Value[0]
		}
	}
	t.Logf("%d of %d samples have the same text; others: %v; error: %v", same, total, others, err)
	if same*100 < total*99 || min(agreed["hot_a"], agreed["hot_b"], agreed["hot_first"], agreed["hot_second"]) < 5 {
		t.Errorf("these agree: %v", agreed)
	}
}

func TestShortLivedProcessesLeaveNothing(t *testing.T) {
	const processes = 10_000
	dir := t.TempDir()
	source := put(t, dir, "many.c", fmt.Appendf(nil, `#include <sys/wait.h>
#include <unistd.h>
int main(int argc, char **argv) {
	for (int i = 0; argc == 1 && i < %d; i++) vfork() ? wait(0) : execl(argv[0], "many", "child", NULL);
}`, processes))
	program := filepath.Join(dir, "many")
	fixture.Run(t, "gcc", "-static-pie", "-o", program, source)
	entry := must(elf.Open(program))
	defer entry.Close()

	all, builder := proc.NewProcesses(proc.KeepExited(100), proc.FileOptions(objfile.NamesOnly())), newBuilder()
	defer all.Close()
	var early, late usage
	exits := 0
	replay(t, dir, all, func(perfSample) {}, func(pid int, time uint64) {
		// Most end before the clock ticks, so each gets a sample at its entry point.
		at := all.At(pid, time)
		code := at.Mappings()[slices.IndexFunc(at.Mappings(), func(m proc.Mapping) bool { return m.Path == program })]
		addr := code.Start - code.Offset + offsetOf(entry, entry.Entry)
		check(t, builder.Add(at, pprof.Sample{Stack: []uint64{addr}, Values: []int64{1}}))
		switch exits++; exits {
		case processes / 10:
			early = measure()
		case processes:
			late = measure()
		}
	}, program)
	t.Logf("after %d processes %+v, and after %d %+v", processes/10, early, processes, late)
	if late.heap == 0 || late.heap > early.heap+256<<10 || late.descriptors > early.descriptors {
		t.Errorf("it is not flat, with %d exits", exits)
	}
	p := must(builder.Finish(t.Context()))
	if len(p.Sample) != 1 || p.Sample[0].Value[0] != int64(exits) || p.Location[0].Line[0].Function.Name != "_start" {
		t.Errorf("got\n%.2000s", p)
	}
}

type usage struct {
	heap        uint64
	descriptors int
}

func measure() usage {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return usage{stats.HeapAlloc, len(must(os.ReadDir("/proc/self/fd")))}
}

func TestNodeOnLargePages(t *testing.T) {
	c := startNode(t, "--use-largepages=on")
	dir := fmt.Sprint("/proc/", c.Process.Pid)
	listed := must(proc.ParseMaps(bytes.NewReader(must(os.ReadFile(dir + "/maps")))))
	program := must(elf.Open(dir + "/exe"))
	defer program.Close()
	shift := listed[0].Start - program.Progs[slices.IndexFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_LOAD })].Vaddr
	s, checked, moved := open(t, c.Process.Pid, proc.FileOptions(objfile.NamesOnly())), 0, 0
	for i, symbol := range must(program.DynamicSymbols()) {
		if i%50 != 0 || elf.ST_TYPE(symbol.Info) != elf.STT_FUNC || symbol.Size == 0 || symbol.Section == elf.SHN_UNDEF {
			continue
		}
		addr := shift + symbol.Value
		if frames, err := s.Resolve(nil, addr); err != nil || frames[0].Entry != addr {
			t.Fatalf("%s: got %v and %v", symbol.Name, frames, err)
		}
		checked++
		if slices.ContainsFunc(listed, func(m proc.Mapping) bool { return m.Start <= addr && addr < m.End && m.Inode == 0 }) {
			moved++
		}
	}
	t.Logf("%d of %d functions were moved", moved, checked) // none where the kernel has no huge pages
	if checked == 0 {
		t.Error("node exports no functions")
	}
}
