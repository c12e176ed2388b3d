package debuginfod

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"
)

// held serves half of data, and the rest once release is closed.
func held(t *testing.T, data []byte, release chan struct{}) *countingServer {
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Write(data[:len(data)/2])
		w.(http.Flusher).Flush()
		select {
		case <-release:
			w.Write(data[len(data)/2:])
		case <-r.Context().Done():
		}
	})
}

func TestCallersShareOneDownload(t *testing.T) {
	data, id := sample(t, "gcc5.debug")
	release := make(chan struct{})
	s := held(t, data, release)
	started := make(chan struct{})
	begin := sync.OnceFunc(func() { close(started) })
	c := newClient(t, Config{Progress: func(Progress) { begin() }}, s.URL)
	var callers sync.WaitGroup
	for range 50 {
		callers.Go(func() {
			if _, err := c.DebugInfo(t.Context(), id); err != nil {
				t.Error(err)
			}
		})
	}
	<-started
	close(release)
	callers.Wait()
	expectFile(t, c, id, data)
	s.expect(t, 1)
}

func TestLastCallerEndsTheDownload(t *testing.T) {
	data, id := sample(t, "gcc5.debug")
	release := make(chan struct{})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	c := newClient(t, Config{Progress: func(Progress) { cancel() }}, held(t, data, release).URL)
	if _, err := c.DebugInfo(ctx, id); !errors.Is(err, context.Canceled) || stored(t, c) != nil {
		t.Errorf("got %v, and files of sizes %v", err, stored(t, c))
	}
	close(release)
	expectFile(t, c, id, data)
}

func TestClientsShareACache(t *testing.T) {
	data, id := sample(t, "gcc5.debug")
	good, absent := serve(t, send(data)), serve(t, status(404))
	config := Config{CacheDir: t.TempDir()}
	plant(t, filepath.Join(config.CacheDir, "cache_miss_s"), "0", 0)
	var clients sync.WaitGroup
	for i := range 16 {
		c := newClient(t, config, []string{good.URL, absent.URL}[i%2])
		clients.Go(func() {
			if _, err := c.DebugInfo(t.Context(), id); err != nil && !errors.Is(err, ErrNotExist) {
				t.Error(err)
			}
		})
	}
	clients.Wait()
	expectFile(t, newClient(t, config), id, data) // no miss has replaced it
}

type noNetwork struct{ t *testing.T }

func (n noNetwork) RoundTrip(r *http.Request) (*http.Response, error) {
	n.t.Errorf("request for %s", r.URL)
	return nil, errors.ErrUnsupported
}

func TestNoURLsReachNothing(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("DEBUGINFOD_URLS", " ")
	t.Setenv("DEBUGINFOD_CACHE_PATH", dir)
	config := must(ConfigFromEnv())
	config.HTTPClient = &http.Client{Transport: noNetwork{t}}
	c := must(New(config))
	if _, err := c.DebugInfo(t.Context(), []byte{1}); !errors.Is(err, ErrNoServers) || len(must(os.ReadDir(dir))) > 0 {
		t.Errorf("got %v, and the files %v", err, must(os.ReadDir(dir)))
	}
}

func TestBadBuildIDsAreNotSent(t *testing.T) {
	s := serve(t, status(404))
	for _, id := range [][]byte{nil, make([]byte, 65)} {
		if _, err := newClient(t, Config{}, s.URL).DebugInfo(t.Context(), id); err == nil {
			t.Errorf("no error for %d bytes", len(id))
		}
	}
	s.expect(t, 0)
}
