package doctest

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// A Page is a Markdown file of the user docs.
type Page struct {
	// Path starts at the root of the repository.
	Path string
	Text string
}

// Pages reads the user docs: README.md and all of docs/, except architecture.md.
// root is the path to the root of the repository.
func Pages(t *testing.T, root string) []Page {
	t.Helper()
	pages := []Page{ReadPage(t, root, "README.md")}
	err := fs.WalkDir(os.DirFS(root), "docs", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".md") && path != "docs/architecture.md" {
			pages = append(pages, ReadPage(t, root, path))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return pages
}

// ReadPage reads one page.
func ReadPage(t *testing.T, root, path string) Page {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, path))
	if err != nil {
		t.Fatal(err)
	}
	return Page{Path: path, Text: strings.ReplaceAll(string(text), "\r\n", "\n")}
}

// Code is a fenced block, or a span between backquotes in the text.
type Code struct {
	Path string
	// Line is the line on which Text starts.
	Line int
	Text string
	// Language is the word after the fence, or Inline.
	Language string
	// Setup is the text of the "go" comment before a block.
	Setup string
}

// Inline is the Language of a span.
const Inline = "inline"

// Place names the file and line.
func (c Code) Place() string { return fmt.Sprintf("%s:%d", c.Path, c.Line) }

var (
	span    = regexp.MustCompile("`([^`]+)`")
	goSetup = regexp.MustCompile(`^<!-- go: (.*) -->$`)
)

// Code returns the page's blocks and spans, in order.
func (p Page) Code() []Code {
	var found []Code
	var setup string
	lines := strings.Split(p.Text, "\n")
	for i := 0; i < len(lines); i++ {
		line := strings.TrimSpace(lines[i])
		if match := goSetup.FindStringSubmatch(line); match != nil {
			setup += match[1] + "\n"
			continue
		}
		language, fenced := strings.CutPrefix(line, "```")
		if !fenced {
			for _, match := range span.FindAllStringSubmatch(line, -1) {
				// A table writes a pipe as \|.
				found = append(found, Code{Path: p.Path, Line: i + 1, Text: strings.ReplaceAll(match[1], `\|`, "|"), Language: Inline})
			}
			continue
		}
		start := i + 1
		for i++; i < len(lines) && strings.TrimSpace(lines[i]) != "```"; {
			i++
		}
		found = append(found, Code{Path: p.Path, Line: start + 1, Text: strings.Join(lines[start:i], "\n"), Language: language, Setup: setup})
		setup = ""
	}
	return found
}
