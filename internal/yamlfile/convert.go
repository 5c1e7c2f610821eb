package yamlfile

import (
	"bytes"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// converter turns one tree into a value. After a problem it returns nil for everything.
type converter struct {
	piece
	budget  *budget
	problem *Error
	values  int
	// alias is the outermost alias that is being expanded.
	alias *yaml.Node
	// lines is set only for text that may hold the tag "!".
	lines [][]rune
}

func convert(p piece, root *yaml.Node, budget *budget) (any, *Error) {
	c := converter{piece: p, budget: budget}
	if !p.isJSON && (bytes.Contains(p.text, []byte("! ")) || bytes.Contains(p.text, []byte("!\n")) || bytes.Contains(p.text, []byte("!\t"))) {
		for line := range strings.Lines(lineBreaks.Replace(string(p.text))) {
			c.lines = append(c.lines, []rune(line))
		}
	}
	value := c.value(root, 0)
	if c.problem != nil {
		return nil, c.problem
	}
	return value, budget.spendValues(c.values, p.offset+root.Line)
}

func (c *converter) fail(node *yaml.Node, format string, args ...any) {
	if c.problem == nil {
		c.problem = problemAt(c.offset+node.Line, format, args...)
	}
}

func (c *converter) value(node *yaml.Node, depth int) any {
	c.values++
	if c.problem == nil && c.alias != nil {
		c.problem = c.budget.spendOnAlias(len(node.Value), c.offset+c.alias.Line)
	}
	switch {
	case c.problem != nil:
		return nil
	case node.Kind == yaml.ScalarNode:
		return c.scalar(node)
	case node.Kind == yaml.AliasNode:
		outer := c.alias
		if outer == nil {
			c.alias = node
		}
		value := c.value(node.Alias, depth)
		c.alias = outer
		return value
	case depth >= maxDepth:
		c.problem = tooDeep(c.offset + node.Line)
		if c.alias != nil {
			c.problem.Message += ": does an anchor hold an alias of itself?"
		}
		return nil
	case node.Kind == yaml.MappingNode:
		return c.mapping(node, depth)
	}
	items := make([]any, len(node.Content))
	for i, item := range node.Content {
		items[i] = c.value(item, depth+1)
	}
	return items
}

func (c *converter) mapping(node *yaml.Node, depth int) map[string]any {
	object := make(map[string]any, len(node.Content)/2)
	// merged holds the keys that only a merge has set, which a later key may set again.
	var merged map[string]bool
	for i := 0; i+1 < len(node.Content) && c.problem == nil; i += 2 {
		keyNode, valueNode := node.Content[i], node.Content[i+1]
		if c.isMergeKey(keyNode) {
			if merged == nil {
				merged = map[string]bool{}
			}
			c.merge(object, merged, keyNode, c.mergedFields(valueNode, depth))
			continue
		}
		key, value := c.key(keyNode), c.value(valueNode, depth+1)
		// A frame's list has been emptied, so it cannot be compared.
		whole := !c.isFrame || depth > 0 || key != "items"
		if first, repeated := object[key]; repeated && !merged[key] && (!whole || !reflect.DeepEqual(first, value)) {
			c.repeatedKey(node, i, key)
		}
		delete(merged, key)
		object[key] = value
	}
	return object
}

func (c *converter) isMergeKey(key *yaml.Node) bool {
	return key.Value == "<<" && key.Kind == yaml.ScalarNode && (key.Tag == "!!merge" || c.hasBareTag(key))
}

// mergedFields returns what a merge key brings. Of several sources the first wins.
func (c *converter) mergedFields(from *yaml.Node, depth int) map[string]any {
	sources := []*yaml.Node{from}
	if from.Kind == yaml.SequenceNode {
		sources = from.Content
	}
	all := map[string]any{}
	for _, source := range slices.Backward(sources) {
		fields, ok := c.value(source, depth+1).(map[string]any)
		if !ok {
			c.fail(source, "the merge key << takes a mapping or a list of mappings")
		}
		maps.Copy(all, fields)
	}
	return all
}

// merge refuses to change a value that is written above the merge key. In YAML the written
// value wins and in kubectl the merged one, so either would surprise somebody.
func (c *converter) merge(object map[string]any, merged map[string]bool, mergeKey *yaml.Node, fields map[string]any) {
	var clashes []string
	for key, value := range fields {
		if written, set := object[key]; !set {
			merged[key] = true
		} else if !merged[key] && !reflect.DeepEqual(written, value) {
			clashes = append(clashes, key)
		}
		object[key] = value
	}
	if clashes != nil {
		c.fail(mergeKey, "the merge key << gives the key %.80q another value than the one above it, and kubectl and YAML "+
			"disagree on which wins: move << to the top of its mapping, or remove the key", slices.Min(clashes))
	}
}

func (c *converter) repeatedKey(mapping *yaml.Node, index int, key string) {
	hint, firstLines := "", map[string]int{}
	for i := 0; i <= index; i += 2 {
		name := c.key(mapping.Content[i])
		if firstLines[name] == 0 {
			firstLines[name] = c.offset + mapping.Content[i].Line
		} else if name == "apiVersion" || name == "kind" {
			hint = `: is a "---" missing between two objects?`
		}
	}
	c.fail(mapping.Content[index], "the key %.80q is repeated (first on line %d) with another value%s", key, firstLines[key], hint)
}

func (c *converter) key(node *yaml.Node) string {
	switch target := unalias(node); {
	case target.Kind == yaml.MappingNode && target.Style&yaml.FlowStyle != 0:
		// To YAML, {{ .Values.name }} is a mapping whose key is a mapping.
		c.fail(node, templateMessage)
		return ""
	case target.Kind != yaml.ScalarNode:
		c.fail(node, "a key must be a string, not a list or a mapping")
		return ""
	case target.Style == 0 && strings.HasPrefix(target.Value, "\u00a0"):
		c.fail(node, spaceMessage)
		return ""
	case c.problem == nil && (c.alias != nil || target != node):
		c.problem = c.budget.spendOnAlias(len(target.Value), c.offset+node.Line)
	}
	node = unalias(node)
	if c.isString(node) {
		return node.Value
	}
	key, ok := keyText(c.resolve(node))
	if !ok {
		c.fail(node, "this key is not a string: put it in quotes")
	}
	return key
}

func (c *converter) scalar(node *yaml.Node) any {
	if c.isString(node) {
		return node.Value
	}
	value, ok := jsonValue(c.resolve(node))
	if !ok {
		c.fail(node, "Kubernetes has no infinity and no NaN: put the value in quotes if it is a string")
	}
	return value
}

func (c *converter) isString(node *yaml.Node) bool {
	if node.Style&yaml.TaggedStyle != 0 {
		return false
	}
	return node.Style != 0 || !mayResolve(node.Value) || c.hasBareTag(node)
}

func (c *converter) resolve(node *yaml.Node) any {
	if node.Style&yaml.TaggedStyle == 0 {
		return resolvePlain(node.Value)
	}
	value, ok := resolveTagged(node.Tag, node.Value)
	if !ok {
		c.fail(node, "the value is not a valid %s", node.Tag)
	}
	return value
}

// lineBreaks makes line feeds of all that the parser counts as the end of a line.
var lineBreaks = strings.NewReplacer("\u0085", "\n", "\u2028", "\n", "\u2029", "\n")

// hasBareTag finds the tag "!", which makes a scalar a string. The parser drops it
// from the tree, but a node's position is that of its tag or its anchor.
func (c *converter) hasBareTag(node *yaml.Node) bool {
	if node.Line > len(c.lines) || node.Style&yaml.TaggedStyle != 0 {
		return false
	}
	line := c.lines[node.Line-1]
	at := node.Column - 1
	if node.Anchor != "" && at < len(line) && line[at] == '&' {
		for at += 1 + len(node.Anchor); at < len(line) && (line[at] == ' ' || line[at] == '\t'); {
			at++
		}
	}
	return at < len(line) && line[at] == '!'
}
