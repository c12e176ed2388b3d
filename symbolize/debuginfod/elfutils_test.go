//go:build integration

package debuginfod

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/symkit/symkit/internal/dev/fixture"
)

const elfutilsURL = "http://127.0.0.1:8002"

// TestElfutils runs itself in a network namespace that has only loopback, since
// debuginfod 0.188 listens on every address. The PID namespace ends the server
// along with the test.
func TestElfutils(t *testing.T) {
	if os.Getenv("SYMKIT_TEST_ISOLATED") == "" {
		t.Setenv("SYMKIT_TEST_ISOLATED", "1")
		out, err := exec.Command("unshare", "--map-root-user", "--net", "--pid", "--kill-child",
			must(os.Executable()), "-test.run=^TestElfutils$", "-test.v", "-test.timeout=20s").CombinedOutput()
		if err != nil || !bytes.Contains(out, []byte("--- PASS: TestElfutils ")) {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	fixture.Run(t, "ip", "link", "set", "lo", "up")
	_, id := sample(t, "stripped.elf")
	_, supplementID := sample(t, "dwz-gnu.shared")
	served := t.TempDir()
	fixture.Run(t, "objcopy", "--only-keep-debug", fixture.Path(t, "dwz-gnu.elf"), filepath.Join(served, "app.debug"))
	fixture.Run(t, "cp", fixture.Path(t, "dwz-gnu.shared"), fixture.Path(t, "stripped.elf"), served)
	files := []struct {
		kind, name string
		id         []byte
	}{{"debuginfo", "app.debug", id}, {"debuginfo", "dwz-gnu.shared", supplementID}, {"executable", "stripped.elf", id}}

	t.Setenv("DEBUGINFOD_CACHE_PATH", t.TempDir())
	server := exec.CommandContext(t.Context(), "debuginfod", "--database=:memory:", "--port=8002", "-F", served)
	server.Stderr = t.Output()
	check(t, server.Start())
	t.Cleanup(func() { server.Wait() })
	for _, f := range files {
		awaitServed(t, fmt.Sprintf("%s/buildid/%x/%s", elfutilsURL, f.id, f.kind))
	}

	use := func(url, dir string) *Client {
		t.Setenv("DEBUGINFOD_URLS", url)
		t.Setenv("DEBUGINFOD_CACHE_PATH", dir)
		return must(New(must(ConfigFromEnv())))
	}
	findAll := func(dir string) {
		t.Helper()
		for _, f := range files {
			path := strings.TrimSpace(fixture.Run(t, "debuginfod-find", f.kind, fmt.Sprintf("%x", f.id)))
			if !strings.HasPrefix(path, dir) || !bytes.Equal(must(os.ReadFile(path)), must(os.ReadFile(filepath.Join(served, f.name)))) {
				t.Errorf("debuginfod-find gives %s for %s", path, f.name)
			}
		}
		if out, err := exec.Command("debuginfod-find", "debuginfo", "aabbccdd").CombinedOutput(); err == nil || !bytes.Contains(out, []byte("No such file")) {
			t.Errorf("debuginfod-find of a miss: %v, %s", err, out)
		}
	}
	fetchAll := func(c *Client) {
		t.Helper()
		expectLines(t, c)
		must(c.Executable(t.Context(), id))
		if _, err := c.DebugInfo(t.Context(), []byte{0xaa, 0xbb, 0xcc, 0xdd}); !errors.Is(err, ErrNotExist) {
			t.Errorf("a miss: %v", err)
		}
	}
	ours, theirs := t.TempDir(), t.TempDir()
	unused := serve(t, status(500)) // whoever asks it has not understood the other's cache

	first := use(elfutilsURL, ours)
	fetchAll(first)
	use(unused.URL, ours)
	findAll(ours)

	use(elfutilsURL, theirs)
	findAll(theirs)
	second := use(unused.URL, theirs)
	fetchAll(second)

	unused.expect(t, 0)
	if a, b := stored(t, first), stored(t, second); len(a) != 4 || !slices.Equal(a, b) {
		t.Errorf("our cache has files of sizes %v, and elfutils' %v", a, b)
	}
	t.Setenv("DEBUGINFOD_MAXSIZE", "100")
	if _, err := use(elfutilsURL, t.TempDir()).DebugInfo(t.Context(), id); !errors.Is(err, ErrTooLarge) {
		t.Errorf("over the limit: %v", err)
	}
}

func awaitServed(t *testing.T, url string) {
	for end := time.Now().Add(12 * time.Second); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
		if resp, err := http.Get(url); err == nil {
			io.Copy(io.Discard, resp.Body)
			resp.Body.Close()
			if resp.StatusCode == http.StatusOK {
				return
			}
		}
	}
	t.Fatalf("debuginfod does not serve %s", url)
}
