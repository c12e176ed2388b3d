//go:build unix && !aix && !solaris

package store

import (
	"os"
	"syscall"
)

// tryLock takes a lock that ends with its process. Unlocking removes the file.
func tryLock(path string) (unlock func(), err error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0o666)
	if err != nil {
		return nil, err
	}
	err = syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if err == syscall.EWOULDBLOCK || err == nil && !stillAt(f, path) {
		err = errLocked
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return func() {
		os.Remove(path)
		f.Close()
	}, nil
}

// stillAt is false if the last holder removed f after we had opened it.
func stillAt(f *os.File, path string) bool {
	ours, _ := f.Stat()
	there, _ := os.Stat(path)
	return os.SameFile(ours, there)
}
