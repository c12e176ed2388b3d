//go:build linux

package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestListKeepsOrderAndRepeats(t *testing.T) {
	path := filepath.Join(t.TempDir(), "list")
	for text, want := range map[string][]uint64{"\uFEFF  2a0\r\n\r\n0x10 (/lib/a.so)\r\n2a0": {0x2a0, 0x10, 0x2a0}, "\n": nil, "10\nmain\n": nil} {
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
		if got, err := readAddresses(path); !slices.Equal(got, want) || (err == nil) != (want != nil) {
			t.Errorf("%q: got %x, %v", text, got, err)
		}
	}
	if got := window([]uint64{0, 1, 2, 3, 4}, 1, 3); !slices.Equal(got, []uint64{4, 0, 1}) {
		t.Errorf("the window is %v", got)
	}
}

func TestChartHasLogAxes(t *testing.T) {
	var s sweep
	for i, ms := range []float64{1, 10, 100} {
		at := point{count: powersOfTen(100)[i]}
		at.loop.add(ms, 100)
		at.batch.add(1, 100)
		s.points = append(s.points, at)
	}
	var chart struct {
		Panels []struct {
			Labels []string `xml:"text"`
			Lines  []struct {
				Points string `xml:"points,attr"`
			} `xml:"polyline"`
		} `xml:"g"`
	}
	if err := xml.Unmarshal(drawChart([]panel{{"a<b", []sweep{s}}}, "1.0"), &chart); err != nil {
		t.Fatal(err)
	}
	drawn := chart.Panels[0]
	if got := strings.Join(drawn.Labels, "|"); got != "a<b|1 ms|10 ms|100 ms|1 s|1|10|100|addresses" {
		t.Errorf("the labels are %s", got)
	}
	if got := drawn.Lines[1].Points; got != "0.0,150.0 107.0,100.0 214.0,50.0" {
		t.Errorf("a time that grows as the count does is drawn as %s", got)
	}
}
