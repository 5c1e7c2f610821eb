package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
)

// split cuts a file into its documents, so that they can be parsed in parallel and
// one that is broken does not hide the rest.
func split(text []byte) ([]piece, *Error) {
	var pieces []piece
	for document := range yamlDocuments(text) {
		if values, ok := jsonValues(document); ok {
			pieces = append(pieces, values...)
		} else {
			pieces = append(pieces, document)
		}
		if len(pieces) > maxDocuments {
			return nil, tooManyDocuments(pieces[maxDocuments].offset + 1)
		}
	}
	return pieces, nil
}

// yamlDocuments cuts at each "---" that starts a line, which ends a document even
// inside a block scalar.
func yamlDocuments(text []byte) func(yield func(piece) bool) {
	return func(yield func(piece) bool) {
		start, offset, at, number := 0, 0, 0, 0
		hasContent := false
		for line := range bytes.Lines(text) {
			if isMarker, alone := documentMarker(line); isMarker {
				if hasContent && !yield(piece{text: text[start:at], offset: offset}) {
					return
				}
				start, offset, hasContent = at, number, !alone
				if alone {
					start, offset = at+len(line), number+1
				}
			} else if !hasContent {
				hasContent = !isBlank(line) && !bytes.HasPrefix(line, []byte("%YAML "))
			}
			at, number = at+len(line), number+1
		}
		if hasContent {
			yield(piece{text: text[start:], offset: offset})
		}
	}
}

// documentMarker reports whether a line starts a document, and whether it holds
// nothing else but a comment.
func documentMarker(line []byte) (isMarker, alone bool) {
	rest, found := bytes.CutPrefix(line, []byte("---"))
	if !found {
		return false, false
	}
	if isBlank(rest) {
		return true, true
	}
	return rest[0] == ' ' || rest[0] == '\t', false
}

// isBlank reports whether a line holds only white space or a comment.
func isBlank(line []byte) bool {
	line = bytes.TrimLeft(line, " \t\n")
	return len(line) == 0 || line[0] == '#'
}

func looksLikeJSON(text []byte) bool {
	text = bytes.TrimLeft(text, " \t\n")
	return len(text) > 0 && (text[0] == '{' || text[0] == '[')
}

// jsonValues cuts a stream of JSON values. Text that is not JSON may still be YAML in
// flow style, unless it is a stream: then the rest is kept as JSON, to fail as such.
func jsonValues(p piece) ([]piece, bool) {
	if !looksLikeJSON(p.text) {
		return nil, false
	}
	if json.Valid(p.text) {
		return []piece{{text: p.text, offset: p.offset, isJSON: true}}, true
	}
	var values []piece
	for stream := newJSONCutter(p); len(values) <= maxDocuments; {
		value, err := stream.next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			rest := piece{text: p.text[stream.at:], offset: stream.offset, isJSON: true}
			return append(values, rest), len(values) > 0 && looksLikeJSON(rest.text)
		}
		values = append(values, value)
	}
	return values, true
}

// jsonCutter walks JSON text and cuts values out of it without decoding them.
type jsonCutter struct {
	*json.Decoder
	text []byte
	// offset is the number of the file's lines before text[at].
	at, offset int
}

func newJSONCutter(p piece) *jsonCutter {
	return &jsonCutter{Decoder: json.NewDecoder(bytes.NewReader(p.text)), text: p.text, offset: p.offset}
}

func (c *jsonCutter) next() (piece, error) {
	var length jsonLength
	if err := c.Decode(&length); err != nil {
		return piece{}, err
	}
	end := int(c.InputOffset())
	value := piece{text: c.text[end-int(length) : end], offset: c.advance(end - int(length)), isJSON: true}
	c.advance(end)
	return value, nil
}

// advance moves on to a later place in the text, and returns the lines before it.
func (c *jsonCutter) advance(to int) int {
	c.at, c.offset = to, c.offset+countLines(c.text[c.at:to])
	return c.offset
}

// jsonLength measures a value, where json.RawMessage would copy it.
type jsonLength int

func (l *jsonLength) UnmarshalJSON(text []byte) error {
	*l = jsonLength(len(text))
	return nil
}
