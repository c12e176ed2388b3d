package debuginfod

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/symkit/symkit/internal/download"
	"github.com/symkit/symkit/internal/textio"
)

// A Config says where a [Client] looks and how long it tries. For each limit,
// zero means the default and a negative value means none.
type Config struct {
	// URLs are the servers, which are all asked at once: http, https or file.
	// A user name and password in one are sent to it as basic authentication.
	// Those from the word "ima:enforcing" up to "ima:ignore" are left out.
	URLs []string
	// AllowUnverified also asks the servers after "ima:enforcing", though
	// the signatures that the word demands are not checked.
	AllowUnverified bool
	// CacheDir is by default the folder that elfutils uses when
	// DEBUGINFOD_CACHE_PATH is not set.
	CacheDir string
	// HTTPClient is by default [http.DefaultClient]. It is not changed.
	HTTPClient *http.Client
	// Header is sent to each of the URLs, and to no host that they redirect to.
	Header http.Header

	Timeout time.Duration // for each 100 KiB of a response; 90 seconds
	MaxTime time.Duration // for a whole response; 30 minutes
	MaxSize int64         // of a file, in bytes; 16 GiB
	Retries int           // for each server, after a fault that may pass; 2

	// Progress is called from the goroutine of each download, so calls for
	// different files may overlap. It must not block or call the Client.
	Progress func(Progress)

	ignored []error // by ConfigFromEnv
}

// ConfigFromEnv returns what elfutils' DEBUGINFOD_* variables say. It has no
// URLs unless DEBUGINFOD_URLS is set.
//
// As in elfutils, no setting is fatal, so the error is nil. [Client.Problems]
// tells of those that were not taken as written.
func ConfigFromEnv() (Config, error) {
	c := Config{URLs: strings.Fields(os.Getenv("DEBUGINFOD_URLS")), CacheDir: os.Getenv("DEBUGINFOD_CACHE_PATH")}
	c.Timeout = time.Duration(c.limitFromEnv("DEBUGINFOD_TIMEOUT", int64(time.Second), math.MaxInt64))
	c.MaxTime = time.Duration(c.limitFromEnv("DEBUGINFOD_MAXTIME", int64(time.Second), math.MaxInt64))
	c.MaxSize = c.limitFromEnv("DEBUGINFOD_MAXSIZE", 1, math.MaxInt64)
	c.Retries = int(c.limitFromEnv("DEBUGINFOD_RETRY_LIMIT", 1, math.MaxInt32))
	if os.Getenv("DEBUGINFOD_PROGRESS") != "" {
		c.Progress = PrintProgress(os.Stderr)
	}
	if path := os.Getenv("DEBUGINFOD_HEADERS_FILE"); path != "" {
		var err error
		if c.Header, err = readHeaderFile(path); err != nil {
			c.ignored = append(c.ignored, fmt.Errorf("DEBUGINFOD_HEADERS_FILE: %w", err))
		}
	}
	return c, nil
}

func (c *Config) limitFromEnv(name string, unit, most int64) int64 {
	text := strings.TrimSpace(os.Getenv(name))
	if text == "" {
		return 0
	}
	digits := leadingNumber(text)
	n, _ := strconv.ParseInt(digits, 10, 64) // 0 if there are none, and the nearest if out of range
	if digits != text {
		c.ignored = append(c.ignored, fmt.Errorf("%s is %q, which counts as %d", name, text, n))
	}
	if n <= 0 {
		return -1
	}
	return min(n, most/unit) * unit
}

// leadingNumber returns the part of text that C's atoi reads.
func leadingNumber(text string) string {
	text = strings.TrimSpace(text)
	unsigned := text
	if strings.HasPrefix(text, "-") || strings.HasPrefix(text, "+") {
		unsigned = text[1:]
	}
	rest := strings.TrimLeft(unsigned, "0123456789")
	if rest == unsigned {
		return ""
	}
	return strings.TrimSuffix(text, rest)
}

func readHeaderFile(path string) (http.Header, error) {
	f, err := os.Open(path) // may be a pipe, which keeps a token off the disk
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return parseHeaders(io.LimitReader(f, textio.MaxText))
}

// parseHeaders returns the good lines, and an error for the first bad one. That
// never quotes the line, since it may hold a token.
func parseHeaders(r io.Reader) (header http.Header, skipped error) {
	header = http.Header{}
	for lines := textio.NewReader(r); ; {
		line, err := lines.Line()
		if err == io.EOF {
			return header, skipped
		} else if err != nil {
			return header, err
		}
		text := strings.TrimSpace(string(line))
		name, value, ok := strings.Cut(text, ":")
		switch {
		case text == "" || text[0] == '#':
		case ok && download.ValidHeader(name, value):
			header.Add(name, strings.TrimSpace(value))
		case skipped == nil:
			skipped = fmt.Errorf(`line %d is left out: it is not of the form "Name: value"`, lines.Number())
		}
	}
}

// defaultCacheDir follows elfutils on every system, unlike [os.UserCacheDir].
func defaultCacheDir() (string, error) {
	home, err := os.UserHomeDir()
	if err == nil {
		old := filepath.Join(home, ".debuginfod_client_cache")
		if _, err := os.Stat(old); err == nil {
			return old, nil
		}
	}
	if dir := os.Getenv("XDG_CACHE_HOME"); dir != "" {
		return filepath.Join(dir, "debuginfod_client"), nil
	}
	return filepath.Join(home, ".cache", "debuginfod_client"), err
}
