package main

import (
	"encoding/xml"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"
)

func TestTwoRevisionsDifferInFivePercentOfEachKind(t *testing.T) {
	before, after := strings.Split(string(workload(1000, 0)), "---\n")[1:], strings.Split(string(workload(1000, 7)), "---\n")[1:]
	changed := map[string]int{}
	for i := range after {
		var object struct{ Kind string }
		if err := yaml.Unmarshal([]byte(after[i]), &object); err != nil || strings.Contains(after[i], "$") {
			t.Fatalf("%v in\n%s", err, after[i])
		}
		if before[i] != after[i] {
			changed[object.Kind]++
		}
	}
	if len(after) != 1000 || len(changed) != objectsPerApp {
		t.Errorf("%d objects, changed %v", len(after), changed)
	}
	for kind, n := range changed {
		if n != 10 {
			t.Errorf("%d of %s changed, want 10", n, kind)
		}
	}
}

func TestTheReportHasMediansRangesAndRatios(t *testing.T) {
	tools := allTools()
	results := []result{{scenario: scenario{title: "no change", objects: 1000}, rows: []row{
		{tools[0], []sample{{900 * time.Millisecond, 50 << 20, 7}, {100 * time.Millisecond, 60 << 20, 8}, {200 * time.Millisecond, 55 << 20, 7}}},
		{tools[1], []sample{{4 * time.Second, 80 << 20, 2003}, {6 * time.Second, 80 << 20, 2003}}},
	}}}
	const want = "| 1,000 objects, no change | fieldwarden | 0.200 s | 0.100 to 0.900 s | 3 |  | 8 | 60 MiB |\n" +
		"|  | kubectl | 5.00 s | 4.00 to 6.00 s | 2 | 25.0× | 2,003 | 80 MiB |\n"
	if got := table(results); !strings.HasSuffix(got, want) {
		t.Errorf("table:\n%s", got)
	}
	var svg struct {
		Bars []struct {
			Width float64 `xml:"width,attr"`
		} `xml:"rect"`
	}
	if err := xml.Unmarshal([]byte(chart(results)), &svg); err != nil || len(svg.Bars) != 3 || int(svg.Bars[2].Width/svg.Bars[1].Width+0.5) != 25 {
		t.Errorf("bars = %v, error = %v", svg.Bars, err)
	}
}

func TestWritingATableKeepsTheRestOfThePage(t *testing.T) {
	path := filepath.Join(t.TempDir(), "page.md")
	if err := os.WriteFile(path, []byte("above\n<!-- bench -->\nold\n<!-- /bench -->\nbelow\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := writeBetween(path, "bench", "new\n"); err != nil {
		t.Fatal(err)
	}
	if got, _ := os.ReadFile(path); string(got) != "above\n<!-- bench -->\n\nnew\n\n<!-- /bench -->\nbelow\n" {
		t.Errorf("page = %q", got)
	}
}

func TestTheProxyAddsAtLeastItsRoundTrip(t *testing.T) {
	echo, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = echo.Close() }()
	go func() {
		if conn, err := echo.Accept(); err == nil {
			_, _ = io.Copy(conn, conn)
			_ = conn.Close()
		}
	}()
	proxy, err := delayProxy(echo.Addr().String(), 30*time.Millisecond)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = proxy.Close() }()
	conn, err := net.Dial("tcp", proxy.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	start, answer := time.Now(), make([]byte, 4)
	_, _ = io.WriteString(conn, "ping")
	if _, err := io.ReadFull(conn, answer); err != nil || string(answer) != "ping" || time.Since(start) < 30*time.Millisecond {
		t.Errorf("got %q after %v, error %v", answer, time.Since(start), err)
	}
}
