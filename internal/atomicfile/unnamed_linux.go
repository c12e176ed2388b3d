package atomicfile

import (
	"cmp"
	"io/fs"
	"os"
	"strconv"
	"syscall"
	"unsafe"
)

// createUnnamed makes a file in dir that goes with the process until it is linked.
// It returns nil where the file system or the lack of /proc rules that out.
func createUnnamed(dir string, perm fs.FileMode) *os.File {
	const tmpfile = 0x400000 | syscall.O_DIRECTORY // O_TMPFILE
	f, err := os.OpenFile(cmp.Or(dir, "."), os.O_RDWR|tmpfile, perm)
	if err != nil {
		return nil
	}
	if _, err := os.Stat(procPath(f)); err != nil {
		f.Close()
		return nil
	}
	return f
}

func procPath(f *os.File) string { return "/proc/self/fd/" + strconv.Itoa(int(f.Fd())) }

// link names a file from createUnnamed. Package os cannot, since it would link
// to the entry in /proc itself.
func link(f *os.File, name string) error {
	from, err := syscall.BytePtrFromString(procPath(f))
	if err != nil {
		return err
	}
	to, err := syscall.BytePtrFromString(name)
	if err != nil {
		return err
	}
	workingDir, followLink := -100, 0x400 // AT_FDCWD, AT_SYMLINK_FOLLOW
	_, _, errno := syscall.Syscall6(syscall.SYS_LINKAT, uintptr(workingDir), uintptr(unsafe.Pointer(from)),
		uintptr(workingDir), uintptr(unsafe.Pointer(to)), uintptr(followLink), 0)
	if errno != 0 {
		return errno
	}
	return nil
}
