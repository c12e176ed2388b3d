package store_test

import (
	"bytes"
	"context"
	"io/fs"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/store"
)

// An upload is a debug file that is not there until it is done.
type upload struct {
	t        *testing.T
	done     atomic.Bool
	searches atomic.Int64
}

func (u *upload) open() (*objfile.File, error) {
	return objfile.Open(fixture.Path(u.t, "stripped.elf"), objfile.DebugDirs(), objfile.Finders(debugfind.ByBuildID(func([]byte) (string, error) {
		u.searches.Add(1)
		if !u.done.Load() {
			return "", context.DeadlineExceeded
		}
		return fixture.Path(u.t, "gcc5.debug"), nil
	})))
}

// eachKind runs a test with modules, and with indexes.
func eachKind(t *testing.T, test func(t *testing.T, s *store.Store, handle func(func() (*objfile.File, error)) symbolize.Resolver)) {
	for _, indexed := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			s, p := cacheIn(t, t.TempDir()), newProgram(t, "gcc5.elf")
			test(t, s, func(open func() (*objfile.File, error)) symbolize.Resolver {
				if indexed {
					return s.Index(p.id, open)
				}
				return s.Module(p.key, open)
			})
		})
	}
}

func TestLateSymbolsArePickedUpLessAndLessOften(t *testing.T) {
	eachKind(t, func(t *testing.T, s *store.Store, handle func(func() (*objfile.File, error)) symbolize.Resolver) {
		p, u := newProgram(t, "gcc5.elf"), &upload{t: t}
		r := handle(u.open)
		for range 24 * 60 * 6 {
			expectError(t, r, p.leaf, symbolize.ErrNotFound)
			time.Sleep(10 * time.Second)
		}
		// A dozen until the pause is an hour, and then one an hour.
		if got := u.searches.Load(); got < 24 || got > 45 {
			t.Errorf("%d searches in a day", got)
		}
		u.done.Store(true)
		time.Sleep(time.Hour)
		p.expect(t, r)
		before := u.searches.Load()
		time.Sleep(24 * time.Hour)
		p.expect(t, r)
		if u.searches.Load() != before {
			t.Error("a complete module was reviewed")
		}
	})
}

func TestReviewKeepsWhatIsBetter(t *testing.T) {
	eachKind(t, func(t *testing.T, s *store.Store, handle func(func() (*objfile.File, error)) symbolize.Resolver) {
		named := withSymbolsOnly(t)
		opens := []func() (*objfile.File, error){named, opener(t, "stripped.elf"), vanished}
		r := handle(func() (*objfile.File, error) {
			defer func() { opens = opens[1:] }()
			return opens[0]()
		})
		for range 3 {
			if frames, err := r.Resolve(nil, newProgram(t, "gcc5.elf").leaf); err != nil || frames[0].Function != "outer" {
				t.Errorf("got %v and %v", frames, err)
			}
			time.Sleep(2 * time.Hour)
		}
		if len(opens) > 0 {
			t.Errorf("%d reviews were left out", len(opens))
		}
	})
}

// withSymbolsOnly opens gcc5.elf with its DWARF hidden.
func withSymbolsOnly(t *testing.T) func() (*objfile.File, error) {
	data := bytes.ReplaceAll(fixture.Read(t, "gcc5.elf"), []byte(".debug_info"), []byte(".gone__info"))
	data = append(data, 0) // copies are told apart by their size
	return func() (*objfile.File, error) { return objfile.OpenBytes(data, objfile.DebugDirs()) }
}

func TestBusyStrippedCopyDoesNotShutOutItsTwin(t *testing.T) {
	eachKind(t, func(t *testing.T, s *store.Store, handle func(func() (*objfile.File, error)) symbolize.Resolver) {
		p, bare := newProgram(t, "gcc5.elf"), handle(opener(t, "stripped.elf"))
		twin := handle(p.open)
		for range 2 {
			bare.Resolve(nil, p.leaf)
			twin.Resolve(nil, p.leaf)
			time.Sleep(time.Minute)
		}
		p.expect(t, bare)
	})
}

func TestTwinThatIsOpenedByPathCountsAtOnce(t *testing.T) {
	s, p := newStore(t), newProgram(t, "gcc5.elf")
	bare, err := s.Open(fixture.Path(t, "stripped.elf"), objfile.DebugDirs())
	must(t, err)
	p.expect(t, open(t, s, p.path))
	p.expect(t, bare)
}

func TestReplacedFileStaysOpenWhileInUse(t *testing.T) {
	s, p := newStore(t), newProgram(t, "gcc5.elf")
	var old *objfile.File
	must(t, s.Module(p.key, withSymbolsOnly(t)).Use(func(f *objfile.File) error {
		old = f
		p.expect(t, open(t, s, p.path))
		_, err := f.Resolve(nil, p.leaf)
		return err
	}))
	expectError(t, old, p.leaf, fs.ErrClosed)
}

func TestForget(t *testing.T) {
	eachKind(t, func(t *testing.T, s *store.Store, handle func(func() (*objfile.File, error)) symbolize.Resolver) {
		p, source := newProgram(t, "gcc5.elf"), vanished
		r := handle(func() (*objfile.File, error) { return source() })
		expectError(t, r, p.leaf, fs.ErrNotExist)
		source = p.open
		must(t, s.Forget(p.key))
		p.expect(t, r)
		source = vanished
		must(t, s.Forget(p.key))
		expectError(t, r, p.leaf, fs.ErrNotExist)
		if stats := s.Stats(); stats.Modules != 0 || stats.Memory != 0 {
			t.Errorf("got %+v", stats)
		}
	})
}

func TestLookupsBesideForget(t *testing.T) {
	s, p := cacheIn(t, t.TempDir()), newProgram(t, "gcc5.elf")
	var all sync.WaitGroup
	for range 3 {
		all.Go(func() {
			for range 200 {
				p.expect(t, p.in(s))
			}
		})
	}
	for range 200 {
		must(t, s.Forget(p.key))
	}
	all.Wait()
}

func TestIncompleteModuleAllocatesNothing(t *testing.T) {
	m := newStore(t).Module(newProgram(t, "gcc5.elf").key, withSymbolsOnly(t))
	leaf, dst := newProgram(t, "gcc5.elf").leaf, make([]symbolize.Frame, 0, 8)
	for _, r := range []symbolize.Resolver{m, m.Relative()} {
		if n := testing.AllocsPerRun(100, func() { r.Resolve(dst, leaf) }); n != 0 {
			t.Errorf("%v allocations", n)
		}
	}
}
