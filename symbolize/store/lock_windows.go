package store

import "syscall"

// tryLock takes a lock that ends with its process. Unlocking removes the file.
func tryLock(path string) (unlock func(), err error) {
	const (
		shareNothing     = 0
		deleteOnClose    = 0x04000000
		sharingViolation = syscall.Errno(32)
	)
	name, err := syscall.UTF16PtrFromString(path)
	if err != nil {
		return nil, err
	}
	h, err := syscall.CreateFile(name, syscall.GENERIC_WRITE, shareNothing, nil, syscall.OPEN_ALWAYS, deleteOnClose, 0)
	if err == sharingViolation {
		err = errLocked
	}
	if err != nil {
		return nil, err
	}
	return func() { syscall.CloseHandle(h) }, nil
}
