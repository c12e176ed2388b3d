//go:build linux && integration

package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
)

func TestMain(m *testing.M) {
	if mode := os.Getenv(runnerVariable); mode != "" {
		runRunner(mode)
	}
	m.Run()
}

// This checks that each table gets filled, and not what with.
func TestEachComparisonRuns(t *testing.T) {
	chart := filepath.Join(t.TempDir(), "chart.svg")
	for row, r := range map[string]race{
		`\| a<b( \| [\d.]+ (ms|ns|MB) \([\d.]+×\)){5} \|`:         {chart: chart},
		`\| a<b( \| [\d.]+ s( \([\d.]+×\))?, [\d.]+ MB){3} \|`:    {commands: true, llvm: "llvm-symbolizer-19"},
		`\| File, MB \| [\d.]+ \| [\d.]+ \| (9\.\d|8\.\d|10)× \|`: {growth: true},
	} {
		var out strings.Builder
		r.runs, r.count, r.out = 1, 2000, &out
		if err := r.run([]string{"a<b=" + fixture.Path(t, "gcc5.elf")}); err != nil || !regexp.MustCompile(row).MatchString(out.String()) {
			t.Errorf("got error %v and\n%s\nwant a row like %s", err, &out, row)
		}
	}
	var drawn struct {
		Bars []struct{} `xml:"rect"`
	}
	data, _ := os.ReadFile(chart)
	if err := xml.Unmarshal(data, &drawn); err != nil || len(drawn.Bars) != 1+len(measures) {
		t.Errorf("the chart has %d rectangles, and the error %v", len(drawn.Bars), err)
	}
}
