package debuginfod

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/objfile"
)

func TestWordsOfTheServerList(t *testing.T) {
	for _, c := range []struct {
		words, asked string
		problems     int
	}{
		{"ima:enforcing https://a.test/ ima:ignore", "", 1},
		{"a.test ima:enforcing b.test c.test ima:ignore d.test", "http://a.test http://d.test", 2},
		{"ima:enforcing ima:other a.test ima:ignore a.test/", "", 2},
		{"ima:permissive a.test", "http://a.test", 1},
		{"ima:word@a.test", "http://a.test", 0},
		{"ftp://a.test HTTPS://b.test file://c.test/d", "https://b.test", 2},
		{"a.test http://a.test/ file:/b file://localhost/c", "http://a.test file:///b file:///c", 0},
	} {
		client := newClient(t, Config{}, strings.Fields(c.words)...)
		var asked []string
		for _, s := range client.servers.asked {
			asked = append(asked, s.Name)
		}
		if strings.Join(asked, " ") != c.asked || len(client.Problems()) != c.problems {
			t.Errorf("%s: got %q and the problems %v", c.words, asked, client.Problems())
		}
	}
}

func TestServersThatDemandSignatures(t *testing.T) {
	data, id := sample(t, "gcc5.debug")
	signed, absent := serve(t, send(data)), serve(t, status(404))
	config := Config{CacheDir: t.TempDir()}
	fedora := []string{"ima:enforcing", signed.URL, "ima:ignore"}
	for want, urls := range map[error][]string{ErrNoServers: fedora, ErrNotExist: append(fedora, absent.URL)} {
		c := newClient(t, config, urls...)
		if _, err := c.DebugInfo(t.Context(), id); !errors.Is(err, want) || !strings.Contains(err.Error(), signed.URL+" is left out") {
			t.Errorf("got %v, want %v", err, want)
		}
		_, err := objfile.OpenBuild(t.Context(), debugfind.Identity{BuildID: id}, nil, objfile.DebugDirs(), objfile.Finders(c))
		if err == nil || !strings.Contains(err.Error(), "ima:enforcing") || errors.Is(err, debugfind.ErrTryAgain) {
			t.Errorf("as a finder: got %v", err)
		}
	}
	signed.expect(t, 0)
	config.AllowUnverified = true
	expectFile(t, newClient(t, config, fedora...), id, data) // no miss was remembered
}

func TestFileURLs(t *testing.T) {
	data, id := sample(t, "gcc5.debug")
	dir := filepath.Join(t.TempDir(), "two words")
	path := filepath.Join(dir, "buildid", fmt.Sprintf("%x", id), "debuginfo")
	plant(t, path, string(data), 0)
	plant(t, filepath.Join(dir, "buildid/02/debuginfo"), string(data), 0)
	plant(t, filepath.Join(dir, "buildid/03/debuginfo/folder"), "", 0)
	asURL := func(path string) string {
		return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}).String()
	}
	c := newClient(t, Config{}, asURL(dir))
	if got := expectFile(t, c, id, data); !strings.HasPrefix(got, string(c.cache)) {
		t.Errorf("%s is outside the cache", got)
	}
	for id, want := range map[byte]string{1: ErrNotExist.Error(), 2: ErrBadFile.Error(), 3: "buildid"} {
		if _, err := c.DebugInfo(t.Context(), []byte{id}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ID %d: got %v, want %q", id, err, want)
		}
	}
	if _, err := newClient(t, Config{MaxSize: 100}, asURL(dir)).DebugInfo(t.Context(), id); !errors.Is(err, ErrTooLarge) {
		t.Errorf("over the limit: got %v", err)
	}
	redirect := serve(t, http.RedirectHandler(asURL(path), http.StatusFound).ServeHTTP)
	if _, err := newClient(t, Config{Retries: -1}, redirect.URL).DebugInfo(t.Context(), id); err == nil {
		t.Error("a redirect led to a local file")
	}
}

func TestSilentServersHoldNobodyUp(t *testing.T) {
	data, id := sample(t, "gcc5.debug")
	asked := make(chan struct{}, 2)
	silent := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		asked <- struct{}{}
		<-r.Context().Done()
	})
	onlyHeader := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		asked <- struct{}{}
		<-r.Context().Done()
	})
	good := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		<-asked
		<-asked
		w.Write(data)
	})
	expectFile(t, newClient(t, Config{Timeout: -1}, silent.URL, onlyHeader.URL, good.URL), id, data)
}

func TestOthersAreAskedAnewIfTheFastestIsWrong(t *testing.T) {
	data, id := sample(t, "gcc5.debug")
	asked := make(chan struct{})
	var slow *countingServer
	slow = serve(t, func(w http.ResponseWriter, r *http.Request) {
		if slow.requests.Load() == 1 {
			close(asked)
			<-r.Context().Done()
			return
		}
		w.Write(data)
	})
	wrong := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		<-asked
		w.Write([]byte("<html>"))
	})
	expectFile(t, newClient(t, Config{Retries: -1}, slow.URL, wrong.URL), id, data)
	wrong.expect(t, 1)
	slow.expect(t, 2)
}

func TestRefusalsAreRemembered(t *testing.T) {
	for _, code := range []int{400, 401, 403, 451, 501} {
		refusing := serve(t, status(code))
		c := newClient(t, Config{}, refusing.URL, serve(t, status(404)).URL)
		for _, says := range []string{fmt.Sprint("status ", code), "remembered"} {
			_, err := c.DebugInfo(t.Context(), []byte{1})
			if !errors.Is(err, ErrNotExist) || !strings.Contains(err.Error(), says) || !slices.Equal(stored(t, c), []int64{0}) {
				t.Errorf("got %v and files of sizes %v, want %q", err, stored(t, c), says)
			}
		}
		refusing.expect(t, 1)
	}
}
