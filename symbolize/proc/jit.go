package proc

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/jit/jitdump"
	"github.com/symkit/symkit/symbolize/jit/perfmap"
)

// resolveJIT asks GDB's JIT interface first, since only that has inlined calls.
func (p *process) resolveJIT(ctx context.Context, dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	frames, failure := p.objects.resolve(ctx, dst, addr)
	if failure == nil {
		return frames, nil
	}
	frames, err := p.jit.resolve(ctx, dst, addr)
	if errors.Is(err, symbolize.ErrNotFound) {
		err = failure
	}
	return frames, err
}

// jitFiles resolves from the jitdump and the perf map of a process. They are
// read from the first lookup on, and only while the process is known to be
// alive, since the next one with its PID writes to the same paths.
type jitFiles struct {
	process *process
	current atomic.Pointer[[]*jitFile] // nil before the first lookup
	failure error                      // of the first read, set before current
	// begun has the files of a read that a context ended, for the next to go on with.
	begun atomic.Pointer[[]*jitFile]
	mu    once.Lock
	// notBefore is when the process was last seen to run an earlier program.
	notBefore time.Time
}

type jitFile struct {
	at regular.Path
	follower
}

type follower interface {
	symbolize.MemoryReporter
	Refresh() error
	SetInterval(time.Duration)
}

func (j *jitFiles) resolve(ctx context.Context, dst []symbolize.Frame, addr uint64) ([]symbolize.Frame, error) {
	if j.current.Load() == nil {
		if err := j.start(ctx); err != nil {
			return dst, err
		}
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

// known returns the files that have been read, in whole or in part.
func (j *jitFiles) known() []*jitFile {
	if files := cmp.Or(j.begun.Load(), j.current.Load()); files != nil {
		return *files
	}
	return nil
}

func (j *jitFiles) memory() (total int64) {
	for _, f := range j.known() {
		total += f.Memory()
	}
	return total
}

func (j *jitFiles) problems() (all []error) {
	if files := j.current.Load(); files != nil {
		for _, f := range *files {
			all = append(all, symbolize.Problems(f.follower)...)
		}
	}
	return all
}

// start makes the first read. Its error is that of ctx.
func (j *jitFiles) start(ctx context.Context) error {
	if err := j.mu.Lock(ctx); err != nil {
		return err
	}
	defer j.mu.Unlock()
	if j.current.Load() != nil {
		return nil
	}
	files, err := j.read(ctx)
	if err != nil {
		return err
	}
	if _, err := j.process.check(); err != nil {
		files, j.failure = nil, err
	}
	j.current.Store(&files)
	return nil
}

// restart drops the code of the program before an exec, whose perf map stays on disk.
func (j *jitFiles) restart(lastSeen time.Time) {
	j.mu.Lock(context.Background())
	defer j.mu.Unlock()
	j.notBefore = lastSeen
	j.begun.Store(nil)
	if j.current.Load() != nil {
		j.current.Store(new([]*jitFile))
	}
}

func (j *jitFiles) refresh(ctx context.Context) {
	if j.current.Load() == nil || j.mu.Lock(ctx) != nil {
		return
	}
	defer j.mu.Unlock()
	if files, err := j.read(ctx); err == nil {
		j.current.Store(&files)
	}
}

// read brings the known files up to date, and adds those that have appeared.
// A jitdump comes first, since it has lines. The error is that of ctx.
func (j *jitFiles) read(ctx context.Context) (files []*jitFile, err error) {
	known := j.known()
	p := j.process
	at := p.place.Load()
	add := func(s regular.Path, follow func() follower) {
		var f *jitFile
		for _, k := range known {
			if k.at == s {
				f = k
			}
		}
		if f == nil {
			if !p.mayHaveWritten(s, j.notBefore) {
				return
			}
			f = &jitFile{s, follow()}
			f.SetInterval(-1)
		}
		symbolize.WithContext(ctx, f.follower).(follower).Refresh() // its lookups give the error
		files = append(files, f)
	}
	// A JIT maps its dump so that profilers can find it.
	for _, r := range p.space.view.Load().regions {
		if isDump, _ := path.Match("jit-*.dump", path.Base(r.Path)); isDump {
			s := at.inside(r.Path)
			add(s, func() follower { return jitdump.FollowIn(s.Root, s.Name) })
			break
		}
	}
	s := regular.Path{Root: at.root, Name: perfmap.Path(p.innerPID())}
	add(s, func() follower { return perfmap.FollowIn(s.Root, s.Name) })
	if err := ctx.Err(); err != nil {
		j.begun.Store(new(files))
		return nil, err
	}
	j.begun.Store(nil)
	return files, nil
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
func (p *process) mayHaveWritten(s regular.Path, notBefore time.Time) bool {
	r, info, err := s.Open()
	if err != nil {
		return !errors.Is(err, os.ErrNotExist) // lookups will tell of the error
	}
	r.Close()
	const tick = 10 * time.Millisecond // by which the times of files can lag
	if info.ModTime().Add(tick).Before(notBefore) {
		return false
	}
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
