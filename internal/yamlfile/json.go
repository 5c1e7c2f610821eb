package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// parseJSON builds the tree that the YAML parser would, which refuses some JSON:
// surrogate pairs, long keys, and tabs in some places.
func parseJSON(p piece) ([]*yaml.Node, *Error) {
	c := newJSONCutter(piece{text: p.text})
	c.UseNumber()
	var root yaml.Node
	for open := []*yaml.Node{&root}; len(root.Content) == 0 || len(open) > 1; {
		token, err := c.Token()
		if err != nil {
			return nil, explainJSON(p)
		}
		node := &yaml.Node{Kind: yaml.ScalarNode, Line: c.advance(int(c.InputOffset())) + 1}
		switch token := token.(type) {
		case json.Delim:
			if token == '}' || token == ']' {
				open = open[:len(open)-1]
				continue
			}
			node.Kind = yaml.MappingNode
			if token == '[' {
				node.Kind = yaml.SequenceNode
			}
		case string:
			node.Value, node.Style = token, yaml.DoubleQuotedStyle
		case json.Number:
			node.Value, node.Style, node.Tag = string(token), yaml.TaggedStyle, "!!float"
			if _, err := token.Int64(); err == nil {
				node.Tag = "!!int"
			}
		case bool:
			node.Value = strconv.FormatBool(token)
		}
		parent := open[len(open)-1]
		parent.Content = append(parent.Content, node)
		if node.Kind != yaml.ScalarNode {
			open = append(open, node)
			if len(open) > maxDepth+1 {
				return nil, tooDeep(p.offset + node.Line)
			}
		}
	}
	return root.Content, nil
}

// quotedCharacter is the piece of a value that encoding/json puts in its errors.
var quotedCharacter = regexp.MustCompile(`invalid character '.+?'( in literal .*)?`)

func explainJSON(p piece) *Error {
	var length jsonLength
	syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(p.text, &length))
	if !ok {
		return problemAt(p.offset+1, "broken JSON")
	}
	before := bytes.TrimRight(p.text[:syntax.Offset], " \t\n")
	return problemAt(p.offset+countLines(before)+1, "broken JSON: %s", quotedCharacter.ReplaceAllString(syntax.Error(), "unexpected character"))
}
