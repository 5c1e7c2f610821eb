// Package yamlfile is the one reader of the YAML and JSON that users hand us.
//
// [Parse] turns text into documents whose values mean what they mean to kubectl.
// [Decode] fills a struct from a configuration file, strictly. Both
// accept files as editors and shells save them, refuse what is past the limits in
// limits.go, and report every problem with its line. No error quotes a value, because
// it may be a Secret's.
package yamlfile

import (
	"bytes"
	"runtime"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/fieldwarden/fieldwarden/internal/parallel"
)

// Document is one YAML document, or one value of a JSON stream.
type Document struct {
	// File is the name that errors give to the text.
	File string
	// Line is where the content starts, after any comments.
	Line int
	// Value is made of map[string]any, []any, string, int64, float64, bool and nil.
	// From [Parse], no two parts of it share memory, even where the text used an alias.
	Value any
	// ItemLines has the line of each item, if Value or its "items" is a list.
	ItemLines []int

	// root is kept only for a configuration file. A tree takes several times the
	// memory of its value, which is too much to keep for every manifest.
	root *yaml.Node
	// offset is the number of the file's lines before those that root counts.
	offset int
}

// Parse reads all documents of a file, but for empty ones. A broken document does not
// hide the others: they are returned beside the error, which is an [Errors].
func Parse(file string, data []byte) ([]Document, error) {
	r := &reader{file: file}
	documents, problems := r.read(data)
	return documents, problems.Err()
}

// reader reads one file.
type reader struct {
	file      string
	keepTrees bool
	budget    budget
	shared    *sharedMappings
}

// piece is a part of a file that can be parsed by itself.
type piece struct {
	text []byte
	// offset is the number of the file's lines before the piece.
	offset int
	isJSON bool
	// isFrame marks what is left of a long list when its items have been cut out.
	isFrame bool
}

func (r *reader) read(data []byte) ([]Document, Errors) {
	text, problem := decodeText(data)
	var pieces []piece
	if problem == nil {
		pieces, problem = split(text)
	}
	if problem != nil {
		problem.File = r.file
		return nil, Errors{problem}
	}

	type result struct {
		documents []Document
		problem   *Error
	}
	results := make([]result, len(pieces))
	Parallel(len(pieces), func(i int) {
		if r.budget.exceeded() == nil {
			results[i].documents, results[i].problem = r.readDocument(pieces[i])
		}
	})
	if problem := r.budget.exceeded(); problem != nil {
		problem.File = r.file
		return nil, Errors{problem}
	}
	documents := make([]Document, 0, len(pieces))
	var problems Errors
	for _, result := range results {
		documents = append(documents, result.documents...)
		if result.problem != nil {
			result.problem.File = r.file
			problems = append(problems, result.problem)
		}
	}
	return documents, problems
}

// readDocument reads a long list item by item, so that the limits on one object
// apply to each item, and no tree of the whole is ever built.
func (r *reader) readDocument(p piece) ([]Document, *Error) {
	if len(p.text) >= longList && !r.keepTrees {
		if list, ok := splitList(p); ok {
			document, problem := r.readList(list)
			if problem == nil {
				return []Document{document}, nil
			}
			// Items that refer to each other's anchors can only be read together.
			if p.isJSON || checkSize(p) != nil {
				return nil, problem
			}
		}
	}
	return r.readPiece(p)
}

func (r *reader) readPiece(p piece) ([]Document, *Error) {
	if problem := checkSize(p); problem != nil {
		return nil, problem
	}
	if !p.isJSON && !r.keepTrees {
		if document, values, ok := readQuickly(p, r.shared); ok {
			document.File = r.file
			return []Document{document}, r.budget.spendValues(values, document.Line)
		}
	}
	return r.readFully(p)
}

func (r *reader) readFully(p piece) ([]Document, *Error) {
	parse := parseYAML
	if p.isJSON {
		parse = parseJSON
	}
	roots, problem := parse(p)
	if problem != nil {
		return nil, problem
	}
	var documents []Document
	for _, root := range roots {
		value, problem := convert(p, root, &r.budget)
		if problem != nil {
			return nil, problem
		}
		if value == nil {
			continue
		}
		document := Document{File: r.file, Line: p.offset + root.Line, Value: value, ItemLines: itemLines(p, root)}
		if r.keepTrees {
			document.root, document.offset = root, p.offset
		}
		documents = append(documents, document)
	}
	return documents, nil
}

func itemLines(p piece, list *yaml.Node) []int {
	if list.Kind == yaml.MappingNode {
		_, list = child(list, "items")
	}
	if list == nil || list.Kind != yaml.SequenceNode {
		return nil
	}
	lines := make([]int, len(list.Content))
	for i, item := range list.Content {
		lines[i] = p.offset + item.Line
	}
	return lines
}

// child returns the value under a key or an index, and the node whose line stands for it.
func child(parent *yaml.Node, step string) (place, value *yaml.Node) {
	if parent.Kind == yaml.SequenceNode {
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(parent.Content) {
			return parent.Content[i], unalias(parent.Content[i])
		}
		return nil, nil
	}
	for i := 0; i+1 < len(parent.Content); i += 2 {
		if parent.Content[i].Value == step {
			return parent.Content[i], unalias(parent.Content[i+1])
		}
	}
	return nil, nil
}

func unalias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// Parallel calls do(0) to do(n-1) on all processors, and waits for them.
func Parallel(n int, do func(i int)) { parallel.Each(min(runtime.GOMAXPROCS(0), maxWorkers), n, do) }

func countLines(text []byte) int { return bytes.Count(text, []byte("\n")) }
