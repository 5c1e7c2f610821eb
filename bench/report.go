package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
)

// result is what one scenario measured.
type result struct {
	scenario
	rows, floors []row
}

// row is the turns of one tool, or of a floor.
type row struct {
	tool    *tool
	samples []sample
}

func (r row) title() string { return r.tool.title }

func (r row) isUs() bool { return r.tool.name == us }

func (r row) spent() (total time.Duration) {
	for _, s := range r.samples {
		total += s.Time
	}
	return total
}

// summary has the median time, and the most requests and memory of any turn.
func (r row) summary() (typical sample, fastest, slowest time.Duration) {
	sorted := slices.SortedFunc(slices.Values(r.samples), func(a, b sample) int { return cmp.Compare(a.Time, b.Time) })
	n := len(sorted)
	typical.Time = (sorted[(n-1)/2].Time + sorted[n/2].Time) / 2
	for _, s := range sorted {
		typical.Requests, typical.Memory = max(typical.Requests, s.Requests), max(typical.Memory, s.Memory)
	}
	return typical, sorted[0].Time, sorted[n-1].Time
}

// shown is the rows that have samples, with the floor last.
func (r result) shown() []row {
	return slices.DeleteFunc(slices.Concat(r.rows, r.floors), func(r row) bool { return len(r.samples) == 0 })
}

func (r result) heading() string {
	if r.bundle {
		return "Prometheus Operator, " + r.title
	}
	if r.objects == 1 {
		return "1 object, " + r.title
	}
	return grouped(r.objects) + " objects, " + r.title
}

// relative is a row's median as a multiple of ours.
func (r result) relative(other row) string {
	ours := slices.IndexFunc(r.rows, row.isUs)
	if ours < 0 || other.isUs() {
		return ""
	}
	base, _, _ := r.rows[ours].summary()
	theirs, _, _ := other.summary()
	ratio := float64(theirs.Time) / float64(base.Time)
	if ratio < 2 {
		return fmt.Sprintf("%.2f×", ratio)
	}
	return fmt.Sprintf("%.1f×", ratio)
}

func table(results []result) string {
	var text strings.Builder
	text.WriteString("| Run | Tool | Median | Range | Turns | Time against ours | Requests | Peak memory |\n|---|---|--:|--:|--:|--:|--:|--:|\n")
	for _, result := range results {
		heading := result.heading()
		for _, row := range result.shown() {
			typical, fastest, slowest := row.summary()
			fmt.Fprintf(&text, "| %s | %s | %s | %s to %s | %d | %s | %s | %s |\n", heading, row.title(), seconds(typical.Time),
				strings.TrimSuffix(seconds(fastest), " s"), seconds(slowest), len(row.samples), result.relative(row), grouped(typical.Requests), mebibytes(typical.Memory))
			heading = ""
		}
	}
	return text.String()
}

var versionNumber = regexp.MustCompile(`v\d+\.\d+(\.\d+)?`)

// versions names the server and the peers, as each reports itself.
func (l *lab) versions() string {
	server, _ := l.server.TryKubectl("", "get", "--raw", "/version")
	parts := []string{"kube-apiserver " + versionNumber.FindString(server)}
	for _, t := range l.tools {
		var report []byte
		switch t.name {
		case kubectl:
			report, _ = l.command(t.path, "version", "--client").Output()
		case helm:
			report, _ = l.command(t.path, "version", "--short").Output()
		case flux:
			report, _ = l.command("go", "version", "-m", t.path).Output()
			report = regexp.MustCompile(`fluxcd/pkg/ssa\s+\S+`).Find(report)
		default:
			continue
		}
		parts = append(parts, t.title+" "+string(versionNumber.Find(report)))
	}
	return strings.Join(parts, ", ")
}

func (r *race) method() string {
	text := fmt.Sprintf("%s. The server and the tools share %d cores (%s/%s).", r.versions(), runtime.NumCPU(), runtime.GOOS, runtime.GOARCH)
	if near := r.concurrency[false]; near > 0 {
		text += fmt.Sprintf(" Flux ran at concurrency %d.", near)
	}
	if far := r.concurrency[true]; far > 0 {
		text += fmt.Sprintf(" At a distance it ran at %d.", far)
	}
	return text
}

func publish(results []result, method string, f speedFlags) error {
	text := table(results) + "\n" + method + "\n"
	fmt.Print(text)
	if f.chart != "" {
		if err := os.WriteFile(f.chart, []byte(chart(results)), 0o644); err != nil {
			return err
		}
	}
	return writeBetween(f.table, "bench", text)
}

// writeBetween replaces what a Markdown file has between <!-- NAME --> and
// <!-- /NAME -->, and adds both at the end if they are missing.
func writeBetween(path, name, text string) error {
	if path == "" {
		return nil
	}
	page, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	start, end := "<!-- "+name+" -->\n", "<!-- /"+name+" -->\n"
	before, rest, opened := strings.Cut(string(page), start)
	_, after, closed := strings.Cut(rest+"\n", end)
	if opened && !closed {
		return fmt.Errorf("%s lacks the line %s", path, end)
	}
	return os.WriteFile(path, []byte(before+start+"\n"+text+"\n"+end+strings.TrimSuffix(after, "\n")), 0o644)
}

func seconds(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%.3f s", d.Seconds())
	case d < 10*time.Second:
		return fmt.Sprintf("%.2f s", d.Seconds())
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}

func mebibytes(bytes int64) string {
	if bytes == 0 {
		return ""
	}
	return fmt.Sprintf("%.0f MiB", float64(bytes)/(1<<20))
}

func grouped(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}
