package main

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/symkit/symkit/symbolize/proc"
)

const ringPages = 64 // a power of two, within what any user may lock

// A sampler has a ring buffer for each CPU, since the kernel does not let the
// threads that inherit an event share one across CPUs.
type sampler struct {
	rings [][]byte
	held  []record // until no ring can have an earlier one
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
	return s, nil
}

func (s *sampler) addRing(cpu int, period time.Duration) error {
	attr := unix.PerfEventAttr{
		Size:        uint32(unsafe.Sizeof(unix.PerfEventAttr{})),
		Type:        unix.PERF_TYPE_SOFTWARE,
		Config:      unix.PERF_COUNT_SW_CPU_CLOCK,
		Sample:      uint64(period),
		Sample_type: unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_CALLCHAIN,
		Bits: unix.PerfBitDisabled | unix.PerfBitInherit | unix.PerfBitEnableOnExec | unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv |
			unix.PerfBitMmap | unix.PerfBitMmap2 | unix.PerfBitComm | unix.PerfBitCommExec | unix.PerfBitTask | unix.PerfBitSampleIDAll | unix.PerfBitUseClockID,
		Clockid: unix.CLOCK_MONOTONIC,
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

// drain returns the records that have arrived, by time. Unless it is the last call,
// it holds back those that a ring which was read earlier may yet precede.
func (s *sampler) drain(isLast bool) []record {
	var now unix.Timespec
	unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	for _, ring := range s.rings {
		control, data := (*unix.PerfEventMmapPage)(unsafe.Pointer(&ring[0])), ring[os.Getpagesize():]
		head := atomic.LoadUint64(&control.Data_head)
		records := make([]byte, head-control.Data_tail)
		n := copy(records, data[control.Data_tail%uint64(len(data)):])
		copy(records[n:], data) // what wrapped around
		atomic.StoreUint64(&control.Data_tail, head)

		for len(records) > 0 {
			size := order.Uint16(records[6:])
			if r := decode(order.Uint32(records), order.Uint16(records[4:]), records[8:size]); r.stack != nil || r.event != nil {
				s.held = append(s.held, r)
			}
			records = records[size:]
		}
	}
	slices.SortStableFunc(s.held, func(a, b record) int { return cmp.Compare(a.time, b.time) })
	n := slices.IndexFunc(s.held, func(r record) bool { return r.time >= uint64(now.Nano()) })
	if n < 0 || isLast {
		n = len(s.held)
	}
	ready := s.held[:n]
	s.held = s.held[n:]
	return ready
}

var order = binary.NativeEndian

// decode reads the layouts of perf_event_open(2). All but a sample end with their time.
func decode(kind uint32, misc uint16, body []byte) (r record) {
	u32 := func(at int) int { return int(order.Uint32(body[at:])) }
	u64 := func(at int) uint64 { return order.Uint64(body[at:]) }
	r.pid, r.time = u32(0), u64(len(body)-8)
	switch {
	case kind == unix.PERF_RECORD_SAMPLE:
		r.time, r.stack = u64(8), callchain(body[24:])
	case kind == unix.PERF_RECORD_MMAP2:
		path, _, _ := bytes.Cut(body[64:], []byte{0})
		m := proc.Mapping{
			Start: u64(8), End: u64(8) + u64(16), Offset: u64(24), Path: string(path),
			Device: uint64(u32(32))<<32 | uint64(u32(36)), Inode: u64(40), Executable: true,
		}
		r.event = func(p *proc.Processes) error { return p.Space(r.pid).Mmap(r.time, m) }
	case kind == unix.PERF_RECORD_COMM && misc&unix.PERF_RECORD_MISC_COMM_EXEC != 0:
		r.event = func(p *proc.Processes) error {
			p.Open(r.pid) // for its vDSO and JIT code; if it has gone, the events still name the rest
			return p.Space(r.pid).Exec(r.time)
		}
	case kind == unix.PERF_RECORD_FORK:
		r.event = func(p *proc.Processes) error { return p.Fork(r.time, r.pid, u32(4)) }
	case kind == unix.PERF_RECORD_EXIT && u32(8) == r.pid: // of the main thread
		r.event = func(p *proc.Processes) error { return p.Exit(r.time, r.pid) }
	case kind == unix.PERF_RECORD_LOST:
		r.event = func(*proc.Processes) error { return fmt.Errorf("%d records were lost", u64(8)) }
	}
	return r
}

func callchain(words []byte) (stack []uint64) {
	for ; len(words) >= 8; words = words[8:] {
		addr := order.Uint64(words)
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
