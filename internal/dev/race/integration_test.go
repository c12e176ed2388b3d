//go:build linux && integration

package main

import (
	"encoding/xml"
	"fmt"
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
	chart, list := filepath.Join(t.TempDir(), "chart.svg"), filepath.Join(t.TempDir(), "list")
	if err := os.WriteFile(list, []byte(strings.Repeat(fmt.Sprintf("%x\n", fixture.Mark(t, "zlib.elf", "leaf")), 12)), 0o666); err != nil {
		t.Fatal(err)
	}
	for row, r := range map[string]race{
		`(?s)addr2line .*\| a<b( \| [\d.,]+ / [\d.,]+ (ms|ns|MB) \([\d.]+×\)){9} \|`:                       {},
		`(?s)even, Batch( \| [\d.,]+ \([\d.]+×\)){3} \|.*listed, Batch( \| [\d.,]+ \([\d.]+×\)){2} \|  \|`: {sweep: true, most: 100, chart: chart},
		`\| a<b( \| [\d.]+ s( \([\d.]+×\))?, [\d.]+ MB){3} \|`:                                             {commands: true, llvm: "llvm-symbolizer-19"},
		`\| File, MB \| [\d.]+ \| [\d.]+ \| (9\.\d|8\.\d|10)× \|`:                                          {growth: true},
	} {
		var out strings.Builder
		r.runs, r.count, r.out = 1, 2000, &out
		arg := "a<b=" + fixture.Path(t, "zlib.elf")
		if r.sweep {
			arg += "," + list
		}
		if err := r.run([]string{arg}); err != nil || !regexp.MustCompile(row).MatchString(out.String()) {
			t.Errorf("got error %v and\n%s\nwant a row like %s", err, &out, row)
		}
	}
	var drawn struct {
		Lines []struct{} `xml:"g>polyline"`
	}
	data, _ := os.ReadFile(chart)
	if err := xml.Unmarshal(data, &drawn); err != nil || len(drawn.Lines) != 2*len(ways) {
		t.Errorf("the chart has %d lines, and the error %v", len(drawn.Lines), err)
	}
}
