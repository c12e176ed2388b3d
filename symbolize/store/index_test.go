package store_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/resolvertest"
	"github.com/symkit/symkit/symbolize/store"
)

func cacheIn(t testing.TB, dir string, opts ...store.Option) *store.Store {
	return newStore(t, append(opts, store.Cache(dir, 1<<30))...)
}

func (p *program) entry(dir string) string {
	return filepath.Join(dir, hex.EncodeToString(p.id)+".gsym")
}

// index puts the program into the cache, and leaves nothing open.
func (p *program) index(t testing.TB, dir string, limit int64) {
	t.Helper()
	s := store.New(store.Cache(dir, limit))
	defer s.Close()
	p.expect(t, s.Index(p.id, p.open))
	must(t, s.Stats().IndexError)
}

func contents(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func TestIndexContract(t *testing.T) {
	p, s := newProgram(t, "gcc5.elf"), cacheIn(t, filepath.Join(t.TempDir(), "new", "folder"))
	x := s.Index(p.id, p.open)
	p.expectOpens(t, 0)
	resolvertest.Check(t, x, []uint64{p.leaf, p.leaf + 1}, []uint64{1 << 40})
	resolvertest.CheckNoAllocs(t, x, []uint64{p.leaf, 1 << 40})
	p.expectOpens(t, 1)
	expectError(t, p.last.Load(), p.leaf, fs.ErrClosed)
	s.Close()
	expectError(t, x, p.leaf, fs.ErrClosed)
}

func TestIndexAnswersByBuildIDAlone(t *testing.T) {
	ps, dir := programs(t, 2), t.TempDir()
	ps[0].index(t, dir, 0) // the newest stays, whatever the limit
	for _, open := range []func() (*objfile.File, error){nil, vanished, ps[0].open} {
		ps[0].expect(t, cacheIn(t, dir).Index(ps[0].id, open))
	}
	ps[0].expectOpens(t, 1)
	s := cacheIn(t, dir)
	expectError(t, s.Index(ps[1].id, nil), 0, fs.ErrNotExist)
	expectError(t, s.Index(ps[1].id, ps[0].open), 0, objfile.ErrMismatch)
	expectError(t, s.Index(nil, ps[0].open), 0, fs.ErrInvalid)
	expectError(t, s.Index(make([]byte, 65), nil), 0, fs.ErrInvalid)
}

func TestIndexesCountTowardsTheLimits(t *testing.T) {
	for _, limit := range []store.Option{store.MaxOpen(1), store.Budget(1)} {
		ps, s := programs(t, 2), cacheIn(t, t.TempDir(), limit)
		for range 2 {
			ps[0].expect(t, s.Index(ps[0].id, ps[0].open))
			ps[0].expect(t, ps[0].in(s))
			ps[1].expect(t, s.Index(ps[1].id, ps[1].open))
		}
		if got := s.Stats(); got.Modules != 1 || got.Evictions != 5 || got.Indexed != 2 || got.Memory == 0 {
			t.Errorf("got %+v", got)
		}
	}
}

func TestEveryChangedByteAndCutIsNoticed(t *testing.T) {
	ps, dir := programs(t, 2), t.TempDir()
	p := ps[0]
	p.index(t, dir, 1<<30)
	ps[1].index(t, dir, 1<<30)
	whole := contents(t, p.entry(dir))
	bad := [][]byte{contents(t, ps[1].entry(dir)), append(bytes.Clone(whole), 0)}
	for i := range whole {
		flipped := bytes.Clone(whole)
		flipped[i] ^= 1 << (i % 8)
		bad = append(bad, flipped, whole[:i])
	}
	s := cacheIn(t, dir)
	for i, data := range bad {
		must(t, os.WriteFile(p.entry(dir), data, 0o666))
		_, err := s.Index(p.id, nil).Resolve(nil, p.leaf)
		if _, ok := errors.AsType[*symbolize.DamageError](err); !ok {
			t.Fatalf("case %d: got %v", i, err)
		}
		if i%51 < 2 {
			if p.index(t, dir, 1<<30); !bytes.Equal(contents(t, p.entry(dir)), whole) {
				t.Fatalf("case %d was not rebuilt", i)
			}
		}
	}
}

func TestEntryCutWhileOpenIsRebuilt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, dir := newProgram(t, "gcc5.elf"), t.TempDir()
		x := cacheIn(t, dir).Index(p.id, p.open)
		x.ResolveBatch(t.Context(), nil) // opens it, and reads only the header
		must(t, os.Truncate(p.entry(dir), 50))
		if frames, err := x.Resolve(nil, p.leaf); err == nil {
			t.Fatalf("got %v", frames)
		}
		time.Sleep(time.Minute)
		p.expect(t, x)
	})
}

func opener(t testing.TB, name string) func() (*objfile.File, error) {
	return func() (*objfile.File, error) { return objfile.Open(fixture.Path(t, name), objfile.DebugDirs()) }
}

func TestBetterSourceReplacesAStrippedOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, dir := newProgram(t, "gcc5.elf"), t.TempDir()
		first, second, stripped := cacheIn(t, dir), cacheIn(t, dir), opener(t, "stripped.elf")
		poor, reader := first.Index(p.id, stripped), second.Index(p.id, nil)
		for _, x := range []*store.Index{poor, reader, second.Index(p.id, stripped)} {
			expectError(t, x, p.leaf, symbolize.ErrNotFound)
		}
		if got := second.Stats().Indexed; got != 0 {
			t.Errorf("the same file was indexed %d more times", got)
		}
		time.Sleep(time.Minute)
		expectError(t, first.Index(p.id, nil), p.leaf, symbolize.ErrNotFound)

		var lookups sync.WaitGroup
		lookups.Go(func() {
			for range 2000 {
				if _, err := first.Index(p.id, nil).Resolve(nil, p.leaf); err != nil && !errors.Is(err, symbolize.ErrNotFound) {
					t.Errorf("during the change: %v", err)
				}
			}
		})
		p.expect(t, first.Index(p.id, opener(t, "linked.elf"))) // which finds its debug file
		lookups.Wait()
		p.expect(t, poor)
		p.expect(t, reader)
		p.expect(t, cacheIn(t, dir).Index(p.id, stripped))
	})
}

func TestSoundSourceReplacesADamagedOne(t *testing.T) {
	p, dir, data := newProgram(t, "gcc5.elf"), t.TempDir(), fixture.Read(t, "gcc5.elf")
	lines := fixture.ELF(t, "gcc5.elf").Section(".debug_line")
	copy(data[lines.Offset:], bytes.Repeat([]byte{0xfe}, int(lines.Size)))
	for _, want := range []uint64{1, 0} {
		s := cacheIn(t, dir)
		s.Index(p.id, func() (*objfile.File, error) { return objfile.OpenBytes(data) }).Resolve(nil, p.leaf)
		if got := s.Stats(); got.Indexed != want {
			t.Errorf("got %+v, want %d indexed", got, want)
		}
		s.Close()
	}
	p.index(t, dir, 1<<30)
}

// Lookups that lose only a name do not fail, and opening does not show it.
func TestSoundSourceReplacesOneThatLostNames(t *testing.T) {
	p, dir, data := newProgram(t, "gcc5.elf"), t.TempDir(), fixture.Read(t, "gcc5.elf")
	names := fixture.ELF(t, "gcc5.elf").Section(".debug_str")
	copy(data[names.Offset:], bytes.Repeat([]byte("x"), int(names.Size))) // no string ends
	s := cacheIn(t, dir)
	s.Index(p.id, func() (*objfile.File, error) { return objfile.OpenBytes(data) }).Resolve(nil, p.leaf)
	s.Close()
	p.index(t, dir, 1<<30)
}

func TestMissSaysThatItsEntryIsFromADamagedFile(t *testing.T) {
	p, dir := newProgram(t, "gcc5.elf"), t.TempDir()
	path := filepath.Join(dir, "program")
	must(t, os.WriteFile(path, fixture.Read(t, "gcc5.elf"), 0o666))
	x := cacheIn(t, dir).Index(p.id, func() (*objfile.File, error) {
		f, err := objfile.Open(path)
		return f, errors.Join(err, os.Truncate(path, 4096))
	})
	if _, err := x.Resolve(nil, p.leaf); !errors.Is(err, symbolize.ErrNotFound) || !strings.Contains(err.Error(), "made from damaged") {
		t.Errorf("got %v", err)
	}
	if n := testing.AllocsPerRun(100, func() { x.Resolve(nil, p.leaf) }); n != 0 {
		t.Errorf("a miss makes %v allocations", n)
	}
}

func TestFileAnswersWhereTheCacheCannot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, dir := newProgram(t, "gcc5.elf"), filepath.Join(t.TempDir(), "cache")
		p.expect(t, newStore(t).Index(p.id, p.open))

		must(t, os.WriteFile(dir, nil, 0o666))
		s := cacheIn(t, dir)
		x := s.Index(p.id, p.open)
		p.expect(t, x)
		if err := s.Stats().IndexError; err == nil || !strings.Contains(err.Error(), dir) {
			t.Errorf("got %v", err)
		}
		must(t, os.Remove(dir))
		time.Sleep(time.Minute)
		p.expect(t, x)
		must(t, s.Stats().IndexError)
		p.expect(t, cacheIn(t, dir).Index(p.id, nil))
	})
}

func TestEntryMadeWithoutACompanionIsReplaced(t *testing.T) {
	for _, name := range []string{"dwz-gnu.elf", "split-gcc5.elf"} {
		p, dir := newProgram(t, name), t.TempDir()
		s := cacheIn(t, dir)
		s.Index(p.id, func() (*objfile.File, error) { return objfile.OpenBytes(fixture.Read(t, name)) }).Resolve(nil, p.leaf)
		if s.Close(); s.Stats().Indexed != 1 {
			t.Errorf("%s: got %+v", name, s.Stats())
		}
		p.index(t, dir, 1<<30)
	}
}
