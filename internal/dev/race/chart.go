//go:build linux

package main

import (
	"bytes"
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// The sizes of the chart's parts, in pixels.
const (
	panelsAcross            = 3
	panelWidth, panelHeight = 290, 215
	plotLeft, plotTop       = 58, 24 // within a panel
	plotWidth, plotHeight   = 214, 150
	headHeight              = 62
)

const dashed = ` stroke-dasharray="4 3"`

// drawChart shows time against the number of addresses, both on log scales.
func drawChart(panels []panel, peerVersion string) []byte {
	var svg bytes.Buffer
	rows := (len(panels) + panelsAcross - 1) / panelsAcross
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="11" fill="#222">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="10" y="20" font-size="13" font-weight="bold">Time to open a file and resolve its addresses (lower is better)</text>
<text x="10" y="36" fill="#666">gimli is %s</text>
`, panelsAcross*panelWidth, headHeight+rows*panelHeight, html.EscapeString(peerVersion))
	x := 10
	key := func(name, color, dashes string) {
		fmt.Fprintf(&svg, `<path d="M%d 50h20" stroke="%s" stroke-width="2"%s/><text x="%d" y="54">%s</text>`+"\n", x, color, dashes, x+25, name)
		x += 50 + 6*len(name)
	}
	for _, way := range ways {
		key(way.name, way.color, "")
	}
	if slices.ContainsFunc(panels, func(p panel) bool { return len(p.sweeps) > 1 }) {
		key("drawn evenly", "#666", "")
		key("as a profile has them", "#666", dashed)
	}
	for i, p := range panels {
		fmt.Fprintf(&svg, `<g transform="translate(%d %d)">`+"\n", i%panelsAcross*panelWidth+plotLeft, headHeight+i/panelsAcross*panelHeight+plotTop)
		drawPanel(&svg, p)
		svg.WriteString("</g>\n")
	}
	svg.WriteString("</svg>\n")
	return svg.Bytes()
}

// drawPanel gives a file its own scale of time, in whole powers of ten.
func drawPanel(svg *bytes.Buffer, p panel) {
	var times []float64
	steps := 1
	for _, s := range p.sweeps {
		steps = max(steps, len(s.points)-1)
		for _, at := range s.points {
			for _, way := range ways {
				times = append(times, way.time(at))
			}
		}
	}
	low := math.Floor(math.Log10(slices.Min(times)))
	high := math.Floor(math.Log10(slices.Max(times))) + 1
	xOf := func(step int) float64 { return plotWidth * float64(step) / float64(steps) }
	yOf := func(power float64) float64 { return plotHeight * (high - power) / (high - low) }

	fmt.Fprintf(svg, `<text y="-8" font-size="12" font-weight="bold">%s</text>`+"\n", html.EscapeString(p.label))
	for power := low; power <= high; power++ {
		fmt.Fprintf(svg, `<path d="M0 %.1fh%d" stroke="#ddd"/><text x="-6" y="%.1f" text-anchor="end">%s</text>`+"\n",
			yOf(power), plotWidth, yOf(power)+4, powerLabel(int(power)+6, " ns", " µs", " ms", " s"))
	}
	for step := range steps + 1 {
		fmt.Fprintf(svg, `<path d="M%.1f 0v%d" stroke="#eee"/><text x="%.1[1]f" y="%[3]d" text-anchor="middle">%s</text>`+"\n",
			xOf(step), plotHeight, plotHeight+14, powerLabel(step, "", "k", "M"))
	}
	fmt.Fprintf(svg, `<text x="%d" y="%d" text-anchor="middle" fill="#666">addresses</text>`+"\n", plotWidth/2, plotHeight+28)
	for _, s := range p.sweeps {
		dashes := ""
		if s.listed {
			dashes = dashed
		}
		for _, way := range ways {
			var corners []string
			for step, at := range s.points {
				corners = append(corners, fmt.Sprintf("%.1f,%.1f", xOf(step), yOf(math.Log10(way.time(at)))))
			}
			fmt.Fprintf(svg, `<polyline points="%s" fill="none" stroke="%s" stroke-width="1.8"%s/>`+"\n", strings.Join(corners, " "), way.color, dashes)
		}
	}
}

// powerLabel writes ten to the power, given a suffix for each power of a thousand.
func powerLabel(power int, suffixes ...string) string {
	thousands := min(power/3, len(suffixes)-1)
	return "1" + strings.Repeat("0", power-3*thousands) + suffixes[thousands]
}
