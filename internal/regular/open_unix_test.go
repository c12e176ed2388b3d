//go:build linux || darwin

package regular

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// Nobody writes to the pipe, so a plain open would wait for good.
func TestRefusesAPipe(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	_, _, err := Open(path)
	wantRefusal(t, path, err, "a pipe")

	notThereYet := func(string) (fs.FileInfo, error) { return nil, fs.ErrNotExist }
	_, _, err = open(notThereYet, os.OpenFile, path)
	wantRefusal(t, path, err, "a pipe")
}
