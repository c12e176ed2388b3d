package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/symkit/symkit/symbolize/objfile"
)

func TestPanicReachesTheServerWithItsLines(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the client needs Linux")
	}
	program, _ := os.Executable()
	file, err := objfile.Open(program)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	builds := t.TempDir()
	if err := os.Symlink(program, filepath.Join(builds, fmt.Sprintf("%x", file.BuildID()))); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	server := httptest.NewServer(newServer(builds, &out))
	err = reportPanics(server.URL, checkout)
	server.Close()

	source, _ := os.ReadFile("main.go")
	line := func(text string) int {
		return strings.Count(string(source)[:strings.Index(string(source), text)], "\n") + 1
	}
	want := fmt.Sprintf(`"the till is jammed"\n.*gopanic.*\n.*\.pay at \S*main.go:%d\b.*\n.*\.checkout at \S*main.go:%d\n.*\.reportPanics `, line(`panic("`), line("func checkout"))
	if err != nil || !regexp.MustCompile(want).MatchString(out.String()) {
		t.Errorf("got %v and:\n%s", err, &out)
	}
}

func TestServerTrustsNothingInAReport(t *testing.T) {
	program, _ := os.Executable()
	for body, want := range map[string]string{
		fmt.Sprintf(`{"message":"a\nb","stack":[{"path":%q,"addr":8192},{"build_id":"../x"}]}`, program): `^204 crash: "a\\nb"\n#0 \S* \S+ \?\? .*\n#1 \S* \S+ \?\? .*\n$`,
		`{"stack":[` + strings.Repeat("{},", maxDepth) + `{}]}`:                                          "^400 $",
		`{"message":"` + strings.Repeat("x", maxReport) + `"}`:                                           "^400 $",
	} {
		var out strings.Builder
		response := httptest.NewRecorder()
		newServer(t.TempDir(), &out).ServeHTTP(response, httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)))
		if got := fmt.Sprint(response.Code, " ", &out); !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}
