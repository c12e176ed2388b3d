package damage

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/demangle"
	"github.com/symkit/symkit/symbolize/jit"
	"github.com/symkit/symkit/symbolize/jit/perfmap"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/store"
)

// A program is a build of chain.c, with what its source says of the mark "leaf".
type program struct {
	name string
	id   []byte
	leaf uint64
	want []symbolize.Frame // only the function, the base name of the file and the line
}

func newProgram(t *testing.T, name string) program {
	note, err := io.ReadAll(fixture.ELF(t, name).Section(".note.gnu.build-id").Open())
	must(t, err)
	p := program{name: name, id: note[16:], leaf: fixture.Mark(t, name, "leaf")}
	for _, call := range [][2]string{{"leaf", "leaf"}, {"middle", "middle-calls"}, {"outer", "outer-calls"}} {
		file, line := fixture.Line(t, call[1])
		p.want = append(p.want, symbolize.Frame{Function: call[0], File: file, Line: line})
	}
	return p
}

func (p program) isWhole(frames []symbolize.Frame) bool {
	return slices.EqualFunc(frames, p.want, func(f, want symbolize.Frame) bool {
		return f.Function == want.Function && path.Base(f.File) == want.File && f.Line == want.Line
	})
}

// isPart reports whether frames say nothing false, though they leave things
// out: names, files, lines, or all but the physical function's name.
func (p program) isPart(frames []symbolize.Frame) bool {
	if len(frames) == 1 && frames[0].Function == "" { // a line alone is the innermost one
		return isPartOf(frames[0], p.want[0])
	} else if len(frames) == 1 {
		// Where a unit's functions are lost, its line table still gives the innermost
		// line, and the symbol table the physical function.
		innermost := frames[0]
		innermost.Function = ""
		return frames[0].Function == "outer" && (frames[0].Line == 0 || isPartOf(innermost, p.want[0]))
	}
	return slices.EqualFunc(frames, p.want, isPartOf)
}

func isPartOf(f, want symbolize.Frame) bool {
	return (f.Function == "" || f.Function == want.Function) && (f.File == "" || path.Base(f.File) == want.File) &&
		(f.Line == 0 || f.Line == want.Line)
}

// A storm is one round of everything at once.
type storm struct {
	*testing.T
	workers     sync.WaitGroup
	answers     atomic.Int64
	cut, closed atomic.Bool // each is set just before it happens
	over        atomic.Bool
	seen        *sync.Map // the kinds of answer
}

func (s *storm) repeat(step func(i int)) {
	s.workers.Go(func() {
		for i := 0; !s.over.Load(); i++ {
			step(i)
			runtime.Gosched()
		}
	})
}

// await lets n more answers pass, so that no event depends on the clock.
func (s *storm) await(n int) {
	for until := s.answers.Load() + int64(n); s.answers.Load() < until; {
		runtime.Gosched()
	}
}

// judge allows each shortfall only once its cause has begun.
func (s *storm) judge(p program, frames []symbolize.Frame, err error) {
	s.answers.Add(1)
	_, damaged := errors.AsType[*symbolize.DamageError](err)
	switch {
	case err == nil && p.isWhole(frames):
		s.seen.Store("whole", true)
	case len(frames) == 0 && errors.Is(err, fs.ErrClosed) && s.closed.Load():
		s.seen.Store("closed", true)
	case len(frames) == 0 && damaged && s.cut.Load():
		s.seen.Store("damaged", true)
	case errors.Is(err, symbolize.ErrNotFound) && strings.Contains(err.Error(), "made from damaged") && s.cut.Load():
	case err == nil && p.isPart(frames) && s.cut.Load():
	default:
		s.Errorf("%s (cut: %v, closed: %v): got %+v and %v", p.name, s.cut.Load(), s.closed.Load(), frames, err)
	}
}

func (s *storm) ask(p program, r symbolize.Resolver) {
	p.name += fmt.Sprintf(" through a %T", r)
	s.repeat(func(int) {
		frames, err := r.Resolve(nil, p.leaf)
		s.judge(p, frames, err)
		symbolize.Memory(r)
	})
	s.repeat(func(i int) {
		results, err := symbolize.Batch(ctx, r, []uint64{p.leaf + uint64(i%256), p.leaf, 0})
		if err != nil {
			s.judge(p, nil, err)
		} else {
			s.judge(p, results[1].Frames, results[1].Err)
		}
	})
}

func (s *storm) list(p program, f *objfile.File) {
	for each := range symbolize.Ranges(f, p.leaf-32, p.leaf+32) {
		if each.Start <= p.leaf && p.leaf < each.End {
			s.judge(p, each.Frames, each.Err)
			return
		}
	}
	if f.Format() == "GSYM" && s.cut.Load() {
		return // the cache stands in, and its entry leaves out what was damaged
	}
	s.Errorf("%s (cut: %v, closed: %v): no range holds the mark", p.name, s.cut.Load(), s.closed.Load())
}

