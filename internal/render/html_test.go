package render

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/inspect"
)

const (
	// markup would end a script, an attribute and a comment, and then run.
	markup = `</script>"'--><img src=/fetched onerror=top.ran=1>`
	// escapes would clear a terminal and turn the text around.
	escapes, shownEscapes = "\x1b[2J\u202e", `\x1b[2J\u202e`
)

// oddReport has markup and escapes in every text that a user controls.
func oddReport(t *testing.T) *inspect.Report {
	t.Helper()
	odd := markup + escapes
	object := func(kind, namespace, name, other string) fieldwarden.Manifest {
		entry := func(manager, operation, key string) any {
			return map[string]any{"manager": manager, "operation": operation, "apiVersion": "v1", "fieldsV1": map[string]any{
				"f:data": map[string]any{"f:" + key: map[string]any{}},
			}}
		}
		input := fieldwarden.Manifest{Unstructured: &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "v1", "kind": kind, "data": map[string]any{odd: odd, "password": kind + "-value"},
			"metadata": map[string]any{"namespace": namespace, "name": name, "managedFields": []any{
				entry("helm", "Apply", "password"), entry(other, "Update", odd),
			}},
		}}}
		input.Source.File = odd
		return input
	}
	report, err := inspect.AuditObjects([]fieldwarden.Manifest{
		object("ConfigMap", odd, odd, "Headlamp "+odd),
		object("Secret", "shop", "db", "argocd-controller"),
		object("ConfigMap", "shop", "healthy", "operator"),
	}, inspect.Selection{}, inspect.AuditOptions{Blames: 10})
	if err != nil {
		t.Fatal(err)
	}
	report.Skipped = []inspect.Skipped{{Resource: odd, Message: odd}}
	return report
}

// oddFleet has the odd report's cluster, an empty one and one that is down.
func oddFleet(t *testing.T) *inspect.Report {
	t.Helper()
	return inspect.MergeAudits([]inspect.ClusterResult[inspect.Report]{
		{Name: markup, Report: oddReport(t)}, {Name: "empty", Report: &inspect.Report{}}, {Name: "down", Err: errors.New(markup)},
	})
}

func TestThePageHoldsValuesOnlyIfAsked(t *testing.T) {
	for _, show := range []bool{false, true} {
		var page bytes.Buffer
		if err := AuditPage(&page, oddReport(t), PageOptions{ShowValues: show}); err != nil {
			t.Fatal(err)
		}
		if strings.Contains(page.String(), "ConfigMap-value") != show || !strings.Contains(page.String(), "password") {
			t.Errorf("with ShowValues %v the page is:\n%s", show, &page)
		}
	}
}

func TestNoReportHoldsAnEscapeOrASecret(t *testing.T) {
	report := oddReport(t)
	var out bytes.Buffer
	Audit(&out, Style{}, report)
	for _, blame := range report.Blames {
		NewBlamer(Style{}).Event(&out, inspect.Event{Type: inspect.Created, Object: blame.Object, Blame: blame})
	}
	if err := JSON(&out, report); err != nil {
		t.Fatal(err)
	}
	if err := AuditPage(&out, report, PageOptions{Scope: []string{escapes}, Now: time.Now(), ShowValues: true}); err != nil {
		t.Fatal(err)
	}
	if text := out.String(); strings.ContainsAny(text, "\x1b\u202e") || strings.Contains(text, "Secret-value") || !strings.Contains(text, "ConfigMap-value") {
		t.Errorf("the output is:\n%q", text)
	}
}

