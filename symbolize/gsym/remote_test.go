package gsym_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/symkit/symkit/symbolize/gsym"
)

// A remote is a file behind an HTTP server, which counts what it is asked for.
type remote struct {
	*httptest.Server
	size            int64
	requests, bytes atomic.Int64
	down            atomic.Bool
}

func serve(t testing.TB, data []byte) *remote {
	r := &remote{size: int64(len(data))}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if r.requests.Add(1); r.down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		http.ServeContent(w, request, "index", time.Time{}, bytes.NewReader(data))
	}))
	t.Cleanup(r.Close)
	return r
}

func (r *remote) ReadAt(p []byte, offset int64) (int, error) {
	request, err := http.NewRequest("GET", r.URL, nil)
	if err != nil {
		return 0, err
	}
	request.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", offset, offset+int64(len(p))-1))
	response, err := r.Client().Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusPartialContent {
		return 0, fmt.Errorf("the server says %s", response.Status)
	}
	r.bytes.Add(response.ContentLength)
	return io.ReadFull(response.Body, p)
}

// open also starts the counts again.
func (r *remote) open(t testing.TB) *gsym.File {
	r.requests.Store(0)
	r.bytes.Store(0)
	f, err := gsym.OpenReader(r, r.size)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestRangedReads(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for _, p := range []program{randomProgram(random, 40000, 2), randomProgram(random, 2, 100000)} {
		server := serve(t, write(t, p))
		for range 20 {
			f, addr := server.open(t), p[random.IntN(len(p))].Start
			if server.requests.Load() != 1 || server.bytes.Load() != 48 {
				t.Fatalf("opening took %d requests for %d bytes", server.requests.Load(), server.bytes.Load())
			}
			sameAt(t, f, p, addr)
			cold := server.requests.Load()
			if sameAt(t, f, p, addr); server.requests.Load() != cold || cold > 20 || server.bytes.Load() > 128<<10 {
				t.Fatalf("of %d bytes, a lookup took %d in %d requests, and with its repeat %d", server.size, server.bytes.Load(), cold, server.requests.Load())
			}
		}
	}
}

func TestFailedReadIsTriedAgain(t *testing.T) {
	p := randomProgram(rand.New(rand.NewPCG(4, 4)), 5000, 4)
	server := serve(t, write(t, p))
	f := server.open(t)
	for i := 0; i < len(p); i += 500 {
		server.down.Store(true)
		if _, err := f.Resolve(nil, p[i].Start); err == nil {
			t.Fatal("a cold lookup needed no server")
		}
		server.down.Store(false)
		sameAt(t, f, p, p[i].Start)
	}
}