// compile keeps replacing JIT code in a map and in a followed file. Each name
// tells its address and its age, and a name may not give way to an older one.
func (s *storm) compile(file *os.File) symbolize.Resolver {
	const base, slots, size, format = 0x70000000, 8, 0x100, "jit_%x_%d"
	m, followed, w := jit.New("test", jit.History(16)), perfmap.Follow(file.Name()), perfmap.NewWriter(file)
	add := func(i int) {
		start := uint64(base + i%slots*size)
		code := jit.Code{Start: start, Size: size, Name: fmt.Sprintf(format, start, i)}
		m.Advance(uint64(i))
		m.Add(code, jit.Code{Start: 2 * start, Size: size, Name: "passing"})
		m.Move(2*start, 3*start)
		m.Remove(3 * start)
		if err := errors.Join(w.Add(code), followed.Refresh()); err != nil {
			s.Error(err)
		}
	}
	for i := range slots {
		add(i)
	}
	s.repeat(func(i int) { add(slots + i) })
	for _, r := range []symbolize.Resolver{m, followed} {
		var newest [slots]int
		s.repeat(func(i int) {
			want, start, age := uint64(base+i%slots*size), uint64(0), 0
			frames, err := r.Resolve(nil, want+uint64(i%size))
			if err == nil {
				_, err = fmt.Sscanf(frames[0].Function, format, &start, &age)
			}
			if err != nil || start != want || age < newest[i%slots] {
				s.Errorf("at %#x, after age %d: got %+v and %v", want, newest[i%slots], frames, err)
			}
			newest[i%slots] = age
		})
	}
	return symbolize.Chain(m, followed)
}

func (s *storm) run(rng *rand.Rand, programs []program) store.Stats {
	dir := s.TempDir()
	cache := store.Cache(filepath.Join(dir, "cache"), pick[int64](rng, 1, 1<<20))
	shared := store.New(cache, store.MaxOpen(2), store.Budget(pick[int64](rng, 1, 1<<20)), store.RetryAfter(0))
	perfMap, err := os.Create(filepath.Join(dir, "perf.map"))
	must(s, err)
	defer perfMap.Close()
	code := s.compile(perfMap)

	closing := func(c io.Closer) func() error { return func() error { s.closed.Store(true); return c.Close() } }
	events := []func() error{closing(shared)}
	for _, p := range programs {
		path, data := filepath.Join(dir, p.name), fixture.Read(s, p.name)
		must(s, os.WriteFile(path, data, 0o666))
		open := func(context.Context) (*objfile.File, error) { return objfile.Open(path, objfile.DebugDirs()) }
		f, err := open(context.Background())
		must(s, err)
		module := shared.ModuleOf(store.Build{Key: store.BuildIDKey(p.id), Open: open})
		for _, r := range []symbolize.Resolver{f, demangle.New(demangle.Full).Wrap(symbolize.Chain(code, module)), shared.IndexOf(store.Build{Key: store.BuildIDKey(p.id), Open: open})} {
			s.ask(p, r)
		}
		s.repeat(func(int) { s.list(p, f); f.Info() })
		s.repeat(func(int) {
			if err := module.Use(func(f *objfile.File) error { s.list(p, f); return nil }); err != nil {
				s.judge(p, nil, err)
			}
		})
		size := 64 + rng.Int64N(int64(len(data))-64)
		events = append(events, closing(f), func() error { s.cut.Store(true); return os.Truncate(path, size) })
	}
	rng.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
	for _, event := range events {
		s.await(rng.IntN(1 << rng.IntN(10)))
		if err := event(); err != nil {
			s.Error(err)
		}
	}
	s.await(100)
	s.over.Store(true)
	s.workers.Wait()

	// Whatever the storm left in the cache must not outrank a sound file.
	after := store.New(cache)
	defer after.Close()
	for _, p := range programs {
		sound := fixture.Path(s, p.name)
		frames, err := after.IndexOf(store.Build{Key: store.BuildIDKey(p.id), Open: func(context.Context) (*objfile.File, error) { return objfile.Open(sound) }}).Resolve(nil, p.leaf)
		if !p.isWhole(frames) {
			s.Errorf("%s, from the cache afterwards: got %+v and %v", p.name, frames, err)
		}
	}
	return shared.Stats()
}

var rounds = flag.Int("damage.rounds", 30, "how often to do everything at once")

// This test is meant for the race detector.
func TestEverythingAtOnce(t *testing.T) {
	programs := []program{newProgram(t, "gcc4.elf"), newProgram(t, "clang5.elf"), newProgram(t, "zlib.elf")}
	rng, seen := rand.New(rand.NewPCG(*seed, 0)), new(sync.Map)
	var evictions, indexed uint64
	unseen := func() []string {
		return slices.DeleteFunc([]string{"whole", "closed", "damaged"}, func(kind string) bool { _, ok := seen.Load(kind); return ok })
	}
	// What a round meets is up to the scheduler, so more follow until all has been met.
	covered := func() bool { return len(unseen()) == 0 && evictions > 0 && indexed > 0 }
	for round := 0; (round < *rounds || round < *rounds+1000 && !covered()) && !t.Failed(); round++ {
		stats := (&storm{T: t, seen: seen}).run(rng, programs)
		evictions, indexed = evictions+stats.Evictions, indexed+stats.Indexed
	}
	for _, kind := range unseen() {
		t.Errorf("no answer was %s", kind)
	}
	if t.Logf("%d evictions, and %d files indexed", evictions, indexed); evictions == 0 || indexed == 0 {
		t.Error("the store was not put to work")
	}
}
