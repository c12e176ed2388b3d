package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/symkit/symkit/internal/dev/fixture"
)

func TestPID(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("live processes need Linux")
	}
	function := runtime.FuncForPC(reflect.ValueOf(usage).Pointer())
	file, line := function.FileLine(function.Entry())
	got := call(fmt.Sprintf("%#x\n0x10\n", function.Entry()), "--pid", fmt.Sprint(os.Getpid()))
	if want := fmt.Sprintf("%s\n%s:%d:0\n\n??\n??:0:0\n\n", function.Name(), file, line); got != (outcome{out: want}) {
		t.Errorf("got %+v, want %q", got, want)
	}
	if got := call("", "--pid", "2147483647", "0x10"); got.status != exitBadInput || !strings.Contains(got.messages, "2147483647") {
		t.Errorf("without such a process: %+v", got)
	}
	if got := call("", "--pid", "1", "--obj", shop); got.status != exitBadUsage {
		t.Errorf("with two places to look in: %+v", got)
	}
}

func TestKernel(t *testing.T) {
	for list, want := range map[string]outcome{
		"ffffffff81000000 T _stext\nffffffff81000100 T schedule\nffffffff81000200 T _etext\n": {out: "schedule\n??:0:0\n\n"},
		"0000000000000000 T _stext\n0000000000000000 T schedule\n":                            {messages: "kptr_restrict", status: exitBadInput},
	} {
		root := t.TempDir()
		if err := os.CopyFS(root, fstest.MapFS{"proc/kallsyms": {Data: []byte(list)}}); err != nil {
			t.Fatal(err)
		}
		if got := call("", "--kernel", "--root", root, "0xffffffff81000110"); got.out != want.out || got.status != want.status || !strings.Contains(got.messages, want.messages) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestDebuginfodOnlyWhenAsked(t *testing.T) {
	var requests atomic.Int32
	debug := fixture.Read(t, "gcc5.debug")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.Write(debug)
	}))
	defer server.Close()
	t.Setenv("DEBUGINFOD_URLS", server.URL)
	t.Setenv("DEBUGINFOD_CACHE_PATH", t.TempDir())
	args := []string{"--obj", fixture.Path(t, "stripped.elf"), fmt.Sprintf("%#x", fixture.Mark(t, "gcc5.elf", "leaf"))}
	for _, flags := range [][]string{nil, {"--debuginfod", "--no-debuginfod"}} {
		if got := call("", append(flags, args...)...); got != (outcome{out: "??\n??:0:0\n\n"}) || requests.Load() != 0 {
			t.Errorf("%q: got %+v after %d requests", flags, got, requests.Load())
		}
	}
	_, line := fixture.Line(t, "leaf")
	if got := call("", append(args, "--debuginfod")...); !strings.Contains(got.out, fmt.Sprintf("chain.h:%d:", line)) || requests.Load() != 1 {
		t.Errorf("got %+v after %d requests", got, requests.Load())
	}
	t.Setenv("DEBUGINFOD_URLS", "ima:enforcing "+server.URL+" ima:ignore")
	t.Setenv("DEBUGINFOD_CACHE_PATH", t.TempDir())
	if got := call("", append(args, "--debuginfod")...); got.out != "??\n??:0:0\n\n" || requests.Load() != 1 {
		t.Errorf("with signatures demanded: got %+v after %d requests", got, requests.Load())
	}
	if got := call("", append(args, "--debuginfod=unverified")...); !strings.Contains(got.out, "chain.h:") {
		t.Errorf("unverified: got %+v", got)
	}
	t.Setenv("DEBUGINFOD_URLS", "")
	if got := call("", append(args, "--debuginfod")...); got.status != exitBadUsage || !strings.Contains(got.messages, "DEBUGINFOD_URLS") {
		t.Errorf("without a server: %+v", got)
	}
}
