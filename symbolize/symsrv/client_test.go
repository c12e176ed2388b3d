package symsrv

import (
	"archive/zip"
	"bytes"
	"context"
	"debug/pe"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/internal/candidates"
	"github.com/symkit/symkit/symbolize/objfile"
)

type files = map[string][]byte

// A build is the fixture, with the keys that LLVM's tools give it.
type build struct {
	image, pdb, cabinet []byte
	pdbKey, imageKey    string
	debug, binary       debugfind.Request
}

func readBuild(t testing.TB) build {
	ids, err := objfile.Identify(fixture.Path(t, "symsrv/App.dll"))
	must(t, err)
	keys := strings.Fields(string(fixture.Read(t, "symsrv/keys")))
	return build{
		image: fixture.Read(t, "symsrv/App.dll"), pdb: fixture.Read(t, "symsrv/App.pdb"), cabinet: fixture.Read(t, "symsrv/App.pd_"),
		pdbKey: keys[0], imageKey: keys[1],
		debug:  debugfind.Request{Kind: debugfind.Debug, Name: "App.pdb", Identity: ids[0]},
		binary: debugfind.Request{Kind: debugfind.Binary, Name: "App.dll", Identity: debugfind.Identity{CodeID: strings.ToLower(keys[1])}},
	}
}

func (b build) at(file string) string { return "App.pdb/" + b.pdbKey + "/" + file }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func folderOf(t *testing.T, content files) string {
	dir := t.TempDir()
	for name, data := range content {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o777))
		must(t, os.WriteFile(filepath.Join(dir, name), data, 0o666))
	}
	return dir
}

func filesIn(t *testing.T, dir string) (names []string) {
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	return names
}

// A server listens on loopback, and minds letter case as a bucket does.
type server struct {
	*httptest.Server
	mu    sync.Mutex
	paths []string
}

func serve(t *testing.T, content files) *server {
	s := &server{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.paths = append(s.paths, r.RequestURI)
		s.mu.Unlock()
		if data, ok := content[r.URL.Path[1:]]; ok {
			w.Write(data)
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *server) asked() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.paths)
}

func newClient(t *testing.T, config Config) (_ *Client, cache string) {
	config.CacheDir, config.Retries = t.TempDir(), -1
	c, err := New(config)
	must(t, err)
	return c, config.CacheDir
}

// first returns the first file's bytes, or else all the errors.
func first(ctx context.Context, c *Client, req debugfind.Request) (_ []byte, failures error) {
	for file, err := range c.Find(ctx, req) {
		if err == nil {
			defer file.Close()
			return io.ReadAll(io.NewSectionReader(file.Reader, 0, file.Size))
		}
		failures = errors.Join(failures, err)
	}
	return nil, failures
}

func expect(t *testing.T, c *Client, req debugfind.Request, want []byte) {
	t.Helper()
	if got, err := first(t.Context(), c, req); err != nil || !bytes.Equal(got, want) {
		t.Errorf("got %d bytes and error %v, want %d bytes", len(got), err, len(want))
	}
}

func zipped(t *testing.T, data []byte) []byte {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	w, err := archive.Create("../elsewhere")
	must(t, err)
	w.Write(data)
	must(t, archive.Close())
	return out.Bytes()
}

