//go:build integration && linux && amd64

package elfnote_test

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"github.com/symkit/symkit/elfnote"
	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/objfile"
)

// These tests need Debian's gcc, g++, clang-19, binutils, gdb and systemtap-sdt-dev,
// and download other packages.

func probesAt(t *testing.T, path string) []elfnote.Probe {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return probesIn(t, data)
}

func TestDebianFilesAgreeWithReadelf(t *testing.T) {
	files := map[string]string{
		"postgresql-15:amd64":           "usr/lib/postgresql/15/bin/postgres",
		"openjdk-17-jre-headless:amd64": "usr/lib/jvm/java-17-*/lib/server/libjvm.so",
	}
	for _, arch := range []string{"amd64", "arm64", "armhf", "i386", "ppc64el", "s390x"} {
		files["libstdc++6:"+arch], files["libpython3.11:"+arch] = "usr/lib/*/libstdc++.so.6.*", "usr/lib/*/libpython3.11.so.1.0"
	}
	for name, pattern := range files {
		t.Run(name, func(t *testing.T) {
			path := fixture.Debian(t, name, pattern)
			probes := probesAt(t, path)
			expectReadelf(t, probes, fixture.Run(t, "readelf", "-n", path))
			t.Log(len(probes), "probes")
		})
	}
}

func TestMovedFileAgreesWithGDB(t *testing.T) {
	moved := filepath.Join(t.TempDir(), "moved.so")
	fixture.Run(t, "objcopy", "--change-addresses", "0x10000", fixture.Debian(t, "libpython3.11:amd64", "usr/lib/*/libpython3.11.so.1.0"), moved)
	for _, path := range []string{moved, fixture.Path(t, "probes/moved.elf")} {
		listing := strings.Join(strings.Fields(fixture.Run(t, "gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-ex", "info probes stap", path)), " ")
		probes := probesAt(t, path)
		for _, p := range probes {
			if row := fmt.Sprintf("stap %s %s %#016x %#016x", p.Provider, p.Name, p.PC, p.Semaphore); !strings.Contains(listing, row) || strings.Count(listing, "stap ") != len(probes) {
				t.Errorf("%s is not in %s", row, listing)
			}
		}
	}
}

func TestArgumentsOfALiveProcess(t *testing.T) {
	// These keep the labels of float constants as symbols.
	const keepLabels = " -Wa,-L -Wl,--discard-none testdata/live.c"
	for _, command := range []string{"gcc -O2", "gcc -O0", "gcc -O2 -fno-pie -no-pie", "gcc -O2 -DSTAP_SDT_ARG_CONSTRAINT=norfx", "clang-19 -O2"} {
		t.Run(command, func(t *testing.T) {
			program, args := filepath.Join(t.TempDir(), "live"), strings.Fields(command+keepLabels)
			fixture.Run(t, args[0], append(args[1:], "-o", program)...)
			if got, want := traceProbes(t, program); got != want || strings.Count(got, "\n") != 6 {
				t.Errorf("evaluated:\n%sthe program printed:\n%s", got, want)
			}
		})
	}
}

