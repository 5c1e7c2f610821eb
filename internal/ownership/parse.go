package ownership

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// A PathError reports a path that does not parse.
type PathError struct {
	// Text is the path as it was given.
	Text string
	// Offset is the byte in Text at which parsing stopped.
	Offset int
	// Problem says what was wrong there.
	Problem string
}

// Error shows the path with a caret under the place.
func (e *PathError) Error() string {
	shown := strings.Map(func(r rune) rune {
		if strconv.IsPrint(r) {
			return r
		}
		return utf8.RuneError
	}, e.Text)
	column := utf8.RuneCountInString(e.Text[:e.Offset])
	return fmt.Sprintf("bad path at column %d: %s\n  %s\n  %s^", column+1, e.Problem, shown, strings.Repeat(" ", column))
}

// ParsePath reads a path in the syntax that [Path] describes. Its errors are
// of type [*PathError].
func ParsePath(text string) (Path, error) {
	p := pathParser{text: text}
	var elements fieldpath.Path
	for p.err == nil && (p.at < len(text) || len(elements) == 0) {
		switch {
		case p.take(".[") || p.take("["):
			elements = append(elements, p.bracket())
		case p.take("."):
			elements = append(elements, p.field())
		case p.at == 0:
			p.fail("a path starts with a dot, as in .spec.replicas")
		default:
			p.fail(`expected "." or "["; write a key that has other characters as ["a.b/c"]`)
		}
	}
	if p.err != nil {
		return Path{}, p.err
	}
	return Path{elements}, nil
}

// MustParsePath is [ParsePath] for constants. It panics on a bad path.
func MustParsePath(text string) Path {
	path, err := ParsePath(text)
	if err != nil {
		panic(err)
	}
	return path
}

type pathParser struct {
	text string
	at   int
	err  *PathError
}

func (p *pathParser) fail(problem string) {
	if p.err == nil {
		p.err = &PathError{Text: p.text, Offset: p.at, Problem: problem}
	}
}

func (p *pathParser) take(token string) bool {
	if !strings.HasPrefix(p.text[p.at:], token) {
		return false
	}
	p.at += len(token)
	return true
}

// bare reads a run of word characters and of those in also.
func (p *pathParser) bare(also string) string {
	start := p.at
	for p.at < len(p.text) && isBare(p.text[p.at:p.at+1], also) {
		p.at++
	}
	return p.text[start:p.at]
}

func (p *pathParser) field() fieldpath.PathElement {
	name := p.bare("")
	if name == "" {
		p.fail("expected a field name")
	}
	return fieldpath.FieldNameElement(name)
}

// scalar reads a quoted or a bare word.
func (p *pathParser) scalar(what string) (text string, quoted bool) {
	rest := p.text[p.at:]
	switch {
	case strings.HasPrefix(rest, `"`):
		if literal, err := strconv.QuotedPrefix(rest); err == nil {
			p.at += len(literal)
			text, _ = strconv.Unquote(literal) // QuotedPrefix has checked it.
			return text, true
		}
		p.fail("this quoted text is not closed, or holds a bad escape")
	case strings.HasPrefix(rest, "'"):
		if text, _, closed := strings.Cut(rest[1:], "'"); closed {
			p.at += len(text) + len("''")
			return text, true
		}
		p.fail("this quoted text is not closed")
	default:
		text = p.bare("./:@+")
		if text == "" {
			p.fail("expected " + what)
		}
	}
	return text, false
}

// bracket reads what follows a "[", up to and including the "]".
func (p *pathParser) bracket() (element fieldpath.PathElement) {
	switch {
	case p.take("*"):
	case p.take("="):
		text, _ := p.scalar("a value")
		element = fieldpath.ValueElement(value.NewValueInterface(text))
	default:
		element = p.selector()
	}
	if !p.take("]") {
		p.fail(`expected "]"`)
	}
	return element
}

func (p *pathParser) selector() fieldpath.PathElement {
	start := p.at
	name, quoted := p.scalar(`*, an index, key=value or a "quoted key"`)
	if !strings.HasPrefix(p.text[p.at:], "=") {
		if quoted {
			return fieldpath.FieldNameElement(name)
		}
		index, err := strconv.ParseUint(name, 10, 31)
		if err != nil && p.err == nil {
			p.at = start
			p.fail(fmt.Sprintf("write [name=%s] for a list item or [%q] for a key, and put the whole path in single quotes for your shell",
				name, name))
		}
		return fieldpath.IndexElement(int(index))
	}
	var keys value.FieldList
	for p.err == nil {
		if !p.take("=") {
			p.fail(`expected "="`)
		}
		text, _ := p.scalar("a value")
		keys = append(keys, value.Field{Name: name, Value: value.NewValueInterface(text)})
		if !p.take(",") {
			break
		}
		p.take(" ")
		name, _ = p.scalar("a field name")
	}
	return fieldpath.PathElement{Key: &keys}
}
