package store

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/symkit/symkit/internal/atomicfile"
)

// A cache is a folder of entries, laid out as the package comment says. That
// layout is users' data, so every later release must read it.
type cache struct {
	dir      string
	maxBytes int64
	private  bool // made for one store, which removes it
	firstUse sync.Once
}

const (
	// An entry made without DWARF has a name of its own, since Windows could
	// not replace it while someone has it open.
	dwarfSuffix   = ".gsym"
	partialSuffix = ".partial.gsym"
	aliasSuffix   = ".alias"
	lockSuffix    = ".lock"

	maxBuildID = 64 // bytes, so that file names fit

	lockPatience = 2 * time.Minute // with a writer that may have been stopped
	leftoverAge  = time.Hour       // of a temporary file, where locks tell nothing
)

func (c *cache) path(id, suffix string) string {
	return c.dir + string(filepath.Separator) + objectName(id, suffix)
}

func (c *cache) create() error {
	if c.private {
		return os.MkdirAll(c.dir, 0o700)
	}
	return os.MkdirAll(c.dir, 0o777)
}

// sync makes the folder's names outlast a loss of power, on the systems that can.
func (c *cache) sync() {
	if dir, err := os.Open(c.dir); err == nil {
		dir.Sync()
		dir.Close()
	}
}

// parseName undoes path. It refuses all files that are not the cache's own.
func parseName(name string) (id, suffix string, ok bool) {
	digits, _, _ := strings.Cut(name, ".")
	raw, err := hex.DecodeString(digits)
	suffix = name[len(digits):]
	ok = err == nil && digits != "" && digits == strings.ToLower(digits) &&
		(suffix == dwarfSuffix || suffix == partialSuffix || suffix == aliasSuffix || suffix == lockSuffix)
	return string(raw), suffix, ok
}

// read opens the best entry for id that is whole.
func (c *cache) read(ctx context.Context, id string) (*answers, error) {
	c.firstUse.Do(func() { c.tidy(id) })
	var failure error
	// The first again, since it may have taken the second's place meanwhile.
	for _, suffix := range []string{dwarfSuffix, partialSuffix, dwarfSuffix} {
		found, err := readEntry(ctx, c.path(id, suffix), id)
		if err == nil {
			c.markUsed(id, *found.quality.Load())
			return found, nil
		}
		if failure == nil || errors.Is(failure, fs.ErrNotExist) && !errors.Is(err, fs.ErrNotExist) {
			failure = err
		}
	}
	return nil, failure
}

// markUsed fails in a folder that we may only read, which loses only the order.
func (c *cache) markUsed(id string, q quality) {
	now := time.Now()
	os.Chtimes(c.path(id, q.suffix()), now, now)
}

func isCacheID(id string) bool { return len(id) > 0 && len(id) <= maxBuildID }

func (c *cache) remove(id string) (failure error) {
	for _, suffix := range []string{dwarfSuffix, partialSuffix, aliasSuffix} {
		if err := os.Remove(c.path(id, suffix)); !errors.Is(err, fs.ErrNotExist) {
			failure = cmp.Or(failure, err)
		}
	}
	return failure
}

var errLocked = errors.New("locked by another writer")

// lock waits for other writers of id. It only saves work: entries appear in
// one step, so where it fails, writing without it does no harm.
func (c *cache) lock(ctx context.Context, id string) (unlock func()) {
	ctx, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	for wait := time.Millisecond; ; wait = min(2*wait, 100*time.Millisecond) {
		unlock, err := tryLock(c.path(id, lockSuffix))
		if err == nil {
			return unlock
		}
		if err != errLocked || ctx.Err() != nil {
			return func() {}
		}
		time.Sleep(wait)
	}
}

// tidy removes what killed writers left, and the entries beyond the limit but
// for that of keep. Others may do so at the same time, so errors mean nothing.
func (c *cache) tidy(keep string) {
	type candidate struct {
		path string
		fs.FileInfo
	}
	var candidates []candidate
	var total int64
	files, _ := os.ReadDir(c.dir)
	for _, file := range files {
		name, temporary := atomicfile.Leftover(file.Name())
		if !temporary {
			name = file.Name()
		}
		id, suffix, ours := parseName(name)
		if !ours {
			continue
		}
		info, err := file.Info()
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		path := c.dir + string(filepath.Separator) + file.Name()
		if temporary || suffix == lockSuffix {
			unlock, err := tryLock(c.path(id, lockSuffix))
			if temporary && (err == nil || time.Since(info.ModTime()) > leftoverAge) {
				os.Remove(path)
			}
			if err == nil {
				unlock() // which removes the lock file
			}
		} else if total += info.Size(); id != keep {
			candidates = append(candidates, candidate{path, info})
		}
	}
	slices.SortFunc(candidates, func(a, b candidate) int { return a.ModTime().Compare(b.ModTime()) })
	for _, oldest := range candidates {
		if total <= c.maxBytes {
			break
		}
		// Windows keeps a file that is open, and then the next one goes.
		if err := os.Remove(oldest.path); err == nil || errors.Is(err, fs.ErrNotExist) {
			total -= oldest.Size()
		}
	}
}
