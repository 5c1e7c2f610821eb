package yamlfile

import "strings"

// quick reads the plain block style in which most manifests are written, several times
// as fast as the full parser, which would take a large share of a run that changes
// nothing. It gives up at anything else and at every mistake, and leaves the whole
// document to the full parser. FuzzQuick holds the two together.
type quick struct {
	// line is what is left of the current line, which starts at column indent.
	// At the end of the text, indent is -1.
	line   string
	indent int
	number int
	// rest is the text after the current line.
	rest string
	// text is the whole document.
	text   string
	shared *sharedMappings

	values    int
	itemLines []int
	gaveUp    bool
}

func readQuickly(p piece, shared *sharedMappings) (document Document, values int, ok bool) {
	for _, b := range p.text {
		if b < ' ' && b != '\n' || b > '~' {
			return Document{}, 0, false
		}
	}
	q := quick{text: string(p.text), number: p.offset, shared: shared}
	q.rest = q.text
	q.advance()
	document.Line = q.number
	document.Value = q.block(0)
	document.ItemLines = q.itemLines
	if object, ok := document.Value.(map[string]any); ok && object["items"] != nil {
		q.giveUp()
	}
	return document, q.values, !q.gaveUp && q.indent < 0
}

func (q *quick) giveUp() any {
	q.gaveUp, q.indent, q.line, q.rest = true, -1, "", ""
	return nil
}

// advance moves to the next line that has content.
func (q *quick) advance() {
	for q.rest != "" {
		var line string
		line, q.rest, _ = strings.Cut(q.rest, "\n")
		q.number++
		if q.line = trimSpaces(line); q.line != "" && q.line[0] != '#' {
			q.indent = len(line) - len(q.line)
			return
		}
	}
	q.line, q.indent = "", -1
}

func (q *quick) block(depth int) any {
	switch {
	case depth >= maxDepth-2 || q.indent < 0:
		return q.giveUp()
	case strings.HasPrefix(q.line, "- "):
		return q.sequence(depth)
	}
	start, indent := q.position(), q.indent
	value := q.mapping(depth)
	if mapping, ok := value.(map[string]any); ok && depth > 0 && !q.gaveUp {
		return q.shared.share(mappingText{strings.TrimRight(q.text[start:q.position()], " "), indent}, mapping)
	}
	return value
}

// position is where the rest of the current line starts in the text. Every line ends in a line feed.
func (q *quick) position() int {
	if q.indent < 0 {
		return len(q.text)
	}
	return max(len(q.text)-len(q.rest)-len("\n")-len(q.line), 0)
}

func (q *quick) mapping(depth int) any {
	object, indent := map[string]any{}, q.indent
	for q.indent >= indent {
		key, value, ok := cutKey(q.line)
		if _, repeated := object[key]; !ok || repeated || q.indent > indent {
			return q.giveUp()
		}
		q.values++
		if value != "" && value[0] != '#' {
			object[key] = q.inline(value, indent)
			continue
		}
		q.advance()
		if q.indent > indent || q.indent == indent && strings.HasPrefix(q.line, "- ") {
			object[key] = q.block(depth + 1)
		} else {
			object[key] = nil
		}
	}
	return object
}

func (q *quick) sequence(depth int) any {
	var items []any
	for indent := q.indent; q.indent > indent || q.indent == indent && strings.HasPrefix(q.line, "- "); {
		item := trimSpaces(q.line[1:])
		if item == "" || q.indent > indent {
			return q.giveUp()
		}
		q.values++
		if depth == 0 {
			q.itemLines = append(q.itemLines, q.number)
		}
		if _, _, isMapping := cutKey(item); isMapping {
			q.line, q.indent = item, indent+len(q.line)-len(item)
			items = append(items, q.block(depth+1))
		} else {
			items = append(items, q.inline(item, indent))
		}
	}
	return items
}