// traceProbes runs program with a breakpoint on each probe.
func traceProbes(t *testing.T, program string) (evaluated, printed string) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	runtime.LockOSThread() // a tracer is a thread
	defer runtime.UnlockOSThread()
	out, err := os.Create(program + ".out")
	must(err)
	defer out.Close()
	cmd := exec.Command(program)
	cmd.Stdout, cmd.SysProcAttr = out, &syscall.SysProcAttr{Ptrace: true}
	must(cmd.Start())
	defer cmd.Process.Kill()
	pid, status := cmd.Process.Pid, syscall.WaitStatus(0)
	_, err = syscall.Wait4(pid, &status, 0, nil)
	must(err)
	memory, err := os.OpenFile(fmt.Sprintf("/proc/%d/mem", pid), os.O_RDWR, 0)
	must(err)
	defer memory.Close()

	raw, err := elf.Open(program)
	must(err)
	defer raw.Close()
	var bias uint64
	if maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid)); raw.Type == elf.ET_DYN {
		fmt.Sscanf(string(maps), "%x-", &bias)
	}
	probes := probesAt(t, program)
	for _, p := range probes {
		_, err = memory.WriteAt([]byte{0xcc}, int64(bias+p.PC)) // int3 is as long as the nop
		must(err)
	}
	for {
		must(syscall.PtraceCont(pid, 0))
		_, err = syscall.Wait4(pid, &status, 0, nil)
		if must(err); !status.Stopped() {
			text, _ := os.ReadFile(out.Name())
			return evaluated, string(text)
		}
		registers := readRegisters(t, pid)
		thread := elfnote.Thread{Memory: memory, Symbol: symbolsOf(raw, bias), Register: func(name string) (uint64, bool) {
			value, ok := registers[name]
			return value, ok
		}}
		p := probes[slices.IndexFunc(probes, func(p elfnote.Probe) bool { return bias+p.PC+1 == registers["rip"] })]
		t.Log(p.Name, p.ArgText)
		evaluated += p.Name
		for _, arg := range p.Args {
			value, err := arg.Eval(thread)
			if must(err); arg.Float {
				evaluated += fmt.Sprint(" ", arg.Float64(value))
			} else {
				evaluated += fmt.Sprint(" ", int64(value))
			}
		}
		evaluated += "\n"
	}
}

func readRegisters(t *testing.T, pid int) map[string]uint64 {
	var r syscall.PtraceRegs
	var floating [512]byte
	_, _, errno := syscall.Syscall6(syscall.SYS_PTRACE, syscall.PTRACE_GETFPREGS, uintptr(pid), 0, uintptr(unsafe.Pointer(&floating)), 0, 0)
	if err := syscall.PtraceGetRegs(pid, &r); err != nil || errno != 0 {
		t.Fatal(err, errno)
	}
	registers := map[string]uint64{
		"rax": r.Rax, "rbx": r.Rbx, "rcx": r.Rcx, "rdx": r.Rdx, "rsi": r.Rsi, "rdi": r.Rdi, "rbp": r.Rbp, "rsp": r.Rsp, "rip": r.Rip, "fs": r.Fs_base,
		"r8": r.R8, "r9": r.R9, "r10": r.R10, "r11": r.R11, "r12": r.R12, "r13": r.R13, "r14": r.R14, "r15": r.R15,
	}
	for i := range 16 {
		registers[fmt.Sprint("xmm", i)] = binary.LittleEndian.Uint64(floating[160+16*i:])
	}
	return registers
}

func symbolsOf(raw *elf.File, bias uint64) func(name, modifier string) (uint64, bool) {
	symbols, _ := raw.Symbols()
	tls := raw.Progs[slices.IndexFunc(raw.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_TLS })]
	return func(name, modifier string) (uint64, bool) {
		i := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == name })
		switch {
		case i < 0:
			return 0, false
		case strings.EqualFold(modifier, "tpoff"): // the block ends at the thread pointer
			return symbols[i].Value - (tls.Memsz+tls.Align-1)&^(tls.Align-1), true
		}
		return bias + symbols[i].Value, true
	}
}

func TestProbesOfInlineFunctionsInAnObject(t *testing.T) {
	dir := t.TempDir()
	source, object := filepath.Join(dir, "inline.cc"), filepath.Join(dir, "inline.o")
	const text = `#include <sys/sdt.h>
inline void a(int x) { DTRACE_PROBE1(p, _Z1ai, x); }
inline void b(int x) { DTRACE_PROBE1(p, _Z1bi, x); }
void c(int x) { a(x); b(x); DTRACE_PROBE1(p, _Z1ci, x); }
`
	if err := os.WriteFile(source, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	fixture.Run(t, "g++", "-c", source, "-o", object)
	f, err := objfile.Open(object)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	probes := probesAt(t, object)
	for _, p := range probes {
		if s, err := f.ByAddr(p.PC); err != nil || s.Name != p.Name || s.Addr == p.PC {
			t.Errorf("probe %s at %#x is in %+v (%v), want past the prologue of that function", p.Name, p.PC, s, err)
		}
	}
	if len(probes) != 3 {
		t.Errorf("got %d probes, want 3", len(probes))
	}
}