func TestLayouts(t *testing.T) {
	b := readBuild(t)
	sym := fmt.Appendf(nil, "MODULE windows x86_64 %s App.pdb\nPUBLIC 1000 0 entry\n", b.pdbKey)
	for name, c := range map[string]struct {
		keyword string
		content files
		req     debugfind.Request
		want    []byte
	}{
		"plain":              {"srv", files{b.at("App.pdb"): b.pdb}, b.debug, b.pdb},
		"cabinet":            {"srv", files{b.at("App.pd_"): b.cabinet}, b.debug, b.pdb},
		"zip":                {"srv", files{b.at("App.pd_"): zipped(t, b.pdb)}, b.debug, b.pdb},
		"lower case":         {"SRV", files{strings.ToLower(b.at("App.pdb")): b.pdb}, b.debug, b.pdb},
		"lower-case cabinet": {"srv", files{strings.ToLower(b.at("App.pd_")): b.cabinet}, b.debug, b.pdb},
		"two tiers":          {"symsrv*symsrv.dll", files{"index2.txt": nil, "Ap/" + b.at("App.pdb"): b.pdb}, b.debug, b.pdb},
		"two tiers, cabinet": {"srv", files{"index2.txt": nil, "Ap/" + b.at("App.pd_"): b.cabinet}, b.debug, b.pdb},
		"past a wrong file":  {"srv", files{b.at("App.pdb"): []byte("<html>"), b.at("App.pd_"): b.cabinet}, b.debug, b.pdb},
		"image":              {"srv", files{"App.dll/" + b.imageKey + "/App.dll": b.image}, b.binary, b.image},
		"lower-case image":   {"srv", files{"app.dll/" + b.imageKey + "/app.dll": b.image}, b.binary, b.image},
		"breakpad":           {"breakpad", files{b.at("App.sym"): sym}, b.debug, sym},
	} {
		t.Run(name, func(t *testing.T) {
			s, dir := serve(t, c.content), folderOf(t, c.content)
			for _, place := range []string{s.URL, dir} {
				client, _ := newClient(t, Config{Path: c.keyword + "*" + place})
				expect(t, client, c.req, c.want)
				before := s.asked()
				expect(t, client, c.req, c.want)
				if after := s.asked(); len(after) > len(before) {
					t.Errorf("asked again for %q", after[len(before):])
				}
			}
			if got := filesIn(t, dir); !slices.Equal(got, slices.Sorted(maps.Keys(c.content))) {
				t.Errorf("the store now has %q", got)
			}
		})
	}
}

func TestImageFindsItsPDB(t *testing.T) {
	b := readBuild(t)
	for _, content := range []files{{b.at("App.pdb"): b.pdb}, {b.at("App.pd_"): b.cabinet}} {
		c, _ := newClient(t, Config{Path: "srv*" + serve(t, content).URL})
		f, err := objfile.OpenBytes(b.image, objfile.Finders(c))
		must(t, err)
		defer f.Close()
		const firstSection = 0x1000
		frames, err := f.Resolve(nil, f.ImageBase()+firstSection)
		if err != nil || frames[0].Function != "entry" || frames[0].File != "/src/app.c" || frames[0].Line != 1 {
			t.Errorf("got %+v, with error %v", frames, err)
		}
	}
}

func TestCacheLayout(t *testing.T) {
	b := readBuild(t)
	s := serve(t, files{strings.ToLower(b.at("App.pd_")): b.cabinet})
	for _, form := range []string{"srv*DIR*URL", "cache*DIR;srv*URL", " cache*DIR ;; URL;", "srv**URL", "cache*;srv*URL"} {
		named := t.TempDir()
		c, cache := newClient(t, Config{Path: strings.NewReplacer("DIR", named, "URL", s.URL).Replace(form)})
		if strings.Contains(form, "DIR") {
			cache = named
		}
		expect(t, c, b.debug, b.pdb)
		if got := filesIn(t, cache); !slices.Equal(got, []string{b.at("App.pdb")}) {
			t.Errorf("%s: the cache has %q", form, got)
		}
		offline, _ := newClient(t, Config{Path: cache})
		expect(t, offline, b.debug, b.pdb)
	}
}

func TestBadFileInTheCacheIsReplaced(t *testing.T) {
	b := readBuild(t)
	cache := folderOf(t, files{b.at("App.pdb"): b.pdb[:5000]})
	c, _ := newClient(t, Config{Path: "srv*" + cache + "*" + serve(t, files{b.at("App.pdb"): b.pdb}).URL})
	search := candidates.Search{Request: b.debug}
	if !search.Run(t.Context(), c, func(f *debugfind.File) (bool, error) { return f.Size == int64(len(b.pdb)), f.Close() }) {
		t.Error(search.Err())
	}
}

