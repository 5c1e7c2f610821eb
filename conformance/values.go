package conformance

import (
	"encoding/json"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/yaml"
)

// doc is an object, or a part of one to send or to expect.
type doc = map[string]any

// text parses YAML that is written in this package.
func text(source string) doc {
	data, err := yaml.YAMLToJSON([]byte(source))
	utilruntime.Must(err)
	parsed := doc{}
	utilruntime.Must(utiljson.Unmarshal(data, &parsed))
	return parsed
}

func keys(path string) []string { return strings.Split(strings.TrimPrefix(path, "."), ".") }

// at returns a doc that holds one value.
func at(path string, value any) doc {
	first, rest, nested := strings.Cut(strings.TrimPrefix(path, "."), ".")
	if nested {
		return doc{first: at(rest, value)}
	}
	return doc{first: value}
}

func lookup(from doc, path string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(from, keys(path)...)
	return value
}

func label(key, value string) doc { return at(labelPath(key), value) }
func labelPath(key string) string { return ".metadata.labels." + key }
func version(value string) doc    { return at(versionPath, value) }
func uid(value string) doc        { return at(".metadata.uid", value) }

const (
	versionPath    = ".metadata.resourceVersion"
	generationPath = ".metadata.generation"
	ownersPath     = ".metadata.managedFields"
)

// normalize gives a caller's doc the types that JSON decodes to.
func normalize(given doc) (result doc, err error) {
	data, err := json.Marshal(given)
	if err != nil {
		return nil, err
	}
	return result, utiljson.Unmarshal(data, &result)
}

// contains reports whether got has all that want has. Lists must agree in length and order, and a null stands for an absent field.
func contains(got, want any) bool {
	switch want := want.(type) {
	case doc:
		got, _ := got.(doc)
		for key, value := range want {
			if !contains(got[key], value) {
				return false
			}
		}
		return true
	case []any:
		got, ok := got.([]any)
		ok = ok && len(got) == len(want)
		for i, value := range want {
			ok = ok && contains(got[i], value)
		}
		return ok
	default:
		return show(got) == show(want)
	}
}

func show(value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		return fmt.Sprint(value)
	}
	return string(data)
}
