package debuginfod

import (
	"errors"
	"fmt"
	"io/fs"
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
}

// The numbers are what C's atoi makes of the texts.
func TestSettingsThatElfutilsTolerates(t *testing.T) {
	headers := filepath.Join(t.TempDir(), "headers")
	plant(t, headers, "# note: a comment\n#X-Old: a\nBearer secret\nX-Key: b\n", 0)
	for name, value := range map[string]string{
		"CACHE_PATH": t.TempDir(), "TIMEOUT": "30s", "MAXTIME": "never", "MAXSIZE": " +7.5", "RETRY_LIMIT": "3", "HEADERS_FILE": headers,
	} {
		t.Setenv("DEBUGINFOD_"+name, value)
	}
	got := must(ConfigFromEnv())
	if got.Timeout != 30*time.Second || got.MaxTime != -1 || got.MaxSize != 7 || got.Retries != 3 || !reflect.DeepEqual(got.Header, http.Header{"X-Key": {"b"}}) {
		t.Errorf("got %+v", got)
	}
	problems := must(New(got)).Problems()
	if text := fmt.Sprint(problems); len(problems) != 4 || !strings.Contains(text, "line 3") || strings.Contains(text, "secret") {
		t.Errorf("got the problems %v", problems)
	}
	check(t, os.Remove(headers))
	if problems := must(New(must(ConfigFromEnv()))).Problems(); !errors.Is(errors.Join(problems...), fs.ErrNotExist) {
		t.Errorf("without the file: got the problems %v", problems)
	}
	dir := t.TempDir()
	plant(t, filepath.Join(dir, missFile), "5 seconds\n", 0)
	if got := cache(dir).setting(missFile, defaultMiss); got != 5*time.Second {
		t.Errorf("a control file gives %v", got)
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
		header, _ := parseHeaders(strings.NewReader(text))
		if _, again := parseServers(&Config{URLs: []string{"127.0.0.1"}, Header: header}); again != nil {
			t.Errorf("%q is read, and then refused: %v", text, again)
		}
	})
}