func TestStoresAreAskedInOrder(t *testing.T) {
	b := readBuild(t)
	wrong, last := serve(t, files{b.at("App.pdb"): b.image}), serve(t, nil)
	c, _ := newClient(t, Config{Path: wrong.URL + ";" + folderOf(t, files{"App.pdb": b.pdb}) + ";" + last.URL})
	expect(t, c, b.debug, b.pdb)
	if len(wrong.asked()) == 0 || len(last.asked()) > 0 {
		t.Errorf("asked the first for %q and the last for %q", wrong.asked(), last.asked())
	}
}

func TestFaultsLeaveNoFile(t *testing.T) {
	b := readBuild(t)
	older := b.debug
	older.Identity.BuildID = append(bytes.Clone(older.Identity.BuildID[:19]), 2)
	send := func(data []byte) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.Write(data) }
	}
	half := func(data []byte, stall bool) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Length", fmt.Sprint(len(data)))
			w.Write(data[:len(data)/2])
			w.(http.Flusher).Flush()
			if stall {
				<-r.Context().Done()
			}
		}
	}
	image, err := pe.NewFile(bytes.NewReader(b.image))
	must(t, err)
	last := image.Sections[len(image.Sections)-1]
	brief := Config{Timeout: 300 * time.Millisecond}
	for name, c := range map[string]struct {
		suffix  string
		handler http.HandlerFunc
		req     debugfind.Request
		config  Config
		want    error
	}{
		"404":                  {".pdb", http.NotFound, b.debug, Config{}, fs.ErrNotExist},
		"stall":                {".pdb", half(b.pdb, true), b.debug, brief, ErrTimeout},
		"stall in a cabinet":   {".pd_", half(b.cabinet, true), b.debug, brief, ErrTimeout},
		"cut body":             {".pdb", half(b.pdb, false), b.debug, Config{}, io.ErrUnexpectedEOF},
		"cut cabinet body":     {".pd_", half(b.cabinet, false), b.debug, Config{}, io.ErrUnexpectedEOF},
		"cut file":             {".pdb", send(b.pdb[:len(b.pdb)-1]), b.debug, Config{}, ErrBadFile},
		"cut cabinet":          {".pd_", send(b.cabinet[:len(b.cabinet)-1]), b.debug, Config{}, io.ErrUnexpectedEOF},
		"cut image":            {".dll", send(b.image[:last.Offset+last.VirtualSize-1]), b.binary, Config{}, ErrBadFile},
		"cut sym":              {".sym", send([]byte("MODULE windows x86_64 " + b.pdbKey + " App.pdb\nPUBLIC 10")), b.debug, Config{}, ErrBadFile},
		"wrong age":            {".pdb", send(b.pdb), older, Config{}, debugfind.ErrMismatch},
		"wrong age in cabinet": {".pd_", send(b.cabinet), older, Config{}, debugfind.ErrMismatch},
		"image for a PDB":      {".pdb", send(b.image), b.debug, Config{}, ErrBadFile},
		"image for a sym":      {".sym", send(b.image), b.debug, Config{}, ErrBadFile},
		"page for a cabinet":   {".pd_", send([]byte("<html>")), b.debug, Config{}, ErrBadFile},
		"large once unpacked":  {".pd_", send(b.cabinet), b.debug, Config{MaxSize: int64(len(b.pdb)) - 1}, ErrTooLarge},
	} {
		t.Run(name, func(t *testing.T) {
			s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if strings.HasSuffix(r.URL.Path, c.suffix) {
					c.handler(w, r)
				} else {
					http.NotFound(w, r)
				}
			}))
			defer s.Close()
			c.config.Path = "srv*" + s.URL + ";breakpad*" + s.URL
			client, cache := newClient(t, c.config)
			if _, err := first(t.Context(), client, c.req); !errors.Is(err, c.want) {
				t.Errorf("got %v, want %v", err, c.want)
			}
			if left := filesIn(t, cache); len(left) > 0 {
				t.Errorf("left %q", left)
			}
		})
	}
}

