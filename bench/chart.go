package main

import (
	"fmt"
	"html"
	"strings"
	"time"
)

const chartStyle = `text{font:13px system-ui,sans-serif;fill:#1f2328}.head{font-weight:600;font-size:14px}.note{fill:#59636e}
.page{fill:#fff}.us{fill:#0969da}.peer{fill:#afb8c1}.range{stroke:#1f2328}
@media (prefers-color-scheme:dark){text{fill:#e6edf3}.note{fill:#9198a1}.page{fill:#0d1117}.us{fill:#4493f8}.peer{fill:#59636e}.range{stroke:#e6edf3}}`

// chart draws a group of bars for each scenario that has a peer. Each group has its
// own linear scale from zero, because the scenarios differ a hundredfold.
func chart(results []result) string {
	const width, left, longest, step = 760, 116, 440, 22
	var body strings.Builder
	y := 8
	for _, result := range results {
		if result.alone || len(result.rows) == 0 {
			continue
		}
		var scale time.Duration
		for _, row := range result.rows {
			_, _, slowest := row.summary()
			scale = max(scale, slowest)
		}
		x := func(d time.Duration) float64 { return left + longest*float64(d)/float64(scale) }
		y += step
		fmt.Fprintf(&body, "<text class=\"head\" x=\"16\" y=\"%d\">%s</text>\n", y, html.EscapeString(result.heading()))
		for _, row := range result.rows {
			y += step
			typical, fastest, slowest := row.summary()
			class := "peer"
			if row.isUs() {
				class = "us"
			}
			fmt.Fprintf(&body, `<text x="%d" y="%d" text-anchor="end">%s</text>`, left-8, y, row.title())
			fmt.Fprintf(&body, `<rect class="%s" x="%d" y="%d" width="%.1f" height="16" rx="2"/>`, class, left, y-12, x(typical.Time)-left)
			fmt.Fprintf(&body, `<path class="range" d="M%.1f %dH%.1f"/>`, x(fastest), y-4, x(slowest))
			fmt.Fprintf(&body, "<text x=\"%.1f\" y=\"%d\">%s<tspan class=\"note\" dx=\"8\">%s</tspan></text>\n",
				x(slowest)+8, y, seconds(typical.Time), requests(typical.Requests))
		}
		y += step / 2
	}
	y += step
	fmt.Fprintf(&body, "<text class=\"note\" x=\"16\" y=\"%d\">Bars are medians of the whole command, lines are ranges. Each group has its own scale.</text>\n", y)
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %[1]d %[2]d" width="%[1]d" height="%[2]d" role="img">
<title>The time that each tool takes to deploy</title>
<style>%[3]s</style>
<rect class="page" width="%[1]d" height="%[2]d" rx="6"/>
%[4]s</svg>
`, width, y+16, chartStyle, &body)
}

func requests(n int) string {
	if n == 1 {
		return "1 request"
	}
	return grouped(n) + " requests"
}
