package debuginfod

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/symkit/symkit/internal/dev/fixture"

	"github.com/symkit/symkit/internal/download"
)

func TestFaultsLeaveNoFile(t *testing.T) {
	data, id := sample(t, "gcc5.debug")
	half := data[:len(data)/2]
	with := func(name string, value any, next http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set(name, fmt.Sprint(value))
			next(w, r)
		}
	}
	forever := func(chunk []byte, pause time.Duration) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			for {
				w.Write(chunk)
				w.(http.Flusher).Flush()
				select {
				case <-r.Context().Done():
					return
				case <-time.After(pause):
				}
			}
		}
	}
	var bomb bytes.Buffer
	z := gzip.NewWriter(&bomb)
	z.Write(make([]byte, 1<<20))
	z.Close()
	impatient, small := Config{Timeout: 300 * time.Millisecond}, Config{MaxSize: int64(len(data))}

	for _, test := range []struct {
		name     string
		config   Config
		handle   http.HandlerFunc
		is       error
		says     string
		requests int32
	}{
		{"500", Config{}, status(500), nil, "status 500", 3},
		{"500 without retries", Config{Retries: -1}, status(500), nil, "status 500", 1},
		{"204", Config{}, status(204), nil, "status 204", 1},
		{"busy for an hour", Config{}, with("Retry-After", 3600, status(429)), nil, "status 429", 1},
		{"no answer", impatient, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, ErrTimeout, "100 KiB", 1},
		{"stall", impatient, forever(half, time.Hour), ErrTimeout, "100 KiB", 1},
		{"trickle", impatient, forever([]byte{0}, 5*time.Millisecond), ErrTimeout, "100 KiB", 1},
		{"overtime", Config{MaxTime: 300 * time.Millisecond}, forever(half, 5*time.Millisecond), ErrTimeout, "not done", 1},
		{"cut", Config{}, with("Content-Length", len(data), send(half)), io.ErrUnexpectedEOF, "", 3},
		{"cut by a proxy", Config{}, with("X-Debuginfod-Size", len(data), send(half)), io.ErrUnexpectedEOF, "", 3},
		{"cut with no length", Config{}, send(half), ErrBadFile, "cut short", 1},
		{"said to be too large", small, with("Content-Length", len(data)+1, send(nil)), ErrTooLarge, "", 1},
		{"refused as too large", small, status(406), ErrTooLarge, "", 1},
		{"endless", small, forever(half, 0), ErrTooLarge, "", 1},
		{"gzip bomb", small, with("Content-Encoding", "gzip", send(bomb.Bytes())), ErrTooLarge, "", 1},
		{"wrong ID", Config{}, send(fixture.Read(t, "gcc4.debug")), ErrBadFile, "its build ID is", 1},
		{"no ID", Config{}, send(fixture.Read(t, "linked-no-id.elf")), ErrBadFile, "no build ID", 1},
		{"login page", Config{}, send([]byte("<html>")), ErrBadFile, "not an ELF", 1},
		{"empty", Config{}, send(nil), ErrBadFile, "", 1},
		{"redirect loop", Config{}, with("Location", "/again", status(302)), download.ErrRedirect, "", 10},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			bad := serve(t, test.handle)
			c := newClient(t, test.config, bad.URL)
			path, err := c.DebugInfo(t.Context(), id)
			if path != "" || err == nil || test.is != nil && !errors.Is(err, test.is) || errors.Is(err, ErrNotExist) || !strings.Contains(err.Error(), test.says) {
				t.Errorf("got %q, %v; want %v, %q", path, err, test.is, test.says)
			}
			bad.expect(t, test.requests)
			if sizes := stored(t, c); sizes != nil {
				t.Errorf("files of sizes %v are left", sizes)
			}
			expectFile(t, newClient(t, test.config, bad.URL, serve(t, send(data)).URL), id, data)
		})
	}
}

func TestFetch(t *testing.T) {
	debug, id := sample(t, "gcc5.debug")
	program := fixture.Read(t, "stripped.elf")
	mux := http.NewServeMux()
	mux.Handle(fmt.Sprintf("/prefix/buildid/%x/debuginfo", id), send(debug))
	mux.Handle(fmt.Sprintf("/prefix/buildid/%x/executable", id), send(program))
	absent, s := serve(t, status(404)), serve(t, mux.ServeHTTP)
	dir := t.TempDir()
	c := newClient(t, Config{CacheDir: dir}, absent.URL, s.URL+"/prefix/")
	expectLines(t, c)
	if got, want := must(c.Executable(t.Context(), id)), filepath.Join(dir, fmt.Sprintf("%x", id), "executable"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	expectFile(t, c, id, debug)
	if got, want := stored(t, c), []int64{int64(len(debug)), int64(len(program))}; !slices.Equal(got, want) {
		t.Errorf("the sizes in the cache are %v, want %v", got, want)
	}
	s.expect(t, 2)
}

func TestSupplements(t *testing.T) {
	for _, form := range []string{"dwz-gnu", "dwz-standard"} {
		data, id := sample(t, form+".elf")
		mux := http.NewServeMux()
		mux.Handle(fmt.Sprintf("/buildid/%x/debuginfo", id), send(data))
		mux.Handle("/", send(fixture.Read(t, form+".shared")))
		s := serve(t, mux.ServeHTTP)
		expectLines(t, newClient(t, Config{}, s.URL))
		s.expect(t, 2)
	}
}

func TestRetryAndProgress(t *testing.T) {
	data, id := sample(t, "gcc5.debug")
	answers := make(chan []byte, 2)
	answers <- data[:100]
	answers <- data
	s := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(len(data)))
		w.Write(<-answers)
	})
	var got strings.Builder
	show := PrintProgress(&got)
	expectFile(t, newClient(t, Config{Progress: func(p Progress) {
		if p.Bytes == 0 || p.Done { // the others depend on the clock
			show(p)
		}
	}}, s.URL), id, data)
	var want string
	for _, state := range []string{"0 of N bytes", "100 of N bytes, failed", "0 of N bytes", "N of N bytes, done"} {
		want += fmt.Sprintf("Downloading debuginfo %x from %s: %s\n", id, s.URL, strings.ReplaceAll(state, "N", fmt.Sprint(len(data))))
	}
	if got.String() != want {
		t.Errorf("got\n%swant\n%s", &got, want)
	}
}

func TestOnlyAgreedMissesAreRemembered(t *testing.T) {
	absent, broken := serve(t, status(404)), serve(t, status(500))
	c := newClient(t, Config{Retries: 1}, absent.URL, broken.URL)
	if _, err := c.DebugInfo(t.Context(), []byte{1}); err == nil || errors.Is(err, fs.ErrNotExist) || stored(t, c) != nil {
		t.Errorf("got %v, and files of sizes %v", err, stored(t, c))
	}
	absent.expect(t, 1)
	broken.expect(t, 2)
}

func TestNextServerComesBeforeARetry(t *testing.T) {
	data, id := sample(t, "gcc5.debug")
	broken := serve(t, status(503))
	expectFile(t, newClient(t, Config{}, broken.URL, serve(t, send(data)).URL), id, data)
	if n := broken.requests.Load(); n > 1 {
		t.Errorf("the broken server had %d requests", n)
	}
}
