package proc

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/jit/jitdump"
	"github.com/symkit/symkit/symbolize/jit/perfmap"
)

// jitFiles resolves from the jitdump and the perf map of a process. They are
// read from the first lookup on, and only while the process is known to be
// alive, since the next one with its PID writes to the same paths.
type jitFiles struct {
	process *process
	current atomic.Pointer[[]*jitFile] // nil before the first lookup
	failure error                      // of the first read, set before current
	mu      sync.Mutex
}

type jitFile struct {
	at source
	follower
}

type follower interface {
	symbolize.MemoryReporter
	Refresh() error
	SetInterval(time.Duration)
}

func (j *jitFiles) Resolve(dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	if j.current.Load() == nil {
		j.start()
	}
	failure := symbolize.ErrNotFound
	if errors.Is(j.failure, ErrExited) {
		failure = j.failure
	}
	for _, f := range *j.current.Load() {
		frames, err := f.Resolve(dst, addr)
		if err == nil {
			return frames, nil
		} else if !errors.Is(err, symbolize.ErrNotFound) {
			failure = err
		}
	}
	return dst, failure
}

func (j *jitFiles) memory() (total int64) {
	if files := j.current.Load(); files != nil {
		for _, f := range *files {
			total += f.Memory()
		}
	}
	return total
}

func (j *jitFiles) start() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.current.Load() == nil {
		files := j.read(nil)
		if _, err := j.process.check(); err != nil {
			files, j.failure = nil, err
		}
		j.current.Store(&files)
	}
}

func (j *jitFiles) refresh() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if known := j.current.Load(); known != nil {
		j.current.Store(new(j.read(*known)))
	}
}

// read brings the known files up to date, and adds those that have appeared.
// A jitdump comes first, since it has lines.
func (j *jitFiles) read(known []*jitFile) (files []*jitFile) {
	p := j.process
	at := p.place.Load()
	add := func(s source, follow func() follower) {
		var f *jitFile
		for _, k := range known {
			if k.at == s {
				f = k
			}
		}
		if f == nil {
			if !p.mayHaveWritten(s) {
				return
			}
			f = &jitFile{s, follow()}
			f.SetInterval(-1)
		}
		f.Refresh() // its lookups give the error
		files = append(files, f)
	}
	// A JIT maps its dump so that profilers can find it.
	for _, r := range p.space.view.Load().regions {
		if isDump, _ := path.Match("jit-*.dump", path.Base(r.Path)); isDump {
			s := at.inside(r.Path)
			add(s, func() follower { return jitdump.FollowIn(s.root, s.path) })
			break
		}
	}
	s := source{at.root, perfmap.Path(p.innerPID())}
	add(s, func() follower { return perfmap.FollowIn(s.root, s.path) })
	return files
}

// innerPID returns the PID that the process believes it has.
func (p *process) innerPID() int {
	if ids := fieldsAfter(filepath.Join(p.dir, "status"), "NSpid:"); len(ids) > 0 {
		if pid, err := strconv.Atoi(ids[len(ids)-1]); err == nil {
			return pid
		}
	}
	return p.pid
}

// mayHaveWritten is false for a file that is missing, or older than the
// process: nothing removes the perf maps of earlier processes with its PID.
func (p *process) mayHaveWritten(s source) bool {
	r, info, err := s.open()
	if err != nil {
		return !errors.Is(err, os.ErrNotExist) // lookups will tell of the error
	}
	r.Close()
	const ticksPerSecond, slackSeconds = 100, 2
	if boot := fieldsAfter(filepath.Join(filepath.Dir(p.dir), "stat"), "btime "); len(boot) > 0 {
		seconds, _ := strconv.ParseInt(boot[0], 10, 64)
		return info.ModTime().Unix() >= seconds+int64(p.started/ticksPerSecond)-slackSeconds
	}
	return true
}

// fieldsAfter returns the rest of the first line with that prefix, if any.
func fieldsAfter(path, prefix string) []string {
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		if rest, ok := strings.CutPrefix(line, prefix); ok {
			return strings.Fields(rest)
		}
	}
	return nil
}
