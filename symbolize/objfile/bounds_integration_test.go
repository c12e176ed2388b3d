//go:build integration && linux

package objfile_test

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
)

const systemPython = "/usr/bin/python3"

func hexNumber(text string) uint64 {
	n, _ := strconv.ParseUint(text, 16, 64) // the patterns admit only digits
	return n
}

func TestBoundsEqualReadelf(t *testing.T) {
	dir := t.TempDir()
	static := filepath.Join(dir, "static") // which has no search table
	fixture.Run(t, "gcc", "-static", "-s", "-Wl,--no-eh-frame-hdr", "-o", static, put(t, dir, "main.c", []byte("int main() {}")))
	library := func(compiler, name string) string {
		return strings.TrimSpace(fixture.Run(t, compiler, "-print-file-name="+name))
	}
	for _, path := range []string{
		systemPython, static, library("gcc", "libz.so.1"), library("gcc", "libc.so.6"), library("gcc", "libstdc++.so.6"),
		library("aarch64-linux-gnu-g++", "libstdc++.so.6"),
	} {
		var got, want [][2]uint64
		frames := fixture.Run(t, "readelf", "--debug-dump=frames", "--debug-dump=no-follow-links", path)
		for _, m := range regexp.MustCompile(`FDE cie=\w+ pc=([0-9a-f]+)\.\.([0-9a-f]+)`).FindAllStringSubmatch(frames, -1) {
			if m[1] != m[2] {
				want = append(want, [2]uint64{hexNumber(m[1]), hexNumber(m[2])})
			}
		}
		slices.SortFunc(want, func(a, b [2]uint64) int { return cmp.Compare(a[0], b[0]) })
		for r := range symbolize.Ranges(openPath(t, path, onlyBounds...), 0, math.MaxUint64) {
			if r.Err != nil || r.Frames[0].Function != fmt.Sprintf("%s+%#x", filepath.Base(path), r.Start) {
				t.Fatalf("%s: got %+v", path, r)
			}
			got = append(got, [2]uint64{r.Start, r.End})
		}
		t.Logf("%s: %d functions", path, len(want))
		if !slices.Equal(got, want) || len(want) < 100 {
			t.Errorf("%s: our %d functions are not readelf's %d", path, len(got), len(want))
		}
	}
}

const pythonWork = `
import json, re, time, zlib
while time.process_time() < 1.5:
    text = json.dumps([{"key": str(i * i), "list": sorted(range(i % 30), reverse=True)} for i in range(3000)])
    re.findall(r"\d+", text), json.loads(text), zlib.decompress(zlib.compress(text.encode(), 9))
`

func TestBoundsCoverRealSamples(t *testing.T) {
	data, env := filepath.Join(t.TempDir(), "perf.data"), []string{"DEBUGINFOD_URLS=", "HOME=" + t.TempDir()}
	run(t, env, "perf", "record", "-q", "-e", "cpu-clock:u", "-F", "4000", "-B", "-N", "--no-bpf-event", "-o", data, systemPython, "-c", pythonWork)
	script := run(t, env, "perf", "script", "-i", data, "-F", "ip,dso", "--show-mmap-events")
	for _, module := range []string{"python3", "libz"} {
		m := regexp.MustCompile(`\[0x(\w+)\(0x\w+\) @ (?:0x)?(\w+) .*\]: r-xp (\S*/` + module + `\.[^/\s]+)\n`).FindStringSubmatch(script)
		if m == nil {
			t.Fatalf("perf saw no mapping of %s", module)
		}
		start, offset, path := hexNumber(m[1]), hexNumber(m[2]), m[3]
		plain, bounded := openPath(t, path, objfile.NoSearch()), openPath(t, path, objfile.NoSearch(), objfile.FunctionBounds())
		samples := regexp.MustCompile(`([0-9a-f]+) \(`+regexp.QuoteMeta(path)+`\)`).FindAllStringSubmatch(script, -1)
		var nameless, frameless int
		for _, sample := range samples {
			addr, err := plain.AddrOfOffset(hexNumber(sample[1]) - start + offset)
			if err != nil {
				t.Fatal(err)
			}
			if _, err := plain.Resolve(nil, addr); err != nil {
				nameless++
			}
			if _, err := bounded.Resolve(nil, addr); err != nil {
				frameless++
			}
		}
		t.Logf("%s: of %d samples, %d have no name and %d no frame", path, len(samples), nameless, frameless)
		if len(samples) < 200 || nameless == 0 || 100*frameless >= len(samples) {
			t.Errorf("%s: want 200 samples of stripped code, and under 1%% without a frame", path)
		}
	}
}
