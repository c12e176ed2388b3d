//go:build integration && linux

package proc_test

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/proc"
)

func perf(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.Command("perf", args...)
	cmd.Env = append(os.Environ(), "DEBUGINFOD_URLS=", "HOME="+t.TempDir())
	return cmd
}

// sample returns the addresses at which perf finds c at work, with perf's names.
func sample(t *testing.T, c *child) (addrs []uint64, names []string) {
	data := filepath.Join(t.TempDir(), "perf.data")
	controlOut, control, err := os.Pipe()
	check(t, err)
	defer control.Close()
	acks, ackIn, err := os.Pipe()
	check(t, err)
	defer acks.Close()
	recorder := perf(t, "record", "-q", "-e", "cpu-clock:u", "-F", "3000", "-B", "-N", "--no-bpf-event",
		"-D", "-1", "--control", "fd:3,4", "-o", data, "-p", strconv.Itoa(c.Process.Pid))
	recorder.ExtraFiles = []*os.File{controlOut, ackIn}
	check(t, recorder.Start())
	controlOut.Close()
	ackIn.Close()
	fmt.Fprintln(control, "enable")
	if _, err := acks.Read(make([]byte, 8)); err != nil {
		t.Fatalf("perf record did not start: %v", recorder.Wait())
	}
	c.ask("work")
	recorder.Process.Signal(syscall.SIGINT)
	recorder.Wait() // it ends by the signal; perf script tells if the data is bad

	for line := range strings.Lines(string(must(perf(t, "script", "-i", data, "-F", "ip,sym", "--no-demangle").Output()))) {
		if addr, name, _ := strings.Cut(strings.TrimSpace(line), " "); name != "[unknown]" {
			addrs, names = append(addrs, must(strconv.ParseUint(addr, 16, 64))), append(names, name)
		}
	}
	return addrs, names
}

func agreeWithPerf(t *testing.T, c *child) {
	addrs, names := sample(t, c)
	if len(addrs) < 200 {
		t.Fatalf("perf resolved only %d samples", len(addrs))
	}
	symbols := readSymbols(t, c.Process.Pid)
	for mode, s := range map[string]*proc.Space{
		"full frames": open(t, c.Process.Pid),
		"names only":  open(t, c.Process.Pid, proc.FileOptions(objfile.NamesOnly())),
	} {
		same, aliased, others := 0, 0, map[string]int{}
		for i, r := range must(symbolize.Batch(t.Context(), s, addrs)) {
			if r.Err != nil {
				others[fmt.Sprintf("%s: %v", names[i], r.Err)]++
			} else if got := r.Frames[len(r.Frames)-1].Function; got == names[i] {
				same++
			} else if symbols.areAliases(got, names[i]) {
				aliased++
			} else {
				others[names[i]+": we say "+got]++
			}
		}
		percent := func(n int) float64 { return 100 * float64(n) / float64(len(addrs)) }
		t.Logf("%s: of %d samples, %.2f%% name the same function and %.2f%% by the same text; others: %v",
			mode, len(addrs), percent(same+aliased), percent(same), others)
		if percent(same+aliased) < 99 {
			t.Errorf("%s: under 99%% agree", mode)
		}
	}
}

// symbolPlaces has where debug/elf finds each name. Where one function has
// several, such as free and cfree, perf and we may each pick another.
type symbolPlaces map[string][]symbolPlace

type symbolPlace struct {
	path string
	addr uint64
}

func readSymbols(t *testing.T, pid int) symbolPlaces {
	places := symbolPlaces{}
	add := func(path string, f *elf.File) {
		static, _ := f.Symbols()
		dynamic, _ := f.DynamicSymbols()
		for _, s := range append(static, dynamic...) {
			if s.Section != elf.SHN_UNDEF && s.Value != 0 {
				at, name := symbolPlace{path, s.Value}, unversioned(s.Name)
				places[name] = append(places[name], at)
				// DWARF calls a clone such as sort.part.0 by the function's name.
				if original, _, isClone := strings.Cut(name, "."); isClone {
					places[original] = append(places[original], at)
				}
			}
		}
	}
	maps := must(os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid)))
	for _, m := range must(proc.ParseMaps(bytes.NewReader(maps))) {
		if m.Path == "[vdso]" {
			mem, image := must(os.Open(fmt.Sprintf("/proc/%d/mem", pid))), make([]byte, m.End-m.Start)
			must(mem.ReadAt(image, int64(m.Start)))
			mem.Close()
			add(m.Path, must(elf.NewFile(bytes.NewReader(image))))
		} else if f, err := elf.Open(m.Path); err == nil {
			defer f.Close()
			if !m.Executable || f.Section(".note.gnu.build-id") == nil {
				continue
			}
			add(m.Path, f)
			id := buildID(t, f)
			if debug, err := elf.Open("/usr/lib/debug/.build-id/" + id[:2] + "/" + id[2:] + ".debug"); err == nil {
				add(m.Path, debug)
				debug.Close()
			}
		}
	}
	return places
}

func unversioned(name string) string {
	if strings.HasSuffix(name, "@plt") {
		return name
	}
	name, _, _ = strings.Cut(name, "@")
	return name
}

func (p symbolPlaces) areAliases(a, b string) bool {
	return slices.ContainsFunc(p[unversioned(a)], func(at symbolPlace) bool { return slices.Contains(p[unversioned(b)], at) })
}
