//go:build integration && linux

package proc_test

import (
	"bufio"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/jit/perfmap"
	"github.com/symkit/symkit/symbolize/proc"
	"github.com/symkit/symkit/symbolize/resolvertest"
)

// A child answers each line of its input with an address.
type child struct {
	*exec.Cmd
	t   *testing.T
	in  io.WriteCloser
	out *bufio.Reader
}

func start(t *testing.T, dir string, args ...string) *child {
	c := &child{Cmd: exec.Command(args[0], args[1:]...), t: t}
	c.Dir, c.Stderr = dir, os.Stderr
	c.in, c.out = must(c.StdinPipe()), bufio.NewReader(must(c.StdoutPipe()))
	check(t, c.Start())
	t.Cleanup(c.stop)
	return c
}

func (c *child) stop() {
	c.Process.Kill()
	c.Wait()
}

func (c *child) ask(command string) (addr uint64) {
	c.t.Helper()
	fmt.Fprintln(c.in, command)
	_, err := fmt.Fscanln(c.out, &addr)
	check(c.t, err)
	return addr
}

func copyTo(t *testing.T, dir, name, from string) string {
	return put(t, dir, name, must(os.ReadFile(from)))
}

const area = "_ZN6shapes4areaEi"

func TestNative(t *testing.T) {
	built := t.TempDir()
	app, lldApp, plugin, shapes := built+"/app", built+"/lld-app", built+"/plugin.so", built+"/shapes.o"
	fixture.Run(t, "g++", "-g", "-O1", "-fPIC", "-c", "testdata/shapes.cc", "-o", shapes)
	fixture.Run(t, "gcc", "-g", "-O1", "testdata/main.c", shapes, "-lstdc++", "-o", app)
	lld := []string{"-g", "-O1", "-fPIC", "-fuse-ld=lld", "-Wl,--build-id"}
	fixture.Run(t, "clang-19", append(lld, "-pie", "testdata/main.c", shapes, "-lstdc++", "-o", lldApp)...)
	fixture.Run(t, "clang-19", append(lld, "-shared", "testdata/plugin.c", "-o", plugin)...)

	for _, program := range []string{app, lldApp} {
		t.Run(filepath.Base(program), func(t *testing.T) {
			c := start(t, "", program, plugin)
			compare, cxx, libc, vdso := c.ask("c"), c.ask("c++"), c.ask("libc"), c.ask("vdso")
			s := open(t, c.Process.Pid, proc.Interval(0))
			resolvertest.Check(t, open(t, c.Process.Pid), []uint64{compare, cxx, libc, vdso}, []uint64{0})
			if f := expectName(t, s, compare, "compare"); f.Entry != compare || filepath.Base(f.File) != "main.c" {
				t.Errorf("got %+v at %#x", f, compare)
			}
			expectName(t, s, cxx, area)
			if frames := must(s.Resolve(nil, vdso)); !strings.Contains(frames[0].Function, "clock_gettime") {
				t.Errorf("got %+v in the vDSO", frames)
			}
			loaded := c.ask("load")
			expectName(t, s, loaded, "plugin_work")
			c.ask("unload")
			expectError(t, s, loaded, symbolize.ErrUnmapped)

			loc := must(s.Normalize(cxx))
			returnAddr := c.ask("hang")
			if stack := symbolize.ResolveCallers(s, []uint64{returnAddr}); stack[0].Err != nil || stack[0].Frames[0].Function != "ends_in_call" {
				t.Errorf("a call at the end of a function gave %v", stack)
			}
			c.stop()
			expectName(t, s, compare, "compare")
			expectError(t, s, libc, proc.ErrExited)

			debug := filepath.Join(t.TempDir(), "app.debug")
			fixture.Run(t, "objcopy", "--only-keep-debug", program, debug)
			offline := proc.NewOffline(proc.Root(t.TempDir()), proc.Finder(func([]byte) (string, error) { return debug, nil }))
			defer offline.Close()
			if frames, err := offline.Resolve(nil, loc); err != nil || frames[0].Function != area || frames[0].Line != 5 {
				t.Errorf("the debug-only file gave %+v and error %v", frames, err)
			}
		})
	}

	t.Run("replaced", func(t *testing.T) {
		dir := t.TempDir()
		c := start(t, "", copyTo(t, dir, "app", app), copyTo(t, dir, "plugin.so", plugin))
		compare, loaded := c.ask("c"), c.ask("load")
		for _, name := range []string{"app", "plugin.so"} {
			check(t, os.Remove(filepath.Join(dir, name)))
			copyTo(t, dir, name, lldApp)
		}
		// Only root can open a deleted library. Others find it by the build ID in memory.
		var opts []proc.Option
		if os.Getuid() != 0 {
			opts = append(opts, proc.Finder(func([]byte) (string, error) { return plugin, nil }))
		}
		s := open(t, c.Process.Pid, opts...)
		expectName(t, s, compare, "compare")
		expectName(t, s, loaded, "plugin_work")
		f := must(elf.Open(app))
		defer f.Close()
		if got, want := must(s.Normalize(compare)).BuildID, buildID(t, f); got != want {
			t.Errorf("build ID is %s, want %s", got, want)
		}
	})

	t.Run("main thread gone", func(t *testing.T) {
		c := start(t, "", app)
		addr := c.ask("leave")
		expectName(t, open(t, c.Process.Pid), addr, "outlive")
	})

	// The process sees a stripped binary and its debug file where we see another program.
	for name, mount := range map[string]string{
		"bind":    `mount --bind "$1" "$2"`,
		"overlay": `mount -t tmpfs none "$3" && mount -t overlay none -o "lowerdir=$1:$3" "$2"`,
	} {
		t.Run("container with "+name, func(t *testing.T) {
			inside, outside := t.TempDir(), t.TempDir()
			copyTo(t, outside, "app", lldApp)
			fixture.Run(t, "objcopy", "--only-keep-debug", app, inside+"/app.debug")
			fixture.Run(t, "objcopy", "--strip-all", "--add-gnu-debuglink="+inside+"/app.debug", app, inside+"/app")
			script := mount + ` && mount -t tmpfs none /mnt && mount --bind "$2" /mnt && mount -t tmpfs none /tmp && exec /mnt/app`
			c := start(t, "", "unshare", "-Urmpf", "--kill-child", "sh", "-c", script, "sh", inside, outside, t.TempDir())
			compare := c.ask("c")
			children := must(os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", c.Process.Pid)))
			pid := must(strconv.Atoi(strings.TrimSpace(string(children))))
			s := open(t, pid)
			for _, m := range s.Mappings() {
				if m.Path == "[stack]" {
					put(t, fmt.Sprintf("/proc/%d/root", pid), "tmp/perf-1.map", fmt.Appendf(nil, "%x 10 compiled\n", m.Start))
					expectName(t, s, m.Start, "compiled")
				}
			}
			if f := expectName(t, s, compare, "compare"); f.Line == 0 {
				t.Errorf("got no line: %+v", f)
			}
		})
	}

	t.Run("perf", func(t *testing.T) {
		c := start(t, "", lldApp, plugin)
		c.ask("load")
		agreeWithPerf(t, c)
	})
}

// A process that has made itself undumpable is closed to all but root.
func TestForbidden(t *testing.T) {
	const variable, nobody = "PROC_TEST_FORBIDDEN", 65534
	if pid, err := strconv.Atoi(os.Getenv(variable)); err == nil {
		if os.Getuid() == 0 {
			check(t, syscall.Setuid(nobody))
		}
		if _, err := proc.Open(pid); !errors.Is(err, fs.ErrPermission) || !strings.Contains(err.Error(), "CAP_SYS_PTRACE") {
			t.Fatalf("got %v", err)
		}
		return
	}
	syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_DUMPABLE, 0, 0)
	defer syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_DUMPABLE, 1, 0)
	t.Setenv(variable, strconv.Itoa(os.Getpid()))
	fixture.Run(t, must(os.Executable()), "-test.run=^TestForbidden$")
}

