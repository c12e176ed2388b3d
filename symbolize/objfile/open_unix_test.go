//go:build linux || darwin

package objfile_test

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/symkit/symkit/internal/fixture"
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
