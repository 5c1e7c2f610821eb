package inspect

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// A yamlPrinter lays nodes out as kubectl does, and notes which field each line
// shows, which a YAML encoder cannot say.
type yamlPrinter struct {
	fields map[*node]*Field
	// narrowed leaves out the nodes that lead to none of the fields.
	narrowed bool
}

func (p yamlPrinter) print(root *node) []Line { return p.children(root, "") }

// children returns the lines of what is in parent.
func (p yamlPrinter) children(parent *node, indent string) []Line {
	var lines []Line
	wanted := !p.narrowed || p.fields[parent] != nil
	for _, n := range parent.children {
		own := p.node(n, indent)
		if len(own) == 0 && tree.IsKey(n.path) {
			own = valueLines(indent, yamlScalar(*n.element().FieldName)+":", n.value, nil)
		} else {
			wanted = wanted || len(own) > 0
		}
		lines = append(lines, own...)
	}
	if !wanted {
		return nil
	}
	return lines
}

func (p yamlPrinter) node(n *node, indent string) []Line {
	field, head := p.fields[n], "-"
	if name := n.element().FieldName; name != nil {
		head = yamlScalar(*name) + ":"
	}
	if len(n.children) == 0 {
		if p.narrowed && field == nil {
			return nil
		}
		return valueLines(indent, head, n.value, field)
	}
	inner := p.children(n, indentBelow(indent, head, n.value))
	switch {
	case len(inner) == 0 && field == nil:
		return nil
	case head == "-" && len(inner) > 0 && (field == nil || inner[0].Field != nil && slices.Equal(field.Owners, inner[0].Field.Owners)):
		// An item shares its first line, unless that would hide one of its owners.
		return withDash(indent, inner)
	}
	return append([]Line{{indent + head, field}}, inner...)
}

// indentBelow does not indent a list under its key.
func indentBelow(indent, head string, v any) string {
	if _, isList := v.([]any); isList && head != "-" {
		return indent
	}
	return indent + "  "
}

func withDash(indent string, lines []Line) []Line {
	lines[0].Text = indent + "-" + lines[0].Text[len(indent)+1:]
	return lines
}

// valueLines lays out a value that is one field as a whole.
func valueLines(indent, head string, v any, field *Field) []Line {
	var inner []Line
	switch v := v.(type) {
	case tree.Map:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			inner = append(inner, valueLines(indent+"  ", yamlScalar(name)+":", v[name], field)...)
		}
	case []any:
		for _, item := range v {
			inner = append(inner, valueLines(indentBelow(indent, head, v), "-", item, field)...)
		}
	case string:
		if fitsBlock(v) {
			return blockLines(indent, head, v, field)
		}
		return []Line{{indent + head + " " + yamlScalar(v), field}}
	}
	switch {
	case len(inner) == 0:
		return []Line{{indent + head + " " + string(encodeValue(v)), field}}
	case head == "-":
		return withDash(indent, inner)
	}
	return append([]Line{{indent + head, field}}, inner...)
}

func fitsBlock(text string) bool {
	return strings.Contains(text, "\n") && !strings.HasSuffix(text, "\n\n") && !strings.ContainsAny(text[:1], " \t\n") &&
		utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && r != '\t' && !unicode.IsPrint(r) })
}

func blockLines(indent, head, text string, field *Field) []Line {
	text, ended := strings.CutSuffix(text, "\n")
	lines := []Line{{indent + head + " |", field}}
	if !ended {
		lines[0].Text += "-"
	}
	for line := range strings.SplitSeq(text, "\n") {
		lines = append(lines, Line{Text: indent + "  " + line})
	}
	return lines
}

// plainWord is too long to be a boolean or null, and cannot be a number.
var plainWord = regexp.MustCompile(`^[A-Za-z/][\w./-]{5,}$`)

func yamlScalar(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	quoted := strconv.Quote(text)
	if len(quoted) == len(text)+2 && text != "<<" {
		if encoded, err := yaml.Marshal(text); err == nil && string(encoded) == text+"\n" {
			return text
		}
	}
	return quoted // Go's escapes are YAML's too.
}