// driver uses the page as a reader would, and writes down what it sees.
const driver = `<!doctype html><pre id="seen"></pre><iframe src="/page" width="1200" height="800"></iframe><script>
onload = () => {
  const page = frames[0].document, seen = {};
  const one = (selector) => page.querySelector(selector);
  const shown = (selector) => [...page.querySelectorAll(selector)].filter((e) => e.checkVisibility()).map((e) => e.textContent).join("|");
  const enter = (selector, value) => { one(selector).value = value; one(selector).dispatchEvent(new Event("input")); };
  try {
    seen.headline = shown("h1");
    seen.findings = shown(".finding h3 b");
    seen.groups = shown(".group > summary");
    seen.fleet = shown(".fleet tbody :is(th, td)");
    one('[data-choose-cluster="empty"]').click();
    seen.cluster = shown(".group > summary, #no-findings button");
    one("#reset").click();
    enter("#search", "ARGOCD secret");
    seen.searchedGroups = shown(".group > summary b");
    seen.searched = shown(".finding h3 b") + " " + shown("#findings-count");
    one("button.tile.error").click();
    seen.errors = shown(".finding h3 b") + shown("#no-findings button");
    one("#reset").click();
    enter("#namespace", "shop");
    seen.namespace = shown(".finding h3 b");
    one('.rule[data-rule="hand-edit"]').click();
    seen.rule = shown(".finding .tag");
    one(".finding [data-blame]").click();
    seen.title = shown("#blame-title b");
    seen.flagged = shown(".flagged .manager, .flagged code");
    one("#blame-entries button").click();
    seen.highlighted = shown(".line:not(.faded) code");
    one("#close").click();
    seen.closed = shown("#blame-title");
    one('.cell[data-second="operator"]').click();
    seen.overlap = shown(".object b");
    const background = () => getComputedStyle(page.body).backgroundColor, before = background();
    one("#theme").click();
    seen.themes = String(before !== background());
    seen.injected = String(page.querySelectorAll("img").length + (window.ran ?? 0));
  } catch (error) {
    seen.error = String(error);
  }
  document.getElementById("seen").textContent = JSON.stringify(seen);
};
</script>`

func TestThePageWorksInABrowserAndKeepsTextAsText(t *testing.T) {
	t.Parallel()
	var page bytes.Buffer
	if err := AuditPage(&page, oddFleet(t), PageOptions{Scope: []string{markup}, Now: time.Now()}); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/":
			fmt.Fprint(w, driver)
		case "/page":
			fmt.Fprint(w, page.String())
		case "/favicon.ico":
		default:
			t.Errorf("the page fetched %s", r.URL)
		}
	}))
	defer server.Close()
	dom := browse(t, server.URL)
	var seen map[string]string
	match := regexp.MustCompile(`<pre id="seen">(.*?)</pre>`).FindStringSubmatch(dom)
	if match == nil || json.Unmarshal([]byte(html.UnescapeString(match[1])), &seen) != nil {
		t.Fatalf("the browser ended with:\n%s", dom)
	}
	odd, quoted := markup+shownEscapes, fmt.Sprintf("%q", markup+escapes)
	if diff := cmp.Diff(map[string]string{
		"headline":       "2 of 3 objects need attention, and 1 cluster could not be scanned",
		"groups":         "hand-edit on objects of helm 1|two-deployers on objects of helm 1",
		"fleet":          markup + "|3|0|2|0|empty|0|0|0|0|down|could not be scanned",
		"cluster":        "Clear the filters",
		"searchedGroups": "two-deployers",
		"findings":       odd + "|db",
		"searched":       "db 1 of 2",
		"errors":         "Clear the filters",
		"namespace":      "db",
		"rule":           "hand-edit",
		"title":          odd,
		"flagged":        "Headlamp " + odd + "|.data[" + quoted + "]",
		"highlighted":    ".data.password",
		"closed":         "",
		"overlap":        "healthy",
		"themes":         "true",
		"injected":       "0",
	}, seen); diff != "" {
		t.Errorf("(-want +seen):\n%s", diff)
	}
}

// browse returns the DOM that headless Chromium makes of a page.
func browse(t *testing.T, url string) string {
	t.Helper()
	var browser string
	for _, name := range []string{os.Getenv("CHROMIUM"), "chromium", "chromium-browser", "google-chrome", "google-chrome-stable"} {
		if path, err := exec.LookPath(name); err == nil && browser == "" {
			browser = path
		}
	}
	if browser == "" {
		t.Fatal("this test needs chromium on PATH, or named by CHROMIUM")
	}
	// Not t.TempDir, which fails a test if one of the browser's children still writes.
	profile, err := os.MkdirTemp("", "fieldwarden-browser-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(profile) })
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir=" + profile, "--dump-dom", url,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // It does not start as root otherwise.
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	var stderr bytes.Buffer
	command := exec.CommandContext(ctx, browser, args...)
	command.Stderr, command.WaitDelay = &stderr, 10*time.Second
	dom, err := command.Output()
	if err != nil && len(dom) == 0 {
		t.Fatalf("%s: %v\n%s", browser, err, &stderr)
	}
	return string(dom)
}
