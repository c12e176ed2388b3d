package proc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/symkit/symkit/internal/regular"

	"github.com/symkit/symkit/symbolize/internal/follow"
)

// A process keeps a Space up to date with a folder of the proc file system.
type process struct {
	space   *Space
	pid     int
	dir     string
	started uint64 // in ticks since boot; it tells the process from the next with its PID
	place   atomic.Pointer[place]
	jit     jitFiles
	objects jitObjects

	refreshing sync.Mutex
	timer      follow.Timer
	lastMaps   string
	image      image     // at the latest reading
	readAt     time.Time // when that began
}

// A place says through which paths a process's files are reached.
type place struct {
	dir  string // the folder of a thread that is alive
	root string // "" if the process sees the files that we do
	jail string // what maps puts before the paths of a process in a chroot
}

func newProcess(s *Space, pid int) (*process, error) {
	if runtime.GOOS != "linux" && s.config.procDir == systemProcDir {
		return nil, fmt.Errorf("process %d: live processes need Linux: %w", pid, errors.ErrUnsupported)
	}
	dir, err := filepath.Abs(s.config.procDir)
	if err == nil {
		_, err = os.Stat(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("process %d: no proc file system: %w", pid, err)
	}
	p := &process{space: s, pid: pid, dir: filepath.Join(dir, strconv.Itoa(pid))}
	p.jit.process, p.objects.process = p, p
	st, err := readStat(p.dir)
	if err != nil {
		if err = p.failed(err); errors.Is(err, ErrExited) {
			err = fmt.Errorf("%w, or never existed", err)
		}
		return nil, err
	}
	if st.inKernel {
		return nil, fmt.Errorf("process %d is a kernel thread, which has no address space", pid)
	}
	p.started = st.started
	return p, nil
}

func (p *process) failed(err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH):
		err = ErrExited
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("process %d: reading it takes the same user or CAP_SYS_PTRACE: %w", p.pid, err)
	}
	return fmt.Errorf("process %d: %w", p.pid, err)
}

type stat struct {
	started   uint64
	hasMemory bool
	inKernel  bool
	image     image
}

// An image tells the programs of a process apart: it is the start and the end of the
// code, and the start of the stack. Only without address randomization can an exec keep all three.
type image [3]string

func readStat(dir string) (stat, error) {
	path := filepath.Join(dir, "stat")
	data, err := os.ReadFile(path)
	if err != nil {
		return stat{}, err
	}
	// The name may hold spaces and brackets. These count from the field after it.
	const flagsField, startField, sizeField, imageField = 6, 19, 20, 23
	const kernelThread = 0x200000
	text := string(data)
	if fields := strings.Fields(text[strings.LastIndexByte(text, ')')+1:]); len(fields) > sizeField {
		flags, _ := strconv.ParseUint(fields[flagsField], 10, 64)
		if started, err := strconv.ParseUint(fields[startField], 10, 64); err == nil {
			st := stat{started: started, hasMemory: fields[sizeField] != "0", inKernel: flags&kernelThread != 0}
			copy(st.image[:], fields[min(imageField, len(fields)):])
			return st, nil
		}
	}
	return stat{}, fmt.Errorf("%s has no start time", path)
}

// check fails unless the process is still the one that was opened. It comes
// after a read, to vouch for it. It returns the folder of a thread that is
// alive, which the main one need not be.
func (p *process) check() (dir string, err error) {
	st, err := readStat(p.dir)
	switch {
	case err != nil:
		return "", p.failed(err)
	case st.started != p.started:
		return "", fmt.Errorf("%w, and another has its PID", p.failed(ErrExited))
	case st.hasMemory:
		return p.dir, nil
	}
	threads, _ := os.ReadDir(filepath.Join(p.dir, "task"))
	for _, thread := range threads {
		dir := filepath.Join(filepath.Dir(p.dir), thread.Name())
		if st, err := readStat(dir); err == nil && st.hasMemory {
			return dir, nil
		}
	}
	return "", p.failed(ErrExited)
}

func (p *process) due() bool { return p.timer.Elapsed(p.space.config.interval) }

// refresh is called with p.refreshing held. If ctx ends it, it stays due.
func (p *process) refresh(ctx context.Context) {
	defer func() {
		if ctx.Err() == nil {
			p.timer.Reset()
		}
	}()
	old := p.space.view.Load()
	if old == closedView || errors.Is(old.failure, ErrExited) {
		return
	}
	begun, before := monotonicNow(), p.readAt
	next, err := p.readView(old)
	if err != nil {
		next = old.withFailure(err)
	}
	if next.program != old.program {
		p.jit.restart(before)
	}
	p.space.past.addReading(next, begun, p.space.config.history)
	if p.space.view.CompareAndSwap(old, next) && err == nil {
		p.objects.refresh(ctx)
		p.jit.refresh(ctx)
	}
}

func (p *process) readView(old *view) (*view, error) {
	dir, err := p.check()
	if err != nil {
		return nil, err
	}
	begun := time.Now()
	text, running, readErr := readMaps(dir)
	at := placeOf(dir)
	// An exit cuts the text short without an error.
	if now, err := p.check(); err != nil {
		return nil, err
	} else if now != dir {
		return nil, fmt.Errorf("process %d: a thread ended while its maps were read", p.pid)
	} else if readErr != nil {
		return nil, p.failed(readErr)
	}
	p.place.Store(at)
	hasExeced := !p.readAt.IsZero() && running != p.image
	p.image, p.readAt = running, begun
	stale := map[*file]bool{}
	for _, f := range old.files {
		if hasExeced || f.isOverwritten() {
			stale[f] = true
		}
	}
	if string(text) == p.lastMaps && len(stale) == 0 && old.failure == nil && !hasExeced {
		return old, nil
	}
	p.lastMaps = string(text)
	seen := time.Now()
	next := newView(parseKernelMaps(p.lastMaps), func(id fileID) *file {
		if f := old.files[id]; f != nil && !stale[f] {
			return f
		}
		return &file{fileID: id, config: p.space.config, live: p, seen: seen}
	})
	next.program = old.program
	if hasExeced {
		next.program++
	}
	return next, nil
}

// readMaps also returns the program that the maps are of.
func readMaps(dir string) ([]byte, image, error) {
	const maxTries = 4
	for range maxTries {
		before, beforeErr := readStat(dir)
		text, err := os.ReadFile(filepath.Join(dir, "maps"))
		after, afterErr := readStat(dir)
		if err := cmp.Or(beforeErr, err, afterErr); err != nil || before.image == after.image {
			return text, after.image, err
		}
	}
	return nil, image{}, errors.New("it called exec each time that its maps were read")
}

// placeOf prefers our own paths where they mean the same, since those outlast
// the process.
func placeOf(dir string) *place {
	root := filepath.Join(dir, "root")
	if sameFile(root, "/") && sameFile(filepath.Join(dir, "ns", "mnt"), "/proc/self/ns/mnt") {
		return &place{dir: dir}
	}
	jail, _ := os.Readlink(root)
	return &place{dir: dir, root: root, jail: strings.TrimSuffix(jail, "/")}
}

// inside takes a path from the maps.
func (at *place) inside(path string) regular.Path {
	if strings.HasPrefix(path, at.jail+"/") {
		path = path[len(at.jail):]
	}
	return regular.Path{Root: at.root, Name: path}
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
