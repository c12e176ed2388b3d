package debuginfod

import (
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestConfigFromEnv(t *testing.T) {
	dir := t.TempDir()
	headers := filepath.Join(dir, "headers")
	for name, value := range map[string]string{
		"URLS": " a  b\n", "CACHE_PATH": dir, "TIMEOUT": "5", "MAXTIME": "0", "MAXSIZE": "5000000000", "RETRY_LIMIT": "0", "HEADERS_FILE": headers,
	} {
		t.Setenv("DEBUGINFOD_"+name, value)
	}
	want := Config{
		URLs: []string{"a", "b"}, CacheDir: dir, Timeout: 5 * time.Second, MaxTime: -1, MaxSize: 5e9, Retries: -1,
		Header: http.Header{"X-Key": {"a:b"}, "Y": {"c"}},
	}
	const text = "x-key: a:b\n \nY:c\n"
	for _, saved := range []string{
		text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00",
	} {
		plant(t, headers, saved, 0)
		if got, err := ConfigFromEnv(); !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v", saved, got, err)
		}
	}
	plant(t, headers, "\nBearer secret\n", 0)
	if _, err := ConfigFromEnv(); err == nil || !strings.Contains(err.Error(), "line 2") || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v", err)
	}
	t.Setenv("DEBUGINFOD_MAXSIZE", "1G")
	if _, err := ConfigFromEnv(); err == nil || !strings.Contains(err.Error(), "DEBUGINFOD_MAXSIZE") {
		t.Errorf("got %v", err)
	}
}

func TestDefaultCacheDir(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	expect := func(want string) {
		t.Helper()
		if got, err := defaultCacheDir(); got != filepath.Join(home, want) {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
	t.Setenv("XDG_CACHE_HOME", "")
	expect(".cache/debuginfod_client")
	t.Setenv("XDG_CACHE_HOME", filepath.Join(home, "xdg"))
	expect("xdg/debuginfod_client")
	check(t, os.Mkdir(filepath.Join(home, ".debuginfod_client_cache"), 0o700))
	expect(".debuginfod_client_cache")
}

func FuzzHeaders(f *testing.F) {
	f.Add("A: b\r\n\nC:d")
	f.Fuzz(func(t *testing.T, text string) {
		header, err := parseHeaders(strings.NewReader(text))
		if _, again := parseServers([]string{"127.0.0.1"}, header); err == nil && again != nil {
			t.Errorf("%q is read, and then refused: %v", text, again)
		}
	})
}