// inline reads a value that starts on the current line, and moves past it.
func (q *quick) inline(text string, parentIndent int) any {
	var value any
	var after string
	ok := true
	switch {
	case text == "|" || text == "|-":
		value, ok = q.literal(parentIndent, text == "|")
	case strings.HasPrefix(text, "{}"):
		value, after = map[string]any{}, text[2:]
	case text[0] == '[':
		value, after, ok = q.flowSequence(text[1:])
	case text[0] == '"' || text[0] == '\'':
		value, after, ok = cutQuoted(text)
	default:
		text, _, _ = strings.Cut(text, " #")
		text = strings.TrimRight(text, " ")
		value, ok = plainValue(text)
		ok = ok && !strings.Contains(text, ": ") && !strings.HasSuffix(text, ":")
	}
	if comment := trimSpaces(after); !ok || comment != "" && (comment[0] != '#' || comment == after) {
		return q.giveUp()
	}
	q.advance()
	return value
}

func (q *quick) literal(parentIndent int, keepLineFeed bool) (string, bool) {
	content := trimSpaces(q.rest)
	indent := len(q.rest) - len(content)
	if indent <= parentIndent || content == "" || content[0] == '\n' {
		return "", false
	}
	var text []byte
	for q.rest != "" {
		line, rest, _ := strings.Cut(q.rest, "\n")
		margin := min(indent, len(line))
		if trimSpaces(line[:margin]) != "" {
			break
		}
		text = append(append(text, line[margin:]...), '\n')
		q.rest, q.number = rest, q.number+1
	}
	end := len(text)
	for text[end-1] == '\n' {
		end--
	}
	if keepLineFeed {
		end++
	}
	return string(text[:end]), true
}

// flowSequence reads scalars up to a closing bracket on the same line.
func (q *quick) flowSequence(text string) (items []any, after string, ok bool) {
	for items = []any{}; ; q.values++ {
		var item any
		switch text = trimSpaces(text); {
		case text == "":
			return nil, "", false
		case text[0] == ']':
			return items, text[1:], true
		case text[0] == '"' || text[0] == '\'':
			item, text, ok = cutQuoted(text)
		default:
			end := max(strings.IndexAny(text, " ,:?#[]{}"), 0)
			item, ok = plainValue(text[:end])
			text = text[end:]
		}
		if text = trimSpaces(text); !ok || text == "" || text[0] != ',' && text[0] != ']' {
			return nil, "", false
		}
		items, text = append(items, item), strings.TrimPrefix(text, ",")
	}
}

func cutKey(line string) (key, value string, ok bool) {
	// The full parser looks no further than 1,024 bytes for a key's colon.
	const longestKey = 1000
	key, value, ok = strings.Cut(line, ": ")
	if !ok {
		key, ok = strings.CutSuffix(line, ":")
	}
	if !ok || key == "" || len(key) > longestKey {
		return "", "", false
	}
	if key[0] == '"' || key[0] == '\'' {
		key, after, ok := cutQuoted(key)
		return key, trimSpaces(value), ok && after == ""
	}
	ok = startsPlain(key) && key[0] != '-' && !strings.HasPrefix(key, "...") && !strings.Contains(key, " ")
	return key, trimSpaces(value), ok && (!mayResolve(key) || resolvePlain(key) == any(key))
}

// cutQuoted takes no escapes. A doubled single quote fails as text after the string.
func cutQuoted(text string) (value, after string, ok bool) {
	value, after, ok = strings.Cut(text[1:], text[:1])
	return value, after, ok && (text[0] == '\'' || !strings.Contains(value, `\`))
}

func plainValue(text string) (any, bool) {
	switch {
	case !startsPlain(text):
		return nil, false
	case mayResolve(text):
		return jsonValue(resolvePlain(text))
	}
	return text, true
}

// startsPlain is false for every character that can mean something at a scalar's start.
func startsPlain(text string) bool {
	if text == "" || text == "-" || strings.HasPrefix(text, "- ") {
		return false
	}
	return strings.IndexByte("?:,[]{}#&*!|>'\"%@`<", text[0]) < 0
}

func trimSpaces(text string) string {
	for text != "" && text[0] == ' ' {
		text = text[1:]
	}
	return text
}
