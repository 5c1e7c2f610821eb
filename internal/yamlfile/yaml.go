package yamlfile

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

func parseYAML(p piece) ([]*yaml.Node, *Error) {
	roots, err := yamlTrees(p.text)
	if err != nil {
		return nil, explainYAML(p, err)
	}
	return roots, nil
}

func yamlTrees(text []byte) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, err
		}
		roots = append(roots, document.Content...)
	}
}

const (
	templateMessage = "this is a template that was not rendered: render it first, or put a literal {{ in quotes"
	spaceMessage    = "the line is indented with a no-break space, as text copied from a web page can be: use plain spaces"
)

var (
	parserError = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)$`)
	jsonKey     = regexp.MustCompile(`^[\s\[]*\{\s*"`)
)

// causes are the usual reasons for which a line does not parse. The parser's own
// words for them, such as "did not find expected key", help nobody.
var causes = []struct {
	line    *regexp.Regexp
	message string
}{
	{regexp.MustCompile(`^(<{7}|={7}|>{7})(\s|$)`), "this is a marker of a merge conflict that was not resolved"},
	{regexp.MustCompile("^```"), "this is a Markdown code fence, not YAML: remove it"},
	{regexp.MustCompile(`^[^"'#]*(\{\{|\{%|<%)`), templateMessage},
	{regexp.MustCompile(`^[ -]*\t`), "the line is indented with a tab: YAML allows only spaces"},
	{regexp.MustCompile(`^ *\x{00A0}`), spaceMessage},
	{regexp.MustCompile(`^[^"'#]*[:-]\x{00A0}`), "a no-break space follows the colon or dash: use a plain space"},
	{regexp.MustCompile(`^\s*(//|/\*)|[,{\["]\s+(//|/\*)\s`), "neither JSON nor YAML has // or /* comments: remove it"},
}

// explainYAML finds the line and the cause of the parser's error.
func explainYAML(p piece, err error) *Error {
	reported, message := cutParserError(err)
	if at := bytes.IndexFunc(p.text, isControl); at >= 0 && strings.HasPrefix(message, "control characters") {
		return problemAt(p.offset+countLines(p.text[:at])+1, "the line holds a control character, which YAML allows only as an escape in double quotes")
	}
	if strings.HasPrefix(message, "exceeded max depth") {
		return tooDeep(p.offset + max(reported, 1))
	}
	lines := slices.Collect(bytes.Lines(p.text))
	line := min(max(faultyLine(lines, reported, message), 1), len(lines))
	// The parser often notices a fault one line late, or later if it is on the first.
	for _, near := range []int{line, line - 1, 1} {
		for _, cause := range causes {
			if near > 0 && cause.line.Match(lines[near-1]) && (cause.message != templateMessage || !jsonKey.Match(p.text)) {
				return problemAt(p.offset+near, "%s", cause.message)
			}
		}
	}
	switch {
	case jsonKey.Match(p.text):
		return explainJSON(p)
	case strings.HasPrefix(message, "unknown anchor"):
		// The parser quotes the name, which may be a password that starts with a star.
		message = "an alias refers to an anchor that this document does not define; a string that starts with * needs quotes"
	case message == "found unexpected end of stream":
		message = "a quote is never closed"
	case message == "did not find expected key" || message == "did not find expected '-' indicator":
		message += "; check the indentation and the quotes"
	case strings.HasPrefix(message, "mapping values are not allowed"):
		message += `; check the indentation, and put a string that holds ": " in quotes`
	}
	return problemAt(p.offset+line, "broken YAML: %s", message)
}

func cutParserError(err error) (line int, message string) {
	match := parserError.FindStringSubmatch(err.Error())
	if match == nil {
		return 0, "it cannot be parsed"
	}
	line, _ = strconv.Atoi(match[1])
	return line, match[2]
}

// faultyLine corrects the parser, which names the line where the enclosing block
// starts, or none. The fault is on the last line of the shortest text that has it.
func faultyLine(lines [][]byte, reported int, message string) int {
	const searchable = 20_000
	switch {
	case strings.HasPrefix(message, "did not find expected ','") && reported > 0:
		return reported + 1 // where the bracket opens, which the parser counts from 0
	case message == "found unexpected end of stream" || message == "could not find expected ':'" || len(lines) > searchable:
		return reported
	}
	return 1 + sort.Search(len(lines), func(last int) bool {
		_, err := yamlTrees(bytes.Join(lines[:last+1], nil))
		if err == nil {
			return false
		}
		_, same := cutParserError(err)
		return same == message
	})
}

func isControl(r rune) bool {
	return r < ' ' && r != '\t' && r != '\n' || r >= 0x7F && r < 0xA0 && r != 0x85 || r == 0xFFFE || r == 0xFFFF
}
