package service

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
)

func tombstone(id []byte, pcs ...uint64) []byte {
	text := []byte("Abort message: '\xff'\r\nbacktrace:\r\n")
	for i, pc := range pcs {
		text = fmt.Appendf(text, "      #%02d pc %016x  /data/app/libshop.so (BuildId: %x)\r\n", i, pc, id)
	}
	return text
}

// leafAt returns the source position of the mark "leaf", as a report has it.
func leafAt(t *testing.T) []byte {
	file, line := fixture.Line(t, "leaf")
	return fmt.Appendf(nil, "%s:%d", file, line)
}

func TestReportIsNamedOnceItsSymbolsHaveCome(t *testing.T) {
	shared := config{bucket: folder(t.TempDir())}
	_, first := startWith(t, shared)
	_, second := startWith(t, shared)
	crash := tombstone(buildID(t), fixture.Mark(t, program, "leaf"))

	response, got := send(t, second+"/report", crash)
	missing := response.Header.Get("Symbols-Missing")
	if !bytes.Equal(got, crash) || !strings.Contains(missing, "libshop.so") || !strings.Contains(missing, fmt.Sprintf("%x", buildID(t))) {
		t.Errorf("without symbols: got %q, %v", got, response.Header)
	}
	mustUpload(t, first, fixture.Read(t, "gcc5.debug"))
	response, got = send(t, second+"/report", crash)
	if !bytes.Contains(got, leafAt(t)) || !bytes.HasPrefix(got, tombstone(nil)) || response.Header.Get("Frames-Unnamed") != "0" {
		t.Errorf("with symbols: got %q, %v", got, response.Header)
	}
}

func TestPathsInAReportAreNotOpened(t *testing.T) {
	_, url := startWith(t, config{bucket: folder(t.TempDir())})
	crash := tombstone(buildID(t), fixture.Mark(t, program, "leaf"))
	crash = bytes.ReplaceAll(crash, []byte("/data/app/libshop.so"), []byte(fixture.Path(t, program)))
	if response, got := send(t, url+"/report", crash); !bytes.Equal(got, crash) || response.Header.Get("Frames-Unnamed") != "1" {
		t.Errorf("got %q, %v", got, response.Header)
	}
}

func TestListOfFrames(t *testing.T) {
	_, url := startWith(t, config{bucket: folder(t.TempDir())})
	mustUpload(t, url, fixture.Read(t, program))
	_, line := fixture.Line(t, "leaf")
	status, r := post(t, url, fmt.Sprintf(`{"frames":[
		{"build_id":"%x","address":"%#x","return":true},
		{"name":"libother.so","build_id":"abcd","address":"10"}]}`, buildID(t), fixture.Mark(t, program, "leaf")+1))
	if status != http.StatusOK || r.Results[0].Frames[0].Line != line || r.Results[1].Error != "unknown build" {
		t.Fatalf("got %d, %+v", status, r)
	}
	if len(r.Missing) != 1 || r.Missing[0].Name != "libother.so" || r.Missing[0].BuildID != "abcd" {
		t.Errorf("got %+v", r.Missing)
	}
}

func TestReplyIsBounded(t *testing.T) {
	_, url := startWith(t, config{bucket: folder(t.TempDir())})
	symbols := "MODULE Linux x86_64 00000000000000000000000000000ABC0 a\nINFO CODE_ID ABCD\nFUNC 10 10 0 " + strings.Repeat("f", 16<<10) + "\n"
	id := mustUpload(t, url, []byte(symbols))[0].BuildID
	for path, body := range map[string]string{
		"/symbolize": `{"build_id":"` + id + `","kind":"relative","addresses":[` + strings.Repeat(`"10",`, 2000) + `"10"]}`,
		"/report":    strings.Repeat("#00 pc 00000010  /a.so (BuildId: "+id+")\n", 2000),
	} {
		if response, got := send(t, url+path, []byte(body)); response.StatusCode != http.StatusRequestEntityTooLarge {
			t.Errorf("%s: got %d, %.200s", path, response.StatusCode, got)
		}
	}
}
