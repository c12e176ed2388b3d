package symsrv

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/symkit/symkit/internal/download"
	"github.com/symkit/symkit/internal/escape"
	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/symbolize/debugfind"
)

var (
	// ErrTooLarge means that a file exceeds [Config.MaxSize].
	ErrTooLarge = download.ErrTooLarge
	// ErrTimeout means that a server exceeded [Config.Timeout] or [Config.MaxTime].
	ErrTimeout = download.ErrTimeout
	// ErrBadFile means that a store has something other than the whole file that
	// was asked for. If that is of another build, the error also matches
	// [debugfind.ErrMismatch].
	ErrBadFile = errors.New("not the file that was asked for")
)

// Config sets up a [Client]. For each limit, zero means the default and a
// negative value means none.
type Config struct {
	// Path lists the stores, as the package comment describes.
	Path string
	// CacheDir is the cache where Path names none. The default is symkit/symsrv
	// in [os.UserCacheDir].
	CacheDir string

	HTTPClient *http.Client // nil means [http.DefaultClient]
	Header     http.Header  // is sent to every server in Path

	Timeout time.Duration // for each 100 KiB of a response; 90 seconds by default
	MaxTime time.Duration // for a whole response; 30 minutes by default
	MaxSize int64         // of a file, packed or unpacked; 16 GiB by default
	Retries int           // after a fault that may pass; 2 by default

	// Progress, if set, may be called from several goroutines at once.
	Progress func(Progress)
}

const (
	missLifetime = 10 * time.Minute
	maxMisses    = 4096
)

// A Client is safe for concurrent use. Calls for the same file share one
// download, whose goroutine ends before the last of them returns.
type Client struct {
	stores    []*store
	transport *download.Transport
	progress  func(Progress)
	flights   download.Flights[query]
	twoTier   sync.Map // by *store, once it is known

	mu     sync.Mutex
	misses map[query]miss
}

// A query is for one file from one store.
type query struct {
	store *store
	location
}

type miss struct {
	err error
	at  time.Time
}

// New checks config and returns a Client. It writes and sends nothing.
func New(config Config) (*Client, error) {
	stores, err := parsePath(&config)
	if err != nil {
		return nil, fmt.Errorf("symsrv: %w", err)
	}
	limits := download.Limits{Timeout: config.Timeout, MaxTime: config.MaxTime, MaxSize: config.MaxSize, Retries: config.Retries}
	return &Client{
		stores:    stores,
		transport: download.NewTransport(config.HTTPClient, limits),
		progress:  config.Progress,
		misses:    map[query]miss{},
	}, nil
}

// Find implements [debugfind.Finder], for debug files and PE images. A request
// needs a name as well as an ID. Why a store gave no file comes after all the
// files of the others.
func (c *Client) Find(ctx context.Context, req debugfind.Request) iter.Seq2[*debugfind.File, error] {
	// A download may outlast the call.
	req.Identity.BuildID, req.Identity.FileHash = bytes.Clone(req.Identity.BuildID), bytes.Clone(req.Identity.FileHash)
	return func(yield func(*debugfind.File, error) bool) {
		var failures []error
		var offered []string
		for _, s := range c.stores {
			a, ok := s.layout(req)
			if !ok {
				continue
			}
			if err := ctx.Err(); err != nil {
				failures = append(failures, err)
				break
			}
			switch file, err := c.findIn(ctx, s, a); {
			case err != nil:
				failures = append(failures, err)
			case slices.Contains(offered, file.Path): // from a cache that two stores share
				file.Close()
			case !yield(file, nil):
				return
			default:
				offered = append(offered, file.Path)
			}
		}
		for _, err := range failures {
			if !yield(nil, err) {
				return
			}
		}
	}
}

