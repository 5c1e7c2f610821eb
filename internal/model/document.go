package model

import (
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// ErrMissing says that the server publishes no schema for a kind.
var ErrMissing = errors.New("the server publishes no schema for this kind")

// A Document is the OpenAPI v3 document of one API version.
type Document struct {
	// Hash is the document's, worked out as the server does it.
	Hash    string
	schemas map[string]jsontext.Value
	roots   map[schema.GroupVersionKind]string
}

// An extract is the part of a Document that one kind needs.
type extract[S any] struct {
	Root    string       `json:"root"`
	Schemas map[string]S `json:"schemas"`
}

var lenient = jsonv2.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// ReadDocument indexes a document without parsing its schemas, most of which
// no run needs.
func ReadDocument(data []byte) (*Document, error) {
	var document struct {
		Components struct {
			Schemas map[string]jsontext.Value `json:"schemas"`
		} `json:"components"`
	}
	if err := jsonv2.Unmarshal(data, &document, lenient); err != nil {
		return nil, fmt.Errorf("reading an OpenAPI document: %w", err)
	}
	sum := sha512.Sum512(data)
	d := &Document{Hash: hex.EncodeToString(sum[:]), schemas: document.Components.Schemas, roots: map[schema.GroupVersionKind]string{}}
	for name, raw := range d.schemas {
		var head struct {
			Kinds []metav1.GroupVersionKind `json:"x-kubernetes-group-version-kind"`
		}
		if err := jsonv2.Unmarshal(raw, &head, lenient); err != nil {
			return nil, fmt.Errorf("reading the schema %s: %w", name, err)
		}
		for _, kind := range head.Kinds {
			d.roots[schema.GroupVersionKind(kind)] = name
		}
	}
	return d, nil
}

const referencePrefix = "#/components/schemas/"

var reference = regexp.MustCompile(`"` + referencePrefix + `([^"]+)"`)

// Extract returns the schemas that a kind needs, in the form that Parse reads.
func (d *Document) Extract(kind schema.GroupVersionKind) ([]byte, error) {
	root, ok := d.roots[kind]
	if !ok {
		return nil, ErrMissing
	}
	needed := extract[jsontext.Value]{Root: root, Schemas: map[string]jsontext.Value{}}
	for queue := []string{root}; len(queue) > 0; queue = slices.Delete(queue, 0, 1) {
		raw, exists := d.schemas[queue[0]]
		if _, seen := needed.Schemas[queue[0]]; seen || !exists {
			continue
		}
		needed.Schemas[queue[0]] = raw
		for _, match := range reference.FindAllSubmatch(raw, -1) {
			queue = append(queue, string(match[1]))
		}
	}
	return jsonv2.Marshal(needed, lenient)
}
