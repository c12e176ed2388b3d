package service

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
)

func mustUpload(t testing.TB, url string, file []byte) []module {
	t.Helper()
	status, r := ask(t, url+"/upload", file)
	if status != http.StatusOK || len(r.Modules) == 0 {
		t.Fatalf("upload: got %d, %+v", status, r)
	}
	return r.Modules
}

// namesIn returns the functions in the first 16 KiB of a module, and whether each has lines.
func namesIn(t *testing.T, url string, m module) map[string]bool {
	t.Helper()
	var r request
	for addr := 0; addr < 16<<10; addr += 16 {
		r.Frames = append(r.Frames, address{module: m, Kind: "relative", Address: fmt.Sprintf("%x", addr)})
	}
	body, err := json.Marshal(r)
	must(t, err)
	status, got := ask(t, url+"/symbolize", body)
	if status != http.StatusOK {
		t.Fatalf("got %d, %s", status, got.Error)
	}
	names := map[string]bool{}
	for _, result := range got.Results {
		for _, f := range result.Frames {
			names[f.Function] = names[f.Function] || f.Line > 0
		}
	}
	return names
}

func TestEachFormatAnswersByEachIDOnAnotherReplica(t *testing.T) {
	symFiles, _ := filepath.Glob(fixture.Path(t, "breakpad/clang5.elf/*/*.sym"))
	for _, c := range []struct {
		path, function string
		modules        int
	}{
		{fixture.Path(t, "gcc5.debug"), "middle", 1},
		{fixture.Path(t, "zstd.elf"), "middle", 1},
		{fixture.Path(t, "macho/universal.dwarf"), "frameless", 2},
		{fixture.Path(t, "pe/gcc-x86_64.dll"), "frameless", 1},
		{fixture.Path(t, "pdb/x86_64.pdb"), "frameless", 1},
		{fixture.Path(t, "wasm/dwarf5.wasm"), "run", 1},
		{symFiles[0], "middle", 1},
	} {
		t.Run(filepath.Base(c.path), func(t *testing.T) {
			shared := config{bucket: folder(t.TempDir())}
			_, first := startWith(t, shared)
			_, second := startWith(t, shared)
			file, err := os.ReadFile(c.path)
			must(t, err)
			modules := mustUpload(t, first, file)
			if len(modules) != c.modules {
				t.Fatalf("got %+v", modules)
			}
			for _, m := range modules {
				for _, one := range []module{{BuildID: m.BuildID}, {DebugID: m.DebugID}, {CodeID: m.CodeID}} {
					if one == (module{}) || strings.HasPrefix(one.CodeID, "00000000") {
						continue
					}
					if names := namesIn(t, second, one); !names[c.function] {
						t.Errorf("%+v: no lines for %s in %v", one, c.function, names)
					}
				}
			}
		})
	}
}

func TestUploadIsOpenedWithoutSearching(t *testing.T) {
	t.Chdir(filepath.Dir(fixture.Path(t, "gcc5.debug"))) // to which linked.elf links
	_, url := startWith(t, config{bucket: folder(t.TempDir())})
	mustUpload(t, url, fixture.Read(t, "linked.elf"))
	if got := innermost(t, url, buildID(t), "", fixture.Mark(t, program, "leaf")); got.Line != 0 {
		t.Errorf("got %+v", got)
	}
}

func TestUploadIsToldWhatItLacks(t *testing.T) {
	for name, want := range map[string]string{
		"gcc5.debug":       "",
		"pdb/x86_64.pdb":   "",
		"stripped.elf":     "no lines",
		"split-clang5.elf": "split-clang5-chain.dwo",
		"dwz-gnu.elf":      "supplement",
	} {
		_, url := startWith(t, config{bucket: folder(t.TempDir())})
		status, r := ask(t, url+"/upload", fixture.Read(t, name))
		if got := strings.Join(r.Warnings, "\n"); status != http.StatusOK || !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %d and %q, want %q", name, status, got, want)
		}
	}
}

func TestBreakpadWithLinesReplacesOneWithout(t *testing.T) {
	const head = "MODULE Linux x86_64 00000000000000000000000000000ABC0 a\nINFO CODE_ID ABCD\n"
	shared := config{bucket: folder(t.TempDir())}
	_, first := startWith(t, shared)
	if _, r := ask(t, first+"/upload", []byte(head+"PUBLIC 10 0 run\n")); len(r.Warnings) != 1 {
		t.Errorf("without lines: got %+v", r)
	}
	mustUpload(t, first, []byte(head+"FILE 0 a.c\nFUNC 10 10 0 run\n10 10 7 0\n"))
	_, second := startWith(t, shared)
	for _, url := range []string{first, second} {
		if got := innermost(t, url, []byte{0xab, 0xcd}, "relative", 0x12); got.Line != 7 {
			t.Errorf("got %+v", got)
		}
	}
}

func TestRefusedUploads(t *testing.T) {
	good, dir := fixture.Read(t, program), t.TempDir()
	for name, c := range map[string]struct {
		config
		body  io.Reader
		token string
		want  int
	}{
		"no bucket":     {config{cache: t.TempDir()}, bytes.NewReader(good), "", 403},
		"no token":      {config{bucket: folder(dir), token: "secret"}, bytes.NewReader(good), "", 401},
		"wrong token":   {config{bucket: folder(dir), token: "secret"}, bytes.NewReader(good), "guess", 401},
		"right token":   {config{bucket: folder(t.TempDir()), token: "secret"}, bytes.NewReader(good), "secret", 200},
		"empty":         {config{bucket: folder(dir)}, nil, "", 422},
		"text":          {config{bucket: folder(dir)}, strings.NewReader("no program"), "", 422},
		"cut":           {config{bucket: folder(dir)}, bytes.NewReader(good[:40]), "", 422},
		"no ID":         {config{bucket: folder(dir)}, bytes.NewReader(fixture.Read(t, "wasm/stripped-no-id.wasm")), "", 422},
		"no build ID":   {config{bucket: folder(dir)}, bytes.NewReader(fixture.Read(t, "linked-no-id.elf")), "", 422},
		"large":         {config{bucket: folder(dir)}, bytes.NewReader(make([]byte, 1<<20+1)), "", 413},
		"large, chunks": {config{bucket: folder(dir)}, bytes.NewBuffer(make([]byte, 1<<20+1)), "", 413},
		"bucket fails":  {config{bucket: folder(filepath.Join(dir, "gone"))}, bytes.NewReader(good), "", 503},
	} {
		s, _ := startWith(t, c.config)
		request := httptest.NewRequest("POST", "/upload", c.body)
		if strings.HasSuffix(name, "chunks") {
			request.ContentLength = -1
		}
		request.Header.Set("Authorization", "Bearer "+c.token)
		response := httptest.NewRecorder()
		s.handler().ServeHTTP(response, request)
		if response.Code != c.want || strings.Contains(response.Body.String(), dir) {
			t.Errorf("%s: got %d, %s, want %d", name, response.Code, response.Body, c.want)
		}
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("refused uploads left %v", left)
	}
}
