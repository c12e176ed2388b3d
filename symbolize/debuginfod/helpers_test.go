package debuginfod

import (
	"bytes"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/objfile"
)

// TestMain keeps the user's servers and proxies from the tests.
func TestMain(m *testing.M) {
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		if strings.HasPrefix(name, "DEBUGINFOD_") || strings.HasSuffix(strings.ToLower(name), "_proxy") {
			os.Unsetenv(name)
		}
	}
	os.Exit(m.Run())
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sample returns a fixture and its build ID, as debug/elf finds it.
func sample(t testing.TB, name string) (data, id []byte) {
	note := must(fixture.ELF(t, name).Section(".note.gnu.build-id").Data())
	return fixture.Read(t, name), note[16:]
}

type countingServer struct {
	*httptest.Server
	requests atomic.Int32
}

func serve(t *testing.T, handle http.HandlerFunc) *countingServer {
	s := &countingServer{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		handle(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *countingServer) expect(t *testing.T, want int32) {
	t.Helper()
	if got := s.requests.Load(); got != want {
		t.Errorf("the server had %d requests, want %d", got, want)
	}
}

func send(data []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.Write(data) }
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "sorry", code) }
}

func newClient(t *testing.T, config Config, urls ...string) *Client {
	config.URLs = urls
	if config.CacheDir == "" {
		config.CacheDir = t.TempDir()
	}
	return must(New(config))
}

// stored returns the sizes of the files in the cache, without its control files.
func stored(t *testing.T, c *Client) (sizes []int64) {
	check(t, filepath.WalkDir(string(c.cache), func(_ string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() && !strings.HasSuffix(d.Name(), "_s") {
			sizes = append(sizes, must(d.Info()).Size())
		}
		return err
	}))
	return sizes
}

func expectFile(t *testing.T, c *Client, id, want []byte) string {
	t.Helper()
	path, err := c.DebugInfo(t.Context(), id)
	check(t, err)
	if !bytes.Equal(must(os.ReadFile(path)), want) {
		t.Errorf("%s differs from what was served", path)
	}
	return path
}

// expectLines resolves a stripped binary with no debug files but those of c.
// With dwz, the names of its inlined functions are in the supplement.
func expectLines(t *testing.T, c *Client) {
	t.Helper()
	//lint:ignore SA1019 The released form must keep working.
	f := must(objfile.OpenBytes(fixture.Read(t, "stripped.elf"), objfile.DebugDirs(t.TempDir()), objfile.Finder(c.Finder(t.Context()))))
	defer f.Close()
	frames, err := f.Resolve(nil, fixture.Mark(t, "gcc5.elf", "leaf"))
	if err != nil || len(frames) != 3 {
		t.Fatalf("got %v, %v; searches: %v", frames, err, f.Info().Searches)
	}
	for i, mark := range []string{"leaf", "middle-calls", "outer-calls"} {
		file, line := fixture.Line(t, mark)
		if got := frames[i]; got.Function != strings.TrimSuffix(mark, "-calls") || got.Line != line || filepath.Base(got.File) != filepath.Base(file) {
			t.Errorf("got %+v, want %s at %s:%d", got, mark, file, line)
		}
	}
}
