package api

import (
	"go/importer"
	"go/token"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
)

const module = "github.com/symkit/symkit/"

func TestAPI(t *testing.T) {
	fixture.NeedGo(t)
	dependOnSources(t)
	var public []string
	for _, path := range goList(t, "-f", `{{if ne .Name "main"}}{{.ImportPath}}{{end}}`, module+"...") {
		if !strings.Contains(path+"/", "/internal/") && !strings.HasPrefix(path, module+"examples/") {
			public = append(public, path)
		}
	}
	exports := map[string]string{}
	for _, line := range goList(t, append([]string{"-export", "-f", "{{.ImportPath}} {{.Export}}"}, public...)...) {
		path, file, _ := strings.Cut(line, " ")
		exports[path] = file
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	var features []string
	for _, path := range public {
		pkg, err := compiled.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		features = append(features, Features(module, pkg)...)
	}
	for _, feature := range features {
		if strings.Contains(feature, "internal/") {
			t.Fatalf("users cannot name a type in %q", feature)
		}
	}
	if err := Check("../../../docs/api/packages.txt", features); err != nil {
		t.Error(err)
	}
}

func goList(t *testing.T, args ...string) []string {
	var messages strings.Builder
	list := exec.Command("go", append([]string{"list"}, args...)...)
	list.Stderr = &messages
	out, err := list.Output()
	if err != nil {
		t.Fatalf("go list: %v\n%s", err, &messages)
	}
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == '\n' || r == '\r' })
}

// dependOnSources keeps go test from reusing a pass after a source has changed.
// It notes the files that the test looks at, but not those that go list reads.
func dependOnSources(t *testing.T) {
	err := filepath.WalkDir("../../..", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "testdata"):
			return fs.SkipDir
		case strings.HasSuffix(path, ".go"):
			_, err = os.Stat(path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
