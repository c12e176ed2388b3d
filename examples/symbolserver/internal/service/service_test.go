package service

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"debug/macho"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/store"
)

const program = "gcc5.elf"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func buildID(t *testing.T) []byte {
	note, err := fixture.ELF(t, program).Section(".note.gnu.build-id").Data()
	must(t, err)
	return note[16:]
}

// upload returns a folder that has data under the program's build ID.
func upload(t *testing.T, data []byte) string {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, hex.EncodeToString(buildID(t))), data, 0o666))
	return dir
}

func start(t *testing.T, cache, files string, timeout time.Duration) (*service, string) {
	return startWith(t, config{cache: cache, files: files, timeout: timeout})
}

func startWith(t *testing.T, c config) (*service, string) {
	c.maxCache, c.maxUpload, c.timeout = 1<<20, 1<<20, cmp.Or(c.timeout, time.Minute)
	s := newService(c)
	server := httptest.NewServer(s.handler())
	t.Cleanup(func() {
		server.Close()
		s.store.Close()
	})
	return s, server.URL
}

func send(t testing.TB, url string, body []byte) (*http.Response, []byte) {
	t.Helper()
	response, err := http.Post(url, "application/octet-stream", bytes.NewReader(body))
	must(t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	must(t, err)
	return response, data
}

// An answer is any reply in JSON.
type answer struct {
	reply
	uploadReply
	Error string
}

func ask(t testing.TB, url string, body []byte) (status int, a answer) {
	t.Helper()
	response, data := send(t, url, body)
	if !utf8.Valid(data) || json.Unmarshal(data, &a) != nil {
		t.Fatalf("the reply is no JSON: %q", data)
	}
	return response.StatusCode, a
}

func post(t testing.TB, url, body string) (status int, _ answer) {
	t.Helper()
	return ask(t, url+"/symbolize", []byte(body))
}

func askForLeaf(t *testing.T) string {
	return fmt.Sprintf(`{"build_id":"%X","addresses":["%#x","ffffffffffff"]}`, buildID(t), fixture.Mark(t, program, "leaf"))
}

func TestAnswersAlsoWithoutTheBinary(t *testing.T) {
	cache := t.TempDir()
	_, line := fixture.Line(t, "leaf")
	files := upload(t, bytes.ReplaceAll(fixture.Read(t, program), []byte("leaf\x00"), []byte("l\xff\x1bf\x00")))
	for _, files := range []string{files, t.TempDir(), ""} {
		_, url := start(t, cache, files, time.Minute)
		status, r := post(t, url, askForLeaf(t))
		if status != http.StatusOK || len(r.Results) != 2 || len(r.Results[0].Frames) != 3 {
			t.Fatalf("got %d, %+v", status, r)
		}
		if f := r.Results[0].Frames[0]; f.Function != "l\ufffd\x1bf" || f.Line != line || r.Results[1].Error == "" {
			t.Errorf("got %+v, want line %d and a miss", r, line)
		}
	}
}

// innermost asks about one address, and returns no frame for a miss.
func innermost(t *testing.T, url string, id []byte, kind string, addr uint64) frame {
	t.Helper()
	status, r := post(t, url, fmt.Sprintf(`{"build_id":"%x","kind":%q,"addresses":["%#x"]}`, id, kind, addr))
	if status != http.StatusOK {
		t.Fatalf("%s %#x: got %d, %+v", kind, addr, status, r)
	}
	return append(r.Results[0].Frames, frame{})[0]
}

func TestLinksOfAnUploadAreNotFollowed(t *testing.T) {
	leaf := fixture.Mark(t, program, "leaf")
	for name, linked := range map[string]string{"linked.elf": "gcc5.debug", "dwz-gnu.elf": "dwz-gnu.shared"} {
		files := upload(t, fixture.Read(t, name))
		must(t, os.WriteFile(filepath.Join(files, linked), fixture.Read(t, linked), 0o666))
		trusting, err := objfile.Open(filepath.Join(files, hex.EncodeToString(buildID(t))))
		must(t, err)
		defer trusting.Close()
		if frames, err := trusting.Resolve(nil, leaf); err != nil || frames[0].Function != "leaf" {
			t.Fatalf("%s: its link leads nowhere: got %v, %v", name, frames, err)
		}
		_, url := start(t, t.TempDir(), files, time.Minute)
		if got := innermost(t, url, buildID(t), "", leaf); got.Function == "leaf" {
			t.Errorf("%s: got %+v, which only %s knows", name, got, linked)
		}
	}
}

func TestEachSliceOfAUniversalFile(t *testing.T) {
	files := t.TempDir()
	_, url := start(t, t.TempDir(), files, time.Minute)
	for _, arch := range []string{"x86_64", "arm64"} {
		thin, err := macho.NewFile(bytes.NewReader(fixture.Read(t, "macho/"+arch)))
		must(t, err)
		const uuidCommand = 0x1b
		uuid := thin.Loads[slices.IndexFunc(thin.Loads, func(l macho.Load) bool { return l.Raw()[0] == uuidCommand })].Raw()[8:]
		start := thin.Symtab.Syms[slices.IndexFunc(thin.Symtab.Syms, func(s macho.Symbol) bool { return s.Name == "_frameless" })].Value
		must(t, os.WriteFile(filepath.Join(files, hex.EncodeToString(uuid)), fixture.Read(t, "macho/universal.dwarf"), 0o666))
		if got := innermost(t, url, uuid, "", start); got.Function != "frameless" || got.File != "/src/portable.c" {
			t.Errorf("%s: got %+v", arch, got)
		}
	}
}

func TestEachKindOfAddressAlsoWithoutTheBinary(t *testing.T) {
	const program = "aarch64.elf" // in which the three kinds all differ
	file, addr := fixture.ELF(t, program), fixture.Mark(t, program, "leaf")
	note, err := file.Section(".note.gnu.build-id").Data()
	must(t, err)
	text := file.Section(".text")
	base := file.Progs[0].Vaddr - file.Progs[0].Off
	_, line := fixture.Line(t, "leaf")
	cache, files := t.TempDir(), t.TempDir()
	must(t, os.WriteFile(filepath.Join(files, hex.EncodeToString(note[16:])), fixture.Read(t, program), 0o666))
	for _, files := range []string{files, t.TempDir(), ""} {
		_, url := start(t, cache, files, time.Minute)
		for kind, addr := range map[string]uint64{"": addr, "link": addr, "relative": addr - base, "offset": addr - text.Addr + text.Offset} {
			if got := innermost(t, url, note[16:], kind, addr); got.Function != "leaf" || got.Line != line {
				t.Errorf("%q %#x: got %+v", kind, addr, got)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	files := upload(t, []byte("no program"))
	_, url := start(t, t.TempDir(), files, time.Minute)
	ask := func(id, addrs string) string { return `{"build_id":"` + id + `","addresses":[` + addrs + `]}` }
	for _, c := range []struct {
		body string
		want int
	}{
		{"", 400},
		{ask("ab", `"1"`) + "more", 400},
		{ask("", `"1"`), 400},
		{ask("../ab", `"1"`), 400},
		{ask(strings.Repeat("ab", 65), `"1"`), 400},
		{ask("ab", ``), 400},
		{`{"build_id":"ab","kind":"virtual","addresses":["1"]}`, 400},
		{ask("ab", `"-1"`), 400},
		{ask("ab", strings.Repeat(`"1",`, maxAddresses)+`"1"`), 400},
		{ask("ab", strings.Repeat(`"1",`, maxAddresses-1)+`"1"`), 404},
		{strings.Repeat(" ", maxBody+1), 413},
		{`{"frames":[]}`, 400},
		{`{"frames":[{"address":"1"}]}`, 400},
		{`{"frames":[{"build_id":"ab","address":"1"}],"addresses":["1"]}`, 400},
	} {
		if status, r := post(t, url, c.body); status != c.want || r.Error == "" || strings.Contains(r.Error, files) {
			t.Errorf("%.60q: got %d, %+v, want %d", c.body, status, r, c.want)
		}
	}
}

func TestUnreadableFileTellsNoPath(t *testing.T) {
	files := upload(t, []byte("no program"))
	_, url := start(t, t.TempDir(), files, time.Minute)
	if _, r := post(t, url, askForLeaf(t)); r.Error == "" && r.Results[0].Error == "" || strings.Contains(fmt.Sprint(r), files) {
		t.Errorf("got %+v", r)
	}
}

// A stuckBucket answers no read.
type stuckBucket struct{ store.Bucket }

func (stuckBucket) Get(ctx context.Context, _ string, _, _ int64) (io.ReadCloser, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestSlowRequestTimesOut(t *testing.T) {
	_, url := startWith(t, config{bucket: stuckBucket{folder(t.TempDir())}, timeout: 20 * time.Millisecond})
	if status, r := post(t, url, askForLeaf(t)); status != http.StatusServiceUnavailable || r.Error != errTimeout.text {
		t.Errorf("got %d, %+v", status, r)
	}
}

func TestFullServerRefuses(t *testing.T) {
	s, url := startWith(t, config{bucket: folder(t.TempDir())})
	for path, held := range map[string]slots{"/symbolize": s.naming, "/report": s.naming, "/upload": s.uploading} {
		for held.take() {
		}
		if status, r := ask(t, url+path, nil); status != http.StatusServiceUnavailable || r.Error != errBusy.text {
			t.Errorf("%s: got %d, %+v", path, status, r)
		}
	}
}

func TestIdleConnectionsTakeNoSlots(t *testing.T) {
	_, url := start(t, t.TempDir(), upload(t, fixture.Read(t, program)), time.Minute)
	for range 2 * maxRequests {
		conn, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
		must(t, err)
		defer conn.Close()
		// The server asks for the body once the handler is waiting for it.
		fmt.Fprint(conn, "POST /symbolize HTTP/1.1\r\nHost: test\r\nContent-Length: 100\r\nExpect: 100-continue\r\n\r\n")
		if line, err := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(line, "100 Continue") {
			t.Fatalf("got %q, %v", line, err)
		}
	}
	if status, r := post(t, url, askForLeaf(t)); status != http.StatusOK {
		t.Errorf("got %d, %+v", status, r)
	}
}
