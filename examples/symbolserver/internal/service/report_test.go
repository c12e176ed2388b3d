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

func TestReportIsToldWhyAModuleIsMissing(t *testing.T) {
	_, url := startWith(t, config{bucket: folder(t.TempDir())})
	for crash, want := range map[string]string{
		"#0 0x5010  (/opt/app+0x10) (BuildId: abcd)": `"app (build ID abcd)"; reason="unknown build"`,
		"#0 0x5010  (/opt/app+0x10)":                 `"app"; reason="the report gives no ID`,
		`{"threads":[{"frames":[{"imageOffset":1,`:   "it is cut",
	} {
		if response, _ := send(t, url+"/report", []byte(crash)); !strings.Contains(response.Header.Get("Symbols-Missing"), want) {
			t.Errorf("%s: got %v, want %s", crash, response.Header, want)
		}
	}
}

func TestOopsNeedsTheFileItself(t *testing.T) {
	outer := fixture.Symbol(t, program, "outer")
	const cpu = "CPU: 0 PID: 1 Comm: init Not tainted 6.1.0 #1"
	oops := fmt.Appendf(nil, "%s %x\nRIP: 0010:outer+%#x/%#x\n", cpu, buildID(t), fixture.Mark(t, program, "leaf")-outer.Value, outer.Size)
	_, url := startWith(t, config{bucket: folder(t.TempDir())})
	for _, when := range []string{"before", "after"} {
		if response, _ := send(t, url+"/report", oops); !strings.Contains(response.Header.Get("Symbols-Missing"), needsFile) {
			t.Errorf("%s an upload: got %v", when, response.Header)
		}
		mustUpload(t, url, fixture.Read(t, program))
	}
	_, url = start(t, t.TempDir(), upload(t, fixture.Read(t, program)), 0)
	if _, got := send(t, url+"/report", oops); !bytes.Contains(got, leafAt(t)) {
		t.Errorf("with the file: got %s", got)
	}
}

func TestNamesWithoutLinesAreTold(t *testing.T) {
	_, url := startWith(t, config{bucket: folder(t.TempDir())})
	withoutDWARF := bytes.ReplaceAll(fixture.Read(t, program), []byte(".debug_"), []byte(".other_"))
	crash := tombstone(buildID(t), fixture.Mark(t, program, "leaf"))
	for i, file := range [][]byte{withoutDWARF, fixture.Read(t, program)} {
		mustUpload(t, url, file)
		want := 1 - i
		response, _ := send(t, url+"/report", crash)
		_, list := post(t, url, askForLeaf(t))
		if len(response.Header.Values("Lines-Missing")) != want || len(list.NoLines) != want {
			t.Errorf("upload %d: got %v and %+v", i, response.Header, list)
		}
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