func TestStrippedGo(t *testing.T) {
	program := filepath.Join(t.TempDir(), "program")
	fixture.Run(t, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", program, "./testdata/gomain")
	c := start(t, "", program)
	var pc uint64
	var want symbolize.Frame
	must(fmt.Fscanln(c.out, &pc, &want.Function, &want.Line))
	frames := must(open(t, c.Process.Pid).Resolve(nil, pc-1))
	if len(frames) != 2 || frames[0].Function != want.Function || frames[0].Line != want.Line || frames[1].Function != "main.main" {
		t.Errorf("got %+v, want %+v within main.main", frames, want)
	}
}

func startNode(t *testing.T, flags ...string) *child {
	args := append(append([]string{"node"}, flags...), must(filepath.Abs("testdata/busy.js")))
	c := start(t, t.TempDir(), args...)
	t.Cleanup(func() { os.Remove(perfmap.Path(c.Process.Pid)) })
	c.ask("warm up")
	return c
}

func TestNodePerfMap(t *testing.T) {
	agreeWithPerf(t, startNode(t, "--perf-basic-prof"))
}

// The perf map that Node writes beside its jitdump says where the code is. The
// map is written line by line, and the jitdump lags behind it by a buffer.
func TestNodeJitdump(t *testing.T) {
	c := startNode(t, "--perf-prof", "--perf-basic-prof", "--no-concurrent-recompilation")
	var start uint64
	for round := 0; start == 0; round++ {
		if round == 500 {
			t.Fatal("Node has not optimized fibonacci after 10 s of CPU time")
		}
		c.ask("warm up")
		for line := range strings.Lines(string(must(os.ReadFile(perfmap.Path(c.Process.Pid))))) {
			if strings.Contains(line, "*fibonacci") {
				start = must(strconv.ParseUint(strings.TrimPrefix(strings.Fields(line)[0], "0x"), 16, 64))
			}
		}
	}
	c.ask("flush")
	frames, err := open(t, c.Process.Pid).Resolve(nil, start)
	if err != nil || !strings.Contains(frames[0].Function, "fibonacci") || frames[0].Source != "jitdump" ||
		filepath.Base(frames[0].File) != "busy.js" || frames[0].Line == 0 {
		t.Errorf("at %#x: got %+v and error %v", start, frames, err)
	}
}
