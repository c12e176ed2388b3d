package proc_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/proc"
)

func monotonic() uint64 {
	var now unix.Timespec
	unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	return uint64(now.Nano())
}

func TestPollingSaysWhatItCannotKnow(t *testing.T) {
	f := newFake(t)
	f.load("gcc5.elf", "/a.so", bias)
	f.load("gcc5.elf", "/stays.so", bias2)
	s := f.open(proc.Interval(time.Hour))
	first := monotonic()
	check(t, s.Refresh())
	between := monotonic()
	f.load("gcc4.elf", "/b.so", bias)
	expectErrorAt(t, s.At(between), leafAddr(t), proc.ErrUncertain)
	frames, err := s.At(between).Resolve(nil, leafAddr(t)-bias+bias2)
	expectLeaf(t, frames, err)
	expectBuild(t, s.At(first), "gcc5.elf")
	expectBuild(t, s.At(monotonic()), "gcc4.elf")
	expectErrorAt(t, s.At(math.MaxUint64), leafAddr(t), proc.ErrUncertain)
}

func TestPollingNoticesAnExec(t *testing.T) {
	f := newFake(t)
	run := func(stack int) {
		put(t, f.dir, "stat", fmt.Appendf(nil, "77 (app) S%s 100 4096 0 0 1 2 %d\n", strings.Repeat(" 0", 18), stack))
	}
	run(1)
	f.load("gcc5.elf", "/app", bias)
	old := put(t, f.root, "tmp/perf-5.map", []byte("1000 10 old\n"))
	check(t, os.Chtimes(old, time.Time{}, time.Now().Add(-time.Second)))
	s := f.open(proc.Interval(0))
	first := monotonic()
	expectName(t, s, 0x1000, "old")
	between := monotonic()
	run(2) // even the maps are the same
	expectError(t, s, 0x1000, proc.ErrAnonymous)
	if _, err := s.At(between).Resolve(nil, leafAddr(t)); err == nil || !strings.Contains(err.Error(), "exec") {
		t.Errorf("between the readings, got %v", err)
	}
	put(t, f.root, "tmp/perf-5.map", []byte("1000 10 new\n"))
	check(t, os.Chtimes(old, time.Time{}, time.Now()))
	expectName(t, s, 0x1000, "new")
	expectErrorAt(t, s.At(first), 0x1000, proc.ErrAnonymous)
	expectBuild(t, s.At(first), "gcc5.elf")
}

func TestEventsOfALiveProcess(t *testing.T) {
	f := newFake(t)
	f.load("gcc5.elf", "/a.so", bias)
	all := proc.NewProcesses(proc.Dir(f.procDir), proc.Interval(0))
	defer all.Close()
	check(t, all.Open(77))
	known := len(f.mappings)
	f.load("gcc4.elf", "/b.so", bias)
	for _, m := range f.mappings[known:] {
		check(t, all.Space(77).Mmap(20, m))
	}
	expectErrorAt(t, all.At(77, 25), 0x1000, proc.ErrAnonymous)
	put(t, f.root, "tmp/perf-5.map", []byte("1000 10 compiled\n"))
	if frames, err := all.At(77, 25).Resolve(nil, 0x1000); err != nil || frames[0].Function != "compiled" {
		t.Errorf("got %v and %v", frames, err)
	}
	f.setStat(200, 4096) // it exits, and another gets its PID
	check(t, all.Fork(30, 77, 1))
	expectBuild(t, all.At(77, 25), "gcc4.elf")
	expectErrorAt(t, all.At(77, 35), leafAddr(t), symbolize.ErrUnmapped)
}

func TestMemfdThroughItsDescriptor(t *testing.T) {
	fd := must(unix.MemfdCreate("plug", unix.MFD_CLOEXEC))
	memfd := os.NewFile(uintptr(fd), "plug")
	defer memfd.Close()
	must(memfd.Write(fixture.Read(t, "gcc5.elf")))
	var stat unix.Stat_t
	check(t, unix.Fstat(fd, &stat))

	// The folder has our descriptors, but no map_files, as for a user without privilege.
	f := newFake(t)
	check(t, os.Symlink("/proc/self/fd", filepath.Join(f.dir, "fd")))
	for _, m := range load(t, "gcc5.elf", "/memfd:plug (deleted)", bias) {
		m.Device, m.Inode = uint64(unix.Major(uint64(stat.Dev)))<<32|uint64(unix.Minor(uint64(stat.Dev))), stat.Ino
		f.add(m)
	}
	expectLeafAt(t, f.open(), leafAddr(t))
}
