package store_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/store"
)

func expectFiles(t *testing.T, dir string, want ...string) {
	t.Helper()
	got, _ := filepath.Glob(filepath.Join(dir, "*"))
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("got the files %q, want %q", got, want)
	}
}

func TestLeastRecentlyUsedEntryGoesFirst(t *testing.T) {
	ps, dir := programs(t, 4), t.TempDir()
	others := []string{filepath.Join(dir, "notes.gsym"), filepath.Join(dir, "ab.debug"), filepath.Join(dir, "x.y.tmp")}
	for _, path := range others {
		must(t, os.WriteFile(path, make([]byte, 1<<16), 0o666))
	}
	var limit int64
	for i, p := range ps {
		p.index(t, dir, 1<<30)
		then := time.Now().Add(time.Duration(i-10) * time.Hour)
		must(t, os.Chtimes(p.entry(dir), then, then))
		limit += int64(len(contents(t, p.entry(dir))))
	}
	must(t, os.Remove(ps[3].entry(dir)))
	ps[0].index(t, dir, limit-1) // a use
	ps[3].index(t, dir, limit-1)
	expectFiles(t, dir, append(others, ps[0].entry(dir), ps[2].entry(dir), ps[3].entry(dir))...)
}

func TestEvictionByAnotherStoreDoesNoHarm(t *testing.T) {
	ps, dir := programs(t, 2), t.TempDir()
	ps[0].index(t, dir, 0)
	x := cacheIn(t, dir).Index(ps[0].id, nil)
	x.ResolveBatch(t.Context(), nil) // opens it, and reads only the header
	ps[1].index(t, dir, 0)
	ps[0].expect(t, x)
}

func TestOneOfManyStoresWrites(t *testing.T) {
	p, dir := newProgram(t, "gcc5.elf"), t.TempDir()
	var all sync.WaitGroup
	var written atomic.Uint64
	for range 8 {
		s := cacheIn(t, dir)
		all.Go(func() {
			p.expect(t, s.Index(p.id, p.open))
			written.Add(s.Stats().Indexed)
		})
	}
	if all.Wait(); written.Load() != 1 {
		t.Errorf("it was indexed %d times", written.Load())
	}
	expectFiles(t, dir, p.entry(dir))
}

func TestLeftoversAreSweptOnceTheirWriterIsGone(t *testing.T) {
	p, dir := newProgram(t, "gcc5.elf"), t.TempDir()
	lock, temporary := filepath.Join(dir, "ab.lock"), filepath.Join(dir, "ab.gsym.X.tmp")
	if task := fixture.ChildTask(); task != "" {
		unlock, err := store.TryLock(task)
		must(t, err)
		defer unlock() // or a collection would close the file, and so end the lock
		fmt.Println("locked")
		time.Sleep(time.Hour)
	}
	child := fixture.StartChild(t, lock)
	must(t, os.WriteFile(temporary, nil, 0o666))
	p.index(t, dir, 0)
	expectFiles(t, dir, p.entry(dir), lock, temporary)
	must(t, child.Process.Kill())
	child.Wait()
	p.index(t, dir, 0)
	expectFiles(t, dir, p.entry(dir))
}

// The limit has room for one entry, so the processes evict each other's.
func TestProcessesThatShareAFolderAreKilled(t *testing.T) {
	ps := programs(t, 3)
	churn := func(dir string) {
		s := store.New(store.Cache(dir, 1), store.MaxOpen(1))
		defer s.Close()
		for _, p := range ps {
			p.expect(t, s.Index(p.id, p.open))
		}
	}
	if dir := fixture.ChildTask(); dir != "" {
		for fmt.Println("ready"); !t.Failed(); {
			churn(dir)
		}
		return
	}
	dir, random := t.TempDir(), rand.New(rand.NewPCG(3, 4))
	for range 15 {
		child := fixture.StartChild(t, dir)
		churn(dir)
		time.Sleep(time.Duration(random.Int64N(int64(20 * time.Millisecond))))
		must(t, child.Process.Kill())
		child.Wait()
		for _, p := range ps {
			if _, err := os.Stat(p.entry(dir)); err == nil {
				s := cacheIn(t, dir)
				p.expect(t, s.Index(p.id, nil))
				s.Close()
			}
		}
	}
	churn(dir)
	if runtime.GOOS == "windows" { // where the entry that was still open could not be removed
		os.Remove(ps[1].entry(dir))
	}
	expectFiles(t, dir, ps[2].entry(dir))
}

func FuzzEntry(f *testing.F) {
	p, dir := newProgram(f, "gcc5.elf"), f.TempDir()
	p.index(f, dir, 0)
	f.Add(contents(f, p.entry(dir)))
	f.Fuzz(func(t *testing.T, data []byte) {
		must(t, os.WriteFile(p.entry(dir), data, 0o666))
		p.index(t, dir, 0)
	})
}
