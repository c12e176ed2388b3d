package debuginfod

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"slices"

	"github.com/symkit/symkit/internal/download"
	"github.com/symkit/symkit/symbolize/debugfind"
)

var (
	// ErrNotExist means that every server said that it has no such file, or
	// refused to give it, now or a short while ago. It also matches [fs.ErrNotExist].
	ErrNotExist error = download.ErrNotExist
	// ErrNoServers means that a file is not in the cache and there is no server to ask.
	ErrNoServers = errors.New("no server is set (DEBUGINFOD_URLS)")
	// ErrTooLarge means that a file exceeds [Config.MaxSize].
	ErrTooLarge = download.ErrTooLarge
	// ErrTimeout means that a server exceeded [Config.Timeout] or [Config.MaxTime].
	ErrTimeout = download.ErrTimeout
	// ErrBadFile means that a server sent something other than a whole ELF
	// file with the build ID that was asked for.
	ErrBadFile = errors.New("not the file that was asked for")
)

const maxBuildID = 64 // as in elfutils

// A Client is safe for concurrent use. Calls for the same file share one
// download, whose goroutine ends before the last of them returns.
type Client struct {
	servers   serverList
	transport *download.Transport
	cache     cache
	progress  func(Progress)
	ignored   []error // of the settings
	flights   download.Flights[artifact]
}

// An artifact is a file that can be asked for. Its fields are its path, both
// on a server and in the cache.
type artifact struct{ id, kind string }

// New checks config and returns a Client. It writes and sends nothing. A URL
// that is not valid is an error only if no other is: see [Client.Problems].
func New(config Config) (*Client, error) {
	if config.Progress == nil {
		config.Progress = func(Progress) {}
	}
	servers, err := parseServers(&config)
	if err != nil {
		return nil, fmt.Errorf("debuginfod: %w", err)
	}
	dir := config.CacheDir
	if dir == "" {
		dir, err = defaultCacheDir()
	}
	if err == nil {
		dir, err = filepath.Abs(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("debuginfod: no cache folder (DEBUGINFOD_CACHE_PATH): %w", err)
	}
	limits := download.Limits{Timeout: config.Timeout, MaxTime: config.MaxTime, MaxSize: config.MaxSize, Retries: config.Retries}
	return &Client{
		servers:   servers,
		transport: download.NewTransport(config.HTTPClient, limits),
		cache:     cache(dir),
		progress:  config.Progress,
		ignored:   config.ignored,
	}, nil
}

// Problems tells what the client does without: each server that it leaves out,
// and each setting that [ConfigFromEnv] could not take as it was written.
func (c *Client) Problems() (problems []error) {
	for _, err := range slices.Concat(c.servers.signed, c.servers.ignored, c.ignored) {
		problems = append(problems, fmt.Errorf("debuginfod: %w", err))
	}
	return problems
}

// DebugInfo returns the path in the cache of the debug file or dwz supplement
// with the given build ID, and downloads it if need be.
func (c *Client) DebugInfo(ctx context.Context, buildID []byte) (path string, err error) {
	return c.find(ctx, buildID, "debuginfo")
}

// Executable is like [Client.DebugInfo] for the executable or library itself.
func (c *Client) Executable(ctx context.Context, buildID []byte) (path string, err error) {
	return c.find(ctx, buildID, "executable")
}

// Find implements [debugfind.Finder], for debug files, supplements and binaries
// that have a build ID.
func (c *Client) Find(ctx context.Context, req debugfind.Request) iter.Seq2[*debugfind.File, error] {
	return func(yield func(*debugfind.File, error) bool) {
		kind, id := artifactKinds[req.Kind], req.Identity.BuildID
		isELF := req.Identity.Format == "" || req.Identity.Format == "ELF"
		if kind == "" || !isELF || len(id) == 0 || len(id) > maxBuildID {
			return
		}
		switch path, err := c.find(ctx, id, kind); {
		case err == nil:
			debugfind.Path("", path).Find(ctx, req)(yield)
		case !errors.Is(err, ErrNoServers):
			yield(nil, err)
		case len(c.servers.signed) > 0: // worth saying, though there is nothing to try again
			yield(nil, download.Reword(err.Error(), ErrNotExist))
		}
	}
}

var artifactKinds = map[debugfind.Kind]string{debugfind.Binary: "executable", debugfind.Debug: "debuginfo", debugfind.Supplement: "debuginfo"}

// Finder returns [Client.DebugInfo] in the form that objfile.Finder takes.
// That is called by a lookup and not by Open, so ctx must last as long.
//
// Deprecated: Give the Client itself to objfile.Finders. It then works under the
// context of each lookup.
func (c *Client) Finder(ctx context.Context) func(buildID []byte) (path string, err error) {
	return func(buildID []byte) (string, error) { return c.DebugInfo(ctx, buildID) }
}

func (c *Client) find(ctx context.Context, id []byte, kind string) (string, error) {
	if len(id) == 0 || len(id) > maxBuildID {
		return "", fmt.Errorf("debuginfod: a build ID has 1 to %d bytes, not %d", maxBuildID, len(id))
	}
	a := artifact{hex.EncodeToString(id), kind}
	if !c.cache.has(a, id) {
		id := bytes.Clone(id) // the download may outlast this call
		if err := c.flights.Do(ctx, a, func(ctx context.Context) error { return c.fetch(ctx, a, id) }); err != nil {
			return "", fmt.Errorf("debuginfod: %s %s: %w", a.kind, a.id, err)
		}
	}
	return c.cache.path(a), nil
}

// fetch puts a into the cache.
func (c *Client) fetch(ctx context.Context, a artifact, id []byte) error {
	switch {
	case c.cache.has(a, id): // a download ended since the caller looked
		return nil
	case len(c.servers.asked) == 0 && len(c.servers.signed) > 0:
		return download.Reword(c.servers.signed[0].Error(), ErrNoServers)
	case len(c.servers.asked) == 0:
		return ErrNoServers
	case c.cache.missed(a):
		return fmt.Errorf("%w (remembered in %s)", ErrNotExist, c.cache.path(a))
	}
	c.cache.cleanIfDue()
	err := c.transport.Fetch(ctx, c.servers.asked, &download.Request{
		Path:          []string{"buildid", a.id, a.kind},
		MaxSizeHeader: "X-Debuginfod-Maxsize",
		SizeHeader:    "X-Debuginfod-Size",
		Target:        c.cache.path(a),
		Verify:        verifier(id),
		Progress: func(p download.Progress) {
			c.progress(Progress{BuildID: a.id, Kind: a.kind, Server: p.Server, Bytes: p.Bytes, Total: p.Total, Done: p.Done, Err: p.Err})
		},
	})
	if !errors.Is(err, ErrNotExist) {
		return err
	}
	// gdb shares the cache, and a miss there would keep it from the server that we did not ask.
	if len(c.servers.signed) > 0 {
		return fmt.Errorf("%w; %w", err, c.servers.signed[0])
	}
	c.cache.rememberMiss(a)
	return err
}