func TestMissIsRememberedAndNoPointerFollowed(t *testing.T) {
	b := readBuild(t)
	s := serve(t, files{b.at("file.ptr"): []byte("PATH:" + filepath.Join(folderOf(t, files{"App.pdb": b.pdb}), "App.pdb"))})
	c, _ := newClient(t, Config{Path: s.URL})
	for range 2 {
		if _, err := first(t.Context(), c, b.debug); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("got %v", err)
		}
	}
	plain, packed := "/"+b.at("App.pdb"), "/"+b.at("App.pd_")
	if want := []string{plain, strings.ToLower(plain), packed, strings.ToLower(packed), "/index2.txt"}; !slices.Equal(s.asked(), want) {
		t.Errorf("asked for %q, want %q", s.asked(), want)
	}
}

func TestNamesStayNames(t *testing.T) {
	b := readBuild(t)
	for name, want := range map[string]string{
		`C:\build\a.pdb`: "a.pdb", "../../a.pdb": "a.pdb", "%2e%2e": "%252e%252e", "a b+c#?.pdb": "a%20b%2Bc%23%3F.pdb",
		"..": "", `a\..`: "", "a/": "", "C:a.pdb": "", "a\n.pdb": "", ".. ": "",
	} {
		s := serve(t, nil)
		c, _ := newClient(t, Config{Path: s.URL})
		b.debug.Identity.DebugName = name
		first(t.Context(), c, b.debug)
		asked := s.asked()
		if want == "" && len(asked) > 0 || want != "" && !slices.Contains(asked, "/"+want+"/"+b.pdbKey+"/"+want) {
			t.Errorf("%q: asked for %q", name, asked)
		}
	}
}

func TestOtherRequestsSendNothing(t *testing.T) {
	s := serve(t, nil)
	c, _ := newClient(t, Config{Path: s.URL})
	for _, req := range []debugfind.Request{
		{Kind: debugfind.Debug, Name: "a.so", Identity: debugfind.Identity{Format: "ELF", BuildID: make([]byte, 20)}},
		{Kind: debugfind.Debug, Name: "a.dll", Identity: debugfind.Identity{Format: "PE", BuildID: make([]byte, 20)}},
		{Kind: debugfind.Debug, Name: "a.pdb", Identity: debugfind.Identity{BreakpadID: strings.Repeat("../", 11)}},
		{Kind: debugfind.Binary, Name: "a.dll", Identity: debugfind.Identity{CodeID: "../../../a"}},
		{Kind: debugfind.Split, Name: "a.pdb", Identity: readBuild(t).debug.Identity},
	} {
		if got, err := first(t.Context(), c, req); got != nil || err != nil || len(s.asked()) > 0 {
			t.Errorf("%+v: asked for %q, with error %v", req, s.asked(), err)
		}
	}
}

func TestCallsShareADownload(t *testing.T) {
	b := readBuild(t)
	s := serve(t, files{b.at("App.pdb"): b.pdb})
	var progress strings.Builder
	c, _ := newClient(t, Config{Path: s.URL, Progress: PrintProgress(&progress)})
	var calls sync.WaitGroup
	for range 8 {
		calls.Go(func() { expect(t, c, b.debug, b.pdb) })
	}
	calls.Wait()
	if text := progress.String(); len(s.asked()) != 1 || !strings.HasPrefix(text, "Downloading App.pdb from "+s.URL) || !strings.HasSuffix(text, "done\n") {
		t.Errorf("asked for %q, and printed %q", s.asked(), text)
	}
}

func TestCancelLeavesNoFile(t *testing.T) {
	b := readBuild(t)
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Write(b.pdb[:5000])
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}))
	defer s.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	c, cache := newClient(t, Config{Path: s.URL, Progress: func(Progress) { cancel() }})
	if _, err := first(ctx, c, b.debug); !errors.Is(err, context.Canceled) || len(filesIn(t, cache)) > 0 {
		t.Errorf("got %v, and left %q", err, filesIn(t, cache))
	}
}

func TestBadPaths(t *testing.T) {
	for _, path := range []string{"", " ; ", "svr*dir", "cache*a*b", "cache*http://u:secret@host", "srv*ftp://u:secret@host", "symsrv*symsrv.dll"} {
		if _, err := New(Config{Path: path, CacheDir: t.TempDir()}); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v", path, err)
		}
	}
}
