package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const ringPages = 64 // a power of two, within what any user may lock

// A sampler has a ring buffer for each CPU, since the kernel does not let the
// threads that inherit an event share one across CPUs.
type sampler struct {
	pid   uint32
	rings [][]byte
}

// startSampled opens disabled events on our own thread. The program inherits
// them and its exec enables them, so it is sampled from its first instruction.
func startSampled(cmd *exec.Cmd, period time.Duration) (*sampler, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var cpus unix.CPUSet
	if err := unix.SchedGetaffinity(0, &cpus); err != nil {
		return nil, err
	}
	s := new(sampler)
	var err error
	for cpu := 0; err == nil && len(s.rings) < cpus.Count(); cpu++ {
		if cpus.IsSet(cpu) {
			err = s.addRing(cpu, period)
		}
	}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		s.close()
		return nil, err
	}
	s.pid = uint32(cmd.Process.Pid)
	return s, nil
}

func (s *sampler) addRing(cpu int, period time.Duration) error {
	attr := unix.PerfEventAttr{
		Size:        uint32(unsafe.Sizeof(unix.PerfEventAttr{})),
		Type:        unix.PERF_TYPE_SOFTWARE,
		Config:      unix.PERF_COUNT_SW_CPU_CLOCK,
		Sample:      uint64(period),
		Sample_type: unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_CALLCHAIN,
		Bits:        unix.PerfBitDisabled | unix.PerfBitInherit | unix.PerfBitEnableOnExec | unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv,
	}
	fd, err := unix.PerfEventOpen(&attr, 0, cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if errors.Is(err, os.ErrPermission) {
		return fmt.Errorf("perf_event_open: %w: it needs kernel.perf_event_paranoid at 2 or less, or CAP_PERFMON", err)
	} else if err != nil {
		return fmt.Errorf("perf_event_open: %w", err)
	}
	defer unix.Close(fd) // the mapping keeps the event alive
	ring, err := unix.Mmap(fd, 0, (1+ringPages)*os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return fmt.Errorf("mapping the sample buffer: %w", err)
	}
	s.rings = append(s.rings, ring)
	return nil
}

// drain passes on each stack that has arrived since the last call.
func (s *sampler) drain(add func(stack []uint64)) (lost uint64) {
	order := binary.NativeEndian
	for _, ring := range s.rings {
		control, data := (*unix.PerfEventMmapPage)(unsafe.Pointer(&ring[0])), ring[os.Getpagesize():]
		head := atomic.LoadUint64(&control.Data_head)
		records := make([]byte, head-control.Data_tail)
		n := copy(records, data[control.Data_tail%uint64(len(data)):])
		copy(records[n:], data) // what wrapped around
		atomic.StoreUint64(&control.Data_tail, head)

		for len(records) > 0 {
			kind, size := order.Uint32(records), order.Uint16(records[6:])
			body := records[8:size]
			records = records[size:]
			switch {
			case kind == unix.PERF_RECORD_LOST:
				lost += order.Uint64(body[8:])
			case kind == unix.PERF_RECORD_SAMPLE && order.Uint32(body) == s.pid:
				add(callchain(body[16:])) // after the PID, thread and depth
			}
		}
	}
	return lost
}

func callchain(words []byte) (stack []uint64) {
	for ; len(words) >= 8; words = words[8:] {
		addr := binary.NativeEndian.Uint64(words)
		if isMarker := int64(addr) <= 0 && int64(addr) >= unix.PERF_CONTEXT_MAX; !isMarker {
			stack = append(stack, addr)
		}
	}
	return stack
}

func (s *sampler) close() {
	for _, ring := range s.rings {
		unix.Munmap(ring)
	}
}
