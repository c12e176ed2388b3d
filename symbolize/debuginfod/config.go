package debuginfod

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/symkit/symkit/internal/textio"
)

const (
	defaultTimeout = 90 * time.Second
	defaultMaxTime = 30 * time.Minute
	defaultMaxSize = 16 << 30
	defaultRetries = 2
)

// A Config says where a [Client] looks and how long it tries. For each limit,
// zero means the default and a negative value means none.
type Config struct {
	// URLs are the servers, in the order of asking. A user name and password
	// in one are sent to it as basic authentication.
	URLs []string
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
}

// ConfigFromEnv returns what elfutils' DEBUGINFOD_* variables say. It has no
// URLs unless DEBUGINFOD_URLS is set.
func ConfigFromEnv() (Config, error) {
	var err error
	limit := func(name string, unit, most int64) int64 {
		text := strings.TrimSpace(os.Getenv(name))
		if text == "" {
			return 0
		}
		n, parseErr := strconv.ParseInt(text, 10, 64)
		if errors.Is(parseErr, strconv.ErrSyntax) {
			err = fmt.Errorf("debuginfod: %s is %q, which is not a whole number", name, text)
		}
		if n <= 0 {
			return -1
		}
		return min(n, most/unit) * unit
	}
	c := Config{
		URLs:     strings.Fields(os.Getenv("DEBUGINFOD_URLS")),
		CacheDir: os.Getenv("DEBUGINFOD_CACHE_PATH"),
		Timeout:  time.Duration(limit("DEBUGINFOD_TIMEOUT", int64(time.Second), math.MaxInt64)),
		MaxTime:  time.Duration(limit("DEBUGINFOD_MAXTIME", int64(time.Second), math.MaxInt64)),
		MaxSize:  limit("DEBUGINFOD_MAXSIZE", 1, math.MaxInt64),
		Retries:  int(limit("DEBUGINFOD_RETRY_LIMIT", 1, math.MaxInt32)),
	}
	if err != nil {
		return Config{}, err
	}
	if os.Getenv("DEBUGINFOD_PROGRESS") != "" {
		c.Progress = PrintProgress(os.Stderr)
	}
	if path := os.Getenv("DEBUGINFOD_HEADERS_FILE"); path != "" {
		if c.Header, err = readHeaderFile(path); err != nil {
			return Config{}, fmt.Errorf("debuginfod: DEBUGINFOD_HEADERS_FILE: %w", err)
		}
	}
	return c, nil
}

func readHeaderFile(path string) (http.Header, error) {
	f, err := os.Open(path) // may be a pipe, which keeps a token off the disk
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return parseHeaders(io.LimitReader(f, textio.MaxText))
}

// parseHeaders never quotes a line in an error, since it may hold a token.
func parseHeaders(r io.Reader) (http.Header, error) {
	header := http.Header{}
	for lines := textio.NewReader(r); ; {
		line, err := lines.Line()
		if err == io.EOF {
			return header, nil
		} else if err != nil {
			return nil, err
		}
		text := strings.TrimSpace(string(line))
		if text == "" {
			continue
		}
		name, value, ok := strings.Cut(text, ":")
		if !ok || !validHeader(name, value) {
			return nil, fmt.Errorf(`line %d is not of the form "Name: value"`, lines.Number())
		}
		header.Add(name, strings.TrimSpace(value))
	}
}

func validHeader(name, value string) bool {
	notToken := func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r) }
	control := func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }
	return name != "" && !strings.ContainsFunc(name, notToken) && !strings.ContainsFunc(value, control)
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
