package extract_test

import "golang.org/x/sys/unix"

func hasUnnamedFiles(dir string) bool {
	fd, err := unix.Open(dir, unix.O_TMPFILE|unix.O_RDWR, 0o600)
	return err == nil && unix.Close(fd) == nil
}
