package debuginfod

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/symkit/symkit/internal/dev/fixture"
)

func plant(t *testing.T, path, text string, age time.Duration) {
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, []byte(text), 0o600))
	check(t, os.Chtimes(path, time.Now().Add(-age), time.Now().Add(-age)))
}

// The paths are spelt out here, since users' caches have them for good.
func TestReleasedLayoutOpens(t *testing.T) {
	data, id := sample(t, "gcc5.elf")
	dir := t.TempDir()
	c := newClient(t, Config{CacheDir: dir})
	for name, find := range map[string]func(context.Context, []byte) (string, error){"debuginfo": c.DebugInfo, "executable": c.Executable} {
		want := filepath.Join(dir, fmt.Sprintf("%x", id), name)
		plant(t, want, string(data), time.Hour)
		if got, err := find(t.Context(), id); err != nil || got != want {
			t.Errorf("got %q and error %v, want %q", got, err, want)
		}
	}
}

func TestMissesAreRemembered(t *testing.T) {
	data, id := sample(t, "gcc5.debug")
	s := serve(t, status(404))
	config := Config{CacheDir: t.TempDir()}
	marker := filepath.Join(config.CacheDir, fmt.Sprintf("%x", id), "debuginfo")
	missTwice := func(requests int32) {
		t.Helper()
		for range 2 {
			c := newClient(t, config, s.URL)
			if _, err := c.DebugInfo(t.Context(), id); !errors.Is(err, ErrNotExist) || !errors.Is(err, fs.ErrNotExist) || !slices.Equal(stored(t, c), []int64{0}) {
				t.Errorf("got %v, and files of sizes %v", err, stored(t, c))
			}
		}
		s.expect(t, requests)
	}
	missTwice(1)
	plant(t, marker, "", 9*time.Minute)
	missTwice(1)
	plant(t, marker, "", 11*time.Minute)
	missTwice(2)
	plant(t, filepath.Join(config.CacheDir, "cache_miss_s"), "\ufeff0\r\n", 0)
	missTwice(4)
	expectFile(t, newClient(t, config, serve(t, send(data)).URL), id, data)
}

func TestBadCachedFileIsReplaced(t *testing.T) {
	data, id := sample(t, "gcc5.debug")
	config := Config{CacheDir: t.TempDir()}
	plant(t, filepath.Join(config.CacheDir, fmt.Sprintf("%x", id), "debuginfo"), string(data[:len(data)-1]), 0)
	expectFile(t, newClient(t, config, serve(t, send(data)).URL), id, data)
	expectFile(t, newClient(t, config), id, data) // the cache needs no server
}

func TestCleaning(t *testing.T) {
	const day = 24 * time.Hour
	data, id := sample(t, "gcc5.debug")
	for _, due := range []bool{false, true} {
		dir := t.TempDir()
		used := fmt.Sprintf("%x/debuginfo", id)
		stays := map[string]bool{used: true, "aa/debuginfo": !due, "aa/executable.123": !due, "aa/notes": true, "mine/debuginfo": true}
		for name := range stays {
			plant(t, filepath.Join(dir, name), string(data), 8*day)
		}
		plant(t, filepath.Join(dir, "bb/debuginfo"), "recent", 6*day)
		stays["bb/debuginfo"] = true
		plant(t, filepath.Join(dir, "cache_clean_interval_s"), "86400", map[bool]time.Duration{true: 2 * day}[due])
		c := newClient(t, Config{CacheDir: dir}, serve(t, status(404)).URL)
		expectFile(t, c, id, data)
		c.DebugInfo(t.Context(), []byte{1})
		for name, want := range stays {
			if _, err := os.Stat(filepath.Join(dir, name)); (err == nil) != want {
				t.Errorf("due %v: %s: %v", due, name, err)
			}
		}
	}
}

func TestCutFilesAreRefused(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range []string{"gcc5.debug", "clang5.debug", "stripped.elf", "dwz-gnu.shared"} {
		data, id := sample(t, name)
		check(t, verify(bytes.NewReader(data), int64(len(data)), id))
		for range 200 {
			cut := data[:random.IntN(len(data))]
			if err := verify(bytes.NewReader(cut), int64(len(cut)), id); !errors.Is(err, ErrBadFile) {
				t.Fatalf("%d bytes of %s: %v", len(cut), name, err)
			}
		}
	}
	bare := fixture.Read(t, "sizeless-bare.elf") // has no section headers to lose
	if _, err := identify(bytes.NewReader(bare), int64(len(bare)/2)); err == nil {
		t.Error("half of a file without sections passes")
	}
}

func FuzzVerify(f *testing.F) {
	data, id := sample(f, "dwz-gnu.shared")
	f.Add(data)
	f.Add(fixture.Read(f, "dwz-standard.shared"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if verify(bytes.NewReader(data), int64(len(data)), id) == nil && !bytes.Contains(data, id) {
			t.Error("a file without the ID passes")
		}
	})
}
