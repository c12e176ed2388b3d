//go:build linux

package main

import (
	"fmt"
	"html"
)

type chartRow struct {
	label  string
	ratios [len(measures)]float64
}

// drawChart gives each measure a panel of bars with its own scale, and a line
// where gimli stands.
func drawChart(rows []chartRow) []byte {
	const left, top, panel, longest, pitch = 180, 62, 140, 92.0, 24
	width, height := left+panel*len(measures), top+pitch*len(rows)+12
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13" fill="#222">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="10" y="22" font-weight="bold">How many times better symkit is than gimli (the orange line is gimli)</text>
`, width, height)
	for i, row := range rows {
		svg = fmt.Appendf(svg, `<text x="10" y="%d">%s</text>`+"\n", top+pitch*i+13, html.EscapeString(row.label))
	}
	for m, measure := range measures {
		x, most := left+panel*m, 1.0
		for _, row := range rows {
			most = max(most, row.ratios[m])
		}
		svg = fmt.Appendf(svg, `<text x="%d" y="%d">%s</text>`+"\n", x, top-12, measure.name)
		for i, row := range rows {
			y, length := top+pitch*i, longest*row.ratios[m]/most
			svg = fmt.Appendf(svg, `<rect x="%d" y="%d" width="%.1f" height="17" fill="#3572a5"/><text x="%.1f" y="%d">%s×</text>`+"\n",
				x, y, length, float64(x)+length+4, y+13, figure(row.ratios[m]))
		}
		svg = fmt.Appendf(svg, `<path d="M%.1f %dv%d" stroke="#e8890c" stroke-width="2"/>`+"\n", float64(x)+longest/most, top-4, pitch*len(rows)+1)
	}
	return append(svg, "</svg>\n"...)
}
