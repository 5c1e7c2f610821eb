package repotest

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/fieldwarden/fieldwarden/internal/testing/doctest"
)

const (
	indexPath     = "docs/README.md"
	maxGuideWords = 1000
)

var (
	fencedBlock = regexp.MustCompile("(?ms)^ *```.*?^ *```$")
	codeSpan    = regexp.MustCompile("`[^`\n]+`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*?)\r?$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

// allPages are the user docs, and the pages for contributors.
func allPages(t *testing.T) []doctest.Page {
	t.Helper()
	pages := doctest.Pages(t, root)
	for _, name := range []string{"CHANGELOG.md", "CONTRIBUTING.md", "docs/architecture.md"} {
		pages = append(pages, doctest.ReadPage(t, root, name))
	}
	return pages
}

// linksIn lists the targets of the links and images that are not inside code.
func linksIn(text string) []string {
	var targets []string
	for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(fencedBlock.ReplaceAllString(text, ""), ""), -1) {
		targets = append(targets, match[1])
	}
	return targets
}

// anchorsIn lists the anchors that GitHub gives to a page's headings.
func anchorsIn(text string) []string {
	var anchors []string
	for _, match := range heading.FindAllStringSubmatch(fencedBlock.ReplaceAllString(text, ""), -1) {
		anchors = append(anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return anchors
}

// follow checks one link of the page at from. It does not follow links to other sites.
func follow(files fs.FS, from, target string) error {
	address, err := url.Parse(target)
	if err != nil || address.IsAbs() {
		return err
	}
	file := from
	if address.Path != "" {
		file = path.Join(path.Dir(from), address.Path)
	}
	if address.Fragment == "" {
		_, err := fs.Stat(files, file)
		return err
	}
	text, err := fs.ReadFile(files, file)
	if err != nil {
		return err
	}
	if !slices.Contains(anchorsIn(string(text)), address.Fragment) {
		return fmt.Errorf("%s has no such heading", file)
	}
	return nil
}

func checkLinks(files fs.FS, page doctest.Page) error {
	var faults []error
	for _, target := range linksIn(page.Text) {
		if err := follow(files, page.Path, target); err != nil {
			faults = append(faults, fmt.Errorf("%s links to %s: %w", page.Path, target, err))
		}
	}
	return errors.Join(faults...)
}

func TestDocsLinkOnlyToFilesAndHeadingsThatExist(t *testing.T) {
	for _, page := range allPages(t) {
		if err := checkLinks(os.DirFS(root), page); err != nil {
			t.Error(err)
		}
	}
}

func TestDocsWithABrokenLinkWouldFail(t *testing.T) {
	files := fstest.MapFS{"docs/a.md": {Data: []byte("## Who is `it`?\n```sh\n# comment\n```\n")}}
	for text, broken := range map[string]bool{
		"[a](a.md#who-is-it), [`b`](#who-is-it), [c](../docs), [d](https://example.com/x), `[e](x)`": false,
		"[`a`](b.md)":       true,
		"![a](a.svg)":       true,
		"[a](#other)":       true,
		"[a](a.md#comment)": true,
	} {
		if err := checkLinks(files, doctest.Page{Path: "docs/a.md", Text: text}); (err != nil) != broken {
			t.Errorf("%q gives %v", text, err)
		}
	}
}

func TestDocsAreAllInTheIndex(t *testing.T) {
	listed := linksIn(doctest.ReadPage(t, root, indexPath).Text)
	for _, page := range allPages(t) {
		name, inDocs := strings.CutPrefix(page.Path, "docs/")
		if inDocs && page.Path != indexPath && !slices.Contains(listed, name) {
			t.Errorf("%s does not list %s, as a guide or as a reference page", indexPath, name)
		}
	}
}

// A guide is a page that the index lists under "Guides". Its words are counted as wc -w counts them.
func TestDocsKeepEachGuideShort(t *testing.T) {
	_, section, _ := strings.Cut(doctest.ReadPage(t, root, indexPath).Text, "\n## Guides\n")
	section, _, _ = strings.Cut(section, "\n## ")
	guides := linksIn(section)
	if len(guides) == 0 {
		t.Fatalf("%s lists no guides", indexPath)
	}
	for _, name := range guides {
		guide := doctest.ReadPage(t, root, path.Join("docs", name))
		if words := len(strings.Fields(guide.Text)); words > maxGuideWords {
			t.Errorf("%s has %d words, and a guide may have %d. Move detail to a reference page", guide.Path, words, maxGuideWords)
		}
	}
}

var (
	testName        = regexp.MustCompile(`\bTest[A-Z]\w+`)
	testDeclaration = regexp.MustCompile(`(?m)^func (Test\w+)`)
)

// "go test -run" passes if no test has the name, so a renamed test would leave a promise unchecked.
func TestDocsOfGuaranteesNameOnlyTestsThatExist(t *testing.T) {
	declared := map[string]bool{}
	for _, p := range ourPackages(t) {
		folder, _ := short(p.ImportPath)
		files, err := filepath.Glob(filepath.Join(root, folder, "*_test.go"))
		if err != nil {
			t.Fatal(err)
		}
		for _, file := range files {
			source, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			for _, declaration := range testDeclaration.FindAllSubmatch(source, -1) {
				declared[string(declaration[1])] = true
			}
		}
	}
	for _, page := range []string{"docs/guarantees.md", "docs/guarantee-tests.md"} {
		for _, name := range testName.FindAllString(doctest.ReadPage(t, root, page).Text, -1) {
			if !declared[name] {
				t.Errorf("%s names %s, which does not exist", page, name)
			}
		}
	}
}
