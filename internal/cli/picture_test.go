package cli

import (
	"fmt"
	"html"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/fieldwarden/fieldwarden/internal/testing/doctest"
)

// The README's picture is drawn from a session of the first guide, which TestDocs runs on a real server.
func TestReferencePictureShowsATestedSession(t *testing.T) {
	const path, marker = "docs/getting-started.md", "<!-- picture -->\n```console\n"
	_, rest, found := strings.Cut(doctest.ReadPage(t, "../..", path).Text, marker)
	if !found {
		t.Fatalf("%s marks no session for the picture", path)
	}
	session, _, _ := strings.Cut(rest, "\n```")
	if strings.Contains(session, "...") {
		t.Fatalf("the picture's session in %s must show its whole output", path)
	}
	checkGenerated(t, "../../docs/session.svg", drawTerminal(strings.Split(session, "\n")))
}

// drawTerminal draws lines as a terminal window, in SVG.
func drawTerminal(lines []string) string {
	const margin, titleBar, lineHeight, letterWidth = 20, 36, 20, 9
	columns := 0
	for _, line := range lines {
		columns = max(columns, utf8.RuneCountInString(line))
	}
	width, height := 2*margin+columns*letterWidth, titleBar+len(lines)*lineHeight+margin

	var b strings.Builder
	fmt.Fprintf(&b, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d">`+"\n", width, height)
	b.WriteString(`<rect width="100%" height="100%" rx="8" fill="#161b22"/>` + "\n")
	for i, color := range []string{"#ff5f56", "#ffbd2e", "#27c93f"} {
		fmt.Fprintf(&b, `<circle cx="%d" cy="18" r="6" fill="%s"/>`+"\n", margin+6+20*i, color)
	}
	b.WriteString(`<g font-family="ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace" font-size="14">` + "\n")
	for i, line := range lines {
		style := `fill="#c9d1d9"`
		if strings.HasPrefix(line, "$ ") {
			style = `fill="#7ee787" font-weight="bold"`
		}
		fmt.Fprintf(&b, `<text x="%d" y="%d" xml:space="preserve" %s>%s</text>`+"\n",
			margin, titleBar+(i+1)*lineHeight, style, html.EscapeString(line))
	}
	b.WriteString("</g>\n</svg>\n")
	return b.String()
}
