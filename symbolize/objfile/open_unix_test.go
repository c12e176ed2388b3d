//go:build linux || darwin

package objfile_test

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/objfile"
)

func TestFIFOsDoNotBlock(t *testing.T) {
	dir := tempDir(t)
	fifo := filepath.Join(dir, "gcc5.debug")
	if err := syscall.Mkfifo(fifo, 0o644); err != nil {
		t.Fatal(err)
	}
	expectOpenError(t, fifo, "FIFO")
	f := openPath(t, put(t, dir, "app", fixture.Read(t, "linked.elf")))
	if err := searched(t, f, fifo); err == nil || !strings.Contains(err.Error(), "FIFO") {
		t.Errorf("as a debug file it gave %v", err)
	}
}

func TestLackOfDescriptorsIsNotRemembered(t *testing.T) {
	starved := func(f *objfile.File, leaf uint64) {
		t.Helper()
		var limit syscall.Rlimit
		if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
			t.Fatal(err)
		}
		if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}); err != nil {
			t.Fatal(err)
		}
		frames, _ := f.Resolve(nil, leaf)
		if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
			t.Fatal(err)
		}
		if len(frames) > 1 {
			t.Errorf("got %+v without opening a file", frames)
		}
		expect(t, f, leaf, inlinedChain...)
	}
	starved(open(t, "linked.elf"), fixture.Mark(t, "gcc5.elf", "leaf"))

	const split = "split-gcc5.elf"
	starved(open(t, split), fixture.Mark(t, split, "leaf"))
	f := open(t, split)
	expect(t, f, fixture.Mark(t, split, "helper"), "helper@helper") // which settles that there is no package
	starved(f, fixture.Mark(t, split, "leaf"))
}
