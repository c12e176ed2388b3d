package debuginfod

import (
	"encoding/hex"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/symkit/symkit/internal/download"
	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/internal/textio"
)

// A cache is a folder in elfutils' layout: ID/KIND is a file, or if it is empty
// a miss at the time of its last change. Other processes use it without locks.
type cache string

// The control files, and their defaults.
const (
	missFile, defaultMiss         = "cache_miss_s", 10 * time.Minute
	intervalFile, defaultInterval = "cache_clean_interval_s", 24 * time.Hour
	unusedFile, defaultUnused     = "max_unused_age_s", 7 * 24 * time.Hour
)

func (c cache) path(a artifact) string { return filepath.Join(string(c), a.id, a.kind) }

// has checks the file too, since elfutils keeps whatever a server sends.
func (c cache) has(a artifact, id []byte) bool {
	if !download.IsSaved(c.path(a), verifier(id)) {
		return false
	}
	markUsed(c.path(a)) // against cleaning, also where reads set no access time
	return true
}

func (c cache) missed(a artifact) bool {
	info, err := os.Lstat(c.path(a))
	if err != nil || !isMiss(info) {
		return false
	}
	return time.Since(info.ModTime()).Abs() < c.setting(missFile, defaultMiss)
}

func isMiss(info fs.FileInfo) bool { return info.Mode().IsRegular() && info.Size() == 0 }

// rememberMiss never replaces a file, which another process may just have
// fetched. If it fails, the only cost is another request.
func (c cache) rememberMiss(a artifact) {
	path := c.path(a)
	os.MkdirAll(filepath.Dir(path), 0o700)
	if info, err := os.Lstat(path); err == nil && isMiss(info) {
		os.Chtimes(path, time.Now(), time.Now())
	} else {
		create(path, "")
	}
}

func create(path, text string) {
	if f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644); err == nil {
		f.WriteString(text)
		f.Close()
	}
}

// setting reads a control file, which holds a number of seconds.
func (c cache) setting(name string, fallback time.Duration) time.Duration {
	f, _, err := regular.Open(filepath.Join(string(c), name))
	if err != nil {
		return fallback
	}
	defer f.Close()
	for lines := textio.NewReader(io.LimitReader(f, 1<<10)); ; {
		line, err := lines.Line()
		if err != nil {
			return fallback
		}
		if digits := leadingNumber(string(line)); digits != "" && digits[0] != '-' {
			n, _ := strconv.ParseUint(strings.TrimPrefix(digits, "+"), 10, 32) // out of range is the largest: 136 years
			return time.Duration(n) * time.Second
		}
	}
}

// cleanIfDue removes files that have long been unused. As in elfutils, the time
// of the interval's control file is that of the last cleaning.
func (c cache) cleanIfDue() {
	stamp := filepath.Join(string(c), intervalFile)
	info, err := os.Stat(stamp)
	if err != nil {
		os.MkdirAll(string(c), 0o700)
		create(stamp, strconv.Itoa(int(defaultInterval.Seconds())))
		return
	}
	if time.Since(info.ModTime()) < c.setting(intervalFile, defaultInterval) {
		return
	}
	os.Chtimes(stamp, time.Now(), time.Now())
	maxAge := c.setting(unusedFile, defaultUnused)
	dirs, _ := os.ReadDir(string(c))
	for _, dir := range dirs {
		if _, err := hex.DecodeString(dir.Name()); err == nil && dir.IsDir() {
			cleanDir(filepath.Join(string(c), dir.Name()), maxAge)
		}
	}
}

// cleanDir touches only the names that this package writes.
func cleanDir(dir string, maxAge time.Duration) {
	const grace = time.Hour // for what a download in progress may need
	before, err := os.Stat(dir)
	if err != nil {
		return
	}
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		kind, _, partial := strings.Cut(file.Name(), ".")
		info, err := file.Info()
		if err != nil || !info.Mode().IsRegular() || kind != "debuginfo" && kind != "executable" {
			continue
		}
		if time.Since(lastUsed(info)) >= maxAge && (!partial || time.Since(info.ModTime()) > grace) {
			os.Remove(filepath.Join(dir, file.Name()))
		}
	}
	if time.Since(before.ModTime()) > grace {
		os.Remove(dir) // if it is empty
	}
}
