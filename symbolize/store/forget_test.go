package store_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/objfile"
)

func TestIndexLookupsBesideForget(t *testing.T) {
	s, p := cacheIn(t, t.TempDir()), newProgram(t, "gcc5.elf")
	var all sync.WaitGroup
	for range 3 {
		all.Go(func() {
			index := s.Index(p.id, p.open)
			for range 300 {
				p.expect(t, index)
			}
		})
	}
	for range 50 {
		must(t, s.Forget(p.key))
		p.expect(t, s.Index(p.id, p.open))
	}
	all.Wait()
	if err := s.Stats().IndexError; err != nil {
		t.Error(err)
	}
}

func TestReviewDoesNotUndoForget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, p, source := t.TempDir(), newProgram(t, "gcc5.elf"), withSymbolsOnly(t)
		s := cacheIn(t, dir)
		index := s.Index(p.id, func() (*objfile.File, error) { return source() })
		_, err := index.Resolve(nil, p.leaf)
		must(t, err)

		proceed := make(chan struct{})
		source = func() (*objfile.File, error) {
			source = vanished
			<-proceed
			return p.open()
		}
		time.Sleep(time.Hour)
		var all sync.WaitGroup
		all.Go(func() { index.Resolve(nil, p.leaf) })
		synctest.Wait()
		all.Go(func() { must(t, s.Forget(p.key)) })
		synctest.Wait()
		close(proceed)
		all.Wait()
		expectError(t, s.Index(p.id, nil), p.leaf, fs.ErrNotExist)
	})
}

func TestForgetDropsTheLayout(t *testing.T) {
	p := newProgram(t, "gcc5.elf") // whose offsets are its addresses
	data, moved := fixture.Patched(t, "gcc5.elf")
	path := filepath.Join(t.TempDir(), "patched")
	must(t, os.WriteFile(path, data, 0o666))
	s := newStore(t)
	m := s.Module(p.key, func() (*objfile.File, error) { return objfile.Open(path) })
	for _, offset := range []uint64{p.leaf + moved, p.leaf} {
		if addr, err := m.AddrOfOffset(offset); addr != p.leaf || err != nil {
			t.Errorf("offset %#x gave %#x and %v, want %#x", offset, addr, err, p.leaf)
		}
		path = p.path
		must(t, s.Forget(p.key))
	}
}
