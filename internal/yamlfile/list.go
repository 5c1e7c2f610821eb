package yamlfile

import (
	"bytes"
	"encoding/json"
	"slices"
)

// longList is the size from which a list is read item by item. A dump of a whole
// cluster is one document.
const longList = 64 << 10

// list is a document that is a list, or has one under "items", cut into pieces.
type list struct {
	// frame is the document with an empty list. It has no text for a bare list.
	frame piece
	// A YAML item keeps its dash, so it parses as a list of one.
	items []piece
}

func splitList(p piece) (list, bool) {
	if p.isJSON {
		return splitJSONList(p)
	}
	return splitYAMLList(p)
}

func (r *reader) readList(l list) (Document, *Error) {
	if len(l.items) > maxDocuments {
		return Document{}, pastLimit(l.items[maxDocuments].offset+1, "the list has more than the limit of %d items", maxDocuments)
	}
	items, lines := make([]any, len(l.items)), make([]int, len(l.items))
	problems := make([]*Error, len(l.items))
	Parallel(len(l.items), func(i int) {
		if problems[i] = r.budget.exceeded(); problems[i] == nil {
			items[i], lines[i], problems[i] = r.readItem(l.items[i])
		}
	})
	for _, problem := range problems {
		if problem != nil {
			return Document{}, problem
		}
	}
	if l.frame.text == nil {
		return Document{File: r.file, Line: l.frame.offset + 1, Value: items, ItemLines: lines}, nil
	}
	l.frame.isFrame = true
	frames, problem := r.readPiece(l.frame)
	if problem != nil {
		return Document{}, problem
	}
	if len(frames) == 1 {
		if object, ok := frames[0].Value.(map[string]any); ok && object["items"] != nil {
			object["items"], frames[0].ItemLines = items, lines
			return frames[0], nil
		}
	}
	return Document{}, problemAt(l.frame.offset+1, "this list cannot be read item by item")
}

func (r *reader) readItem(p piece) (value any, line int, problem *Error) {
	documents, problem := r.readPiece(p)
	switch {
	case problem != nil || p.isJSON && len(documents) == 0:
		return nil, p.offset + 1, problem
	case p.isJSON:
		return documents[0].Value, documents[0].Line, nil
	case len(documents) == 1:
		if one, ok := documents[0].Value.([]any); ok && len(one) == 1 {
			return one[0], documents[0].ItemLines[0], nil
		}
	}
	return nil, 0, problemAt(p.offset+1, "this item cannot be read by itself")
}

// splitYAMLList goes by indentation alone. A cut that falls inside a quoted string
// leaves a piece that does not parse, and the caller then reads the whole.
func splitYAMLList(p piece) (list, bool) {
	head, ok := yamlListHead(p.text)
	if !ok {
		return list{}, false
	}
	var l list
	start, at, indent := 0, len(head), -1
	offset := p.offset + countLines(head)
	for line := range bytes.Lines(p.text[at:]) {
		depth := len(line) - len(bytes.TrimLeft(line, " "))
		if isItem(line[depth:]) && (indent < 0 || depth == indent) && len(l.items) <= maxDocuments {
			start, indent = at, depth
			l.items = append(l.items, piece{offset: offset})
		} else if !isBlank(line) && (indent < 0 || depth <= indent) {
			break
		}
		at, offset = at+len(line), offset+1
		if indent >= 0 {
			l.items[len(l.items)-1].text = p.text[start:at]
		}
	}
	tail := p.text[at:]
	switch {
	case len(l.items) == 0:
		return list{}, false
	case len(l.items) > maxDocuments:
		return l, true
	case len(head) == 0:
		l.frame.offset = l.items[0].offset
		return l, len(tail) == 0
	}
	// The frame keeps the list's line feeds, so that the lines after it keep their numbers.
	gap := bytes.Repeat([]byte("\n"), min(countLines(p.text[len(head):at]), longList))
	l.frame = piece{text: slices.Concat(head[:len(head)-1], []byte(" []\n"), gap, tail), offset: p.offset}
	// With an alias or a merge key, the frame could depend on the items, and with
	// quotes or brackets before it, the "items:" line could be part of a value.
	return l, !bytes.ContainsAny(l.frame.text, "*<") && parses(piece{text: head})
}

// yamlListHead returns the text up to and with the line "items:", or none for a bare list.
func yamlListHead(text []byte) ([]byte, bool) {
	at, first := 0, true
	for line := range bytes.Lines(text) {
		at += len(line)
		switch {
		case string(line) == "items:\n":
			return text[:at], true
		case first && isItem(bytes.TrimLeft(line, " ")):
			return nil, true
		}
		first = first && isBlank(line)
	}
	return nil, false
}

func isItem(line []byte) bool {
	return len(line) > 1 && line[0] == '-' && (line[1] == ' ' || line[1] == '\n')
}

func parses(p piece) bool {
	if checkSize(p) != nil {
		return false
	}
	_, err := yamlTrees(p.text)
	return err == nil
}

func splitJSONList(p piece) (list, bool) {
	c := newJSONCutter(p)
	opening, err := c.Token()
	inObject := opening == json.Delim('{')
	if inObject {
		for key, keyErr := c.Token(); key != "items"; key, keyErr = c.Token() {
			if _, err := c.next(); keyErr != nil || err != nil {
				return list{}, false
			}
		}
		opening, err = c.Token()
	}
	if err != nil || opening != json.Delim('[') {
		return list{}, false
	}
	start := int(c.InputOffset())
	l := list{frame: piece{offset: c.advance(start), isJSON: true}}
	for c.More() && len(l.items) <= maxDocuments {
		item, err := c.next()
		if err != nil {
			return list{}, false
		}
		l.items = append(l.items, item)
	}
	if len(l.items) > maxDocuments {
		return l, true
	}
	if !inObject {
		return l, string(bytes.TrimSpace(p.text[c.at:])) == "]"
	}
	gap := bytes.Repeat([]byte("\n"), min(c.offset-l.frame.offset, longList))
	l.frame.text, l.frame.offset = slices.Concat(p.text[:start], gap, p.text[c.at:]), p.offset
	return l, true
}
