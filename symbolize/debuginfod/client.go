package debuginfod

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"net/http"
	"path/filepath"
	"sync"

	"github.com/symkit/symkit/symbolize/debugfind"
)

var (
	// ErrNotExist means that every server said that it has no such file, now
	// or a short while ago. It also matches [fs.ErrNotExist].
	ErrNotExist error = &textError{"no server has it", fs.ErrNotExist}
	// ErrNoServers means that a file is not in the cache and there are no URLs.
	ErrNoServers = errors.New("no server is set (DEBUGINFOD_URLS)")
	// ErrTooLarge means that a file exceeds [Config.MaxSize].
	ErrTooLarge = errors.New("the file is over the size limit")
	// ErrTimeout means that a server exceeded [Config.Timeout] or [Config.MaxTime].
	ErrTimeout = errors.New("the server is too slow")
	// ErrBadFile means that a server sent something other than a whole ELF
	// file with the build ID that was asked for.
	ErrBadFile = errors.New("not the file that was asked for")
)

const maxBuildID = 64 // as in elfutils

// A Client is safe for concurrent use. Calls for the same file share one
// download, whose goroutine ends before the last of them returns.
type Client struct {
	config  Config
	servers []server
	http    http.Client
	cache   cache

	mu      sync.Mutex
	flights map[artifact]*flight
}

// An artifact is a file that can be asked for. Its fields are its path, both
// on a server and in the cache.
type artifact struct{ id, kind string }

// A flight is a download that callers share. Its result is set before done closes.
type flight struct {
	waiters int // under Client.mu
	cancel  context.CancelFunc
	done    chan struct{}
	err     error
}

// New checks config and returns a Client. It writes and sends nothing.
func New(config Config) (*Client, error) {
	config.Timeout = cmp.Or(config.Timeout, defaultTimeout)
	config.MaxTime = cmp.Or(config.MaxTime, defaultMaxTime)
	config.MaxSize = cmp.Or(config.MaxSize, defaultMaxSize)
	config.Retries = cmp.Or(config.Retries, defaultRetries)
	if config.Progress == nil {
		config.Progress = func(Progress) {}
	}
	servers, err := parseServers(config.URLs, config.Header)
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
	return &Client{
		config:  config,
		servers: servers,
		http:    guardRedirects(*cmp.Or(config.HTTPClient, http.DefaultClient)),
		cache:   cache(dir),
		flights: map[artifact]*flight{},
	}, nil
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
		case !errors.Is(err, ErrNoServers): // with which there is nothing to try again
			yield(nil, err)
		}
	}
}

var artifactKinds = map[debugfind.Kind]string{debugfind.Binary: "executable", debugfind.Debug: "debuginfo", debugfind.Supplement: "debuginfo"}

// Finder returns [Client.DebugInfo] in the form that objfile.Finder takes.
// That is called by a lookup and not by Open, so ctx must last as long. Given to
// objfile.Finders, the Client itself works under the context of each lookup.
func (c *Client) Finder(ctx context.Context) func(buildID []byte) (path string, err error) {
	return func(buildID []byte) (string, error) { return c.DebugInfo(ctx, buildID) }
}

func (c *Client) find(ctx context.Context, id []byte, kind string) (string, error) {
	if len(id) == 0 || len(id) > maxBuildID {
		return "", fmt.Errorf("debuginfod: a build ID has 1 to %d bytes, not %d", maxBuildID, len(id))
	}
	a := artifact{hex.EncodeToString(id), kind}
	if !c.cache.has(a, id) {
		if err := c.share(ctx, a, bytes.Clone(id)); err != nil {
			return "", fmt.Errorf("debuginfod: %s %s: %w", a.kind, a.id, err)
		}
	}
	return c.cache.path(a), nil
}

// share waits for the one fetch of a, which goes on while anyone wants it.
func (c *Client) share(ctx context.Context, a artifact, id []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	c.mu.Lock()
	f := c.flights[a]
	if f == nil {
		detached, cancel := context.WithCancel(context.WithoutCancel(ctx))
		f = &flight{cancel: cancel, done: make(chan struct{})}
		c.flights[a] = f
		go func() {
			defer close(f.done)
			f.err = c.fetch(detached, a, id)
			c.mu.Lock()
			defer c.mu.Unlock()
			if c.flights[a] == f {
				delete(c.flights, a)
			}
		}()
	}
	f.waiters++
	c.mu.Unlock()

	defer c.leave(a, f)
	select {
	case <-f.done:
		return f.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Client) leave(a artifact, f *flight) {
	c.mu.Lock()
	f.waiters--
	last := f.waiters == 0
	if last && c.flights[a] == f {
		delete(c.flights, a) // so that nobody joins a cancelled download
	}
	c.mu.Unlock()
	if last {
		f.cancel()
		<-f.done // a program that exits next leaves no partial file
	}
}