func (c *Client) findIn(ctx context.Context, s *store, a artifact) (*debugfind.File, error) {
	if s.dir != "" {
		if file, err := s.openPlain(a); err == nil || !s.hasPacked(a) {
			return file, err
		}
	}
	if s.cache == "" {
		return nil, fmt.Errorf("symsrv: %w", errNoCache)
	}
	first := a.locations[0]
	target := filepath.Join(s.cache, filepath.Join(first.path(hasTwoTiers(s.cache))...))
	if file, err := a.open(target); err == nil {
		return file, nil
	}
	q := query{s, first}
	err := c.flights.Do(ctx, q, func(ctx context.Context) error {
		if download.IsSaved(target, a.verify) { // a download ended since the caller looked
			return nil
		}
		if err := c.recallMiss(q); err != nil {
			return err
		}
		err := c.fetch(ctx, s, a, target)
		if errors.Is(err, download.ErrNotExist) {
			c.rememberMiss(q, err)
		}
		return err
	})
	if err == download.ErrNotExist {
		err = download.Reword(s.server.Name+" does not have it", err)
	}
	if err != nil {
		return nil, fmt.Errorf("symsrv: %s %s: %w", escape.String(first.file), first.key, err)
	}
	return a.open(target)
}

// fetch puts a at target. It asks about tiers only after a miss, since most stores have one.
func (c *Client) fetch(ctx context.Context, s *store, a artifact, target string) error {
	err := c.fetchAny(ctx, s, a, target, false)
	if !errors.Is(err, download.ErrNotExist) {
		return err
	}
	twoTier, known := c.twoTier.Load(s)
	if !known {
		has, err := c.transport.Has(ctx, s.server, twoTierMark)
		if err != nil {
			return err
		}
		twoTier = has
		c.twoTier.Store(s, has)
	}
	if twoTier.(bool) {
		return c.fetchAny(ctx, s, a, target, true)
	}
	return err
}

// fetchAny goes on past a wrong file, which may be a server's page for a miss,
// but not past a server that fails.
func (c *Client) fetchAny(ctx context.Context, s *store, a artifact, target string, twoTier bool) error {
	var wrong, absent error
	for _, l := range a.locations {
		req := &download.Request{Path: l.path(twoTier), Target: target, Verify: a.verify}
		if l.packed {
			req.Unpack = unpack
		}
		req.Progress = func(p download.Progress) {
			if c.progress != nil && s.dir == "" {
				c.progress(Progress{Name: l.file, Server: p.Server, Bytes: p.Bytes, Total: p.Total, Done: p.Done, Err: p.Err})
			}
		}
		switch err := c.transport.Fetch(ctx, []*download.Server{s.server}, req); {
		case errors.Is(err, download.ErrNotExist):
			absent = cmp.Or(absent, err)
		case errors.Is(err, ErrBadFile):
			wrong = cmp.Or(wrong, err)
		default:
			return err
		}
	}
	return cmp.Or(wrong, absent)
}

func (c *Client) recallMiss(q query) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if m := c.misses[q]; time.Since(m.at) < missLifetime {
		return m.err
	}
	return nil
}

func (c *Client) rememberMiss(q query, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.misses) >= maxMisses {
		clear(c.misses)
	}
	c.misses[q] = miss{err, time.Now()}
}

// paths returns where in the store's folder a may be.
func (s *store) paths(a artifact, packed bool) (paths []string) {
	twoTier := hasTwoTiers(s.dir)
	for _, l := range a.locations {
		if l.packed != packed {
			continue
		}
		if twoTier {
			paths = append(paths, filepath.Join(s.dir, filepath.Join(l.path(true)...)))
		}
		paths = append(paths, filepath.Join(s.dir, filepath.Join(l.path(false)...)))
		if s.flat && !packed {
			paths = append(paths, filepath.Join(s.dir, l.file))
		}
	}
	return paths
}

// openPlain tells of a file that it has refused sooner than of one that is absent.
func (s *store) openPlain(a artifact) (*debugfind.File, error) {
	var refusal, absent error
	for _, path := range s.paths(a, false) {
		switch file, err := a.open(path); {
		case err == nil:
			return file, nil
		case errors.Is(err, fs.ErrNotExist):
			absent = cmp.Or(absent, err)
		default:
			refusal = cmp.Or(refusal, err)
		}
	}
	return nil, cmp.Or(refusal, absent)
}

func (s *store) hasPacked(a artifact) bool { return slices.ContainsFunc(s.paths(a, true), exists) }

func hasTwoTiers(dir string) bool { return exists(filepath.Join(dir, twoTierMark)) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// open checks a file in a cache too, since other programs write there.
func (a artifact) open(path string) (*debugfind.File, error) {
	f, info, err := regular.Open(path)
	if err != nil {
		return nil, err
	}
	if err := a.verify(f, info.Size()); err != nil {
		f.Close()
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return &debugfind.File{Reader: f, Size: info.Size(), Path: path}, nil
}
