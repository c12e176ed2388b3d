package proc

import (
	"io/fs"
	"os"
	"syscall"
	"unsafe"
)

// isFile reports whether f is the file that maps lists with these numbers.
func isFile(f *os.File, info fs.FileInfo, device, inode uint64) bool {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && stat.Ino == inode && splitDevice(uint64(stat.Dev)) == device {
		return true
	}
	// On btrfs and overlayfs, stat and maps give different numbers for one
	// file. Mapping it, without touching it, shows those that maps gives.
	page, err := syscall.Mmap(int(f.Fd()), 0, 1, syscall.PROT_READ, syscall.MAP_PRIVATE)
	if err != nil {
		return false
	}
	defer syscall.Munmap(page)
	text, _ := os.ReadFile("/proc/self/maps")
	addr := uint64(uintptr(unsafe.Pointer(&page[0])))
	for _, m := range parseKernelMaps(string(text)) {
		if m.Start <= addr && addr < m.End {
			return m.Device == device && m.Inode == inode
		}
	}
	return false
}

// splitDevice turns a dev_t into the form of [Mapping.Device].
func splitDevice(dev uint64) uint64 {
	major := dev>>8&0xfff | dev>>32&0xfffff000
	minor := dev&0xff | dev>>12&0xffffff00
	return major<<32 | minor
}
