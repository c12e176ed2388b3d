package main

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/symkit/symkit/internal/dev/fixture"
)

// rawProfile has a location at 0x1000 in each mapping.
func rawProfile(t testing.TB, mappings ...*profile.Mapping) string {
	p := &profile.Profile{Mapping: mappings}
	for i, m := range mappings {
		m.ID = uint64(i + 1)
		p.Location = append(p.Location, &profile.Location{ID: m.ID, Mapping: m, Address: 0x1000})
	}
	var data strings.Builder
	if err := p.Write(&data); err != nil {
		t.Fatal(err)
	}
	return data.String()
}

// checkLastLocation compares positions with llvm-symbolizer's.
func checkLastLocation(t *testing.T, path string) {
	t.Helper()
	p, err := profile.ParseData([]byte(read(t, path)))
	if err != nil {
		t.Fatal(err)
	}
	lines, want := p.Location[len(p.Location)-1].Line, strings.Split(strings.TrimSpace(llvmAtStart(t)), "\n")
	if len(lines) != len(want)/2 {
		t.Fatalf("got\n%s\nwant %q", p, want)
	}
	for i, line := range lines {
		at := fmt.Sprintf("%s:%d:%d", line.Function.Filename, line.Line, line.Column)
		if at != want[2*i+1] || !strings.Contains(want[2*i], line.Function.Name) {
			t.Errorf("got %s at %s, want %q", line.Function.Name, at, want[2*i:2*i+2])
		}
	}
}

func TestPprofFillsInAProfile(t *testing.T) {
	for file, flags := range map[string][]string{shop: nil, "/gone/shop.elf": {"--obj", shop}, "/shop.elf": {"--root", "testdata"}} {
		path := write(t, "in", rawProfile(t, &profile.Mapping{File: file}))
		if got := call("", append([]string{"pprof", "-o", path, path}, flags...)...); got != (outcome{}) {
			t.Errorf("%v: got %+v", flags, got)
		}
		checkLastLocation(t, path)
	}
}

func TestPprofReportsEachBadMappingAndWritesTheRest(t *testing.T) {
	in := write(t, "in", rawProfile(t, &profile.Mapping{File: "/gone\x1b"}, &profile.Mapping{File: shop, BuildID: "abcd"}, &profile.Mapping{File: shop}))
	got := call("", "pprof", "-o", in+".out", in)
	lines := strings.Split(strings.TrimSpace(got.messages), "\n")
	if got.status != exitBadInput || len(lines) != 2 || !strings.Contains(lines[0], `/gone\x1b`) || !strings.Contains(lines[1], "another build") {
		t.Errorf("got %+v", got)
	}
	checkLastLocation(t, in+".out")
}

func TestPprofKeepsTheOldOutputOnBadInput(t *testing.T) {
	good := rawProfile(t, &profile.Mapping{File: shop})
	out, in := write(t, "out", "old"), write(t, "in", good)
	for _, c := range []struct {
		args   []string
		status int
	}{
		{[]string{"-o", out, write(t, "empty", "")}, exitBadInput},
		{[]string{"-o", out, write(t, "cut", good[:len(good)/2])}, exitBadInput},
		{[]string{"-o", out, shop}, exitBadInput},
		{[]string{"-o", out, in, "--obj", "/gone"}, exitBadInput},
		{[]string{"-o", filepath.Dir(out), in}, exitBadInput},
		{[]string{"-o", out}, exitBadUsage},
		{[]string{in}, exitBadUsage},
	} {
		got := call("", append([]string{"pprof"}, c.args...)...)
		if got.status != c.status || strings.Count(got.messages, "\n") != 1 || read(t, out) != "old" {
			t.Errorf("%v: got %+v", c.args, got)
		}
	}
}

func TestProfileSizeIsLimitedInEveryLayer(t *testing.T) {
	data := make([]byte, 2<<20)
	for _, want := range []string{"larger than 1 MiB", "larger than 1 MiB", "more than twice"} {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		w.Write(data)
		w.Close()
		data = packed.Bytes()
		if _, err := parseProfile(bytes.NewReader(data), 1<<20); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestPprofFetchesAMissingBinaryOnlyWhenAsked(t *testing.T) {
	note, err := fixture.ELF(t, "gcc5.elf").Section(".note.gnu.build-id").Data()
	if err != nil {
		t.Fatal(err)
	}
	id, debug := fmt.Sprintf("%x", note[16:]), fixture.Read(t, "gcc5.debug")
	routes := http.NewServeMux()
	routes.HandleFunc("/buildid/"+id+"/debuginfo", func(w http.ResponseWriter, _ *http.Request) { w.Write(debug) })
	server := httptest.NewServer(routes)
	defer server.Close()
	t.Setenv("DEBUGINFOD_URLS", server.URL)
	t.Setenv("DEBUGINFOD_CACHE_PATH", t.TempDir())

	// The fixture's code is at the same offset as its address.
	leaf := fixture.Mark(t, "gcc5.elf", "leaf")
	in := write(t, "in", rawProfile(t, &profile.Mapping{File: "/gone", BuildID: id, Start: 0x1000, Limit: 0x2000, Offset: leaf}))
	if got := call("", "pprof", "-o", in+".out", in); got.status != exitBadInput {
		t.Errorf("without the flag, got %+v", got)
	}
	got := call("", "pprof", "--debuginfod", "-o", in+".out", in)
	p, err := profile.ParseData([]byte(read(t, in+".out")))
	if got != (outcome{}) || err != nil || len(p.Function) == 0 || p.Function[0].Name != "leaf" {
		t.Errorf("got %+v, %v and\n%s", got, err, p)
	}
}
