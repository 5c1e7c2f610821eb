package fieldwarden

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/fieldwarden/fieldwarden/internal/batch"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// FromApplyConfiguration returns an apply configuration as a manifest that a [Client] takes.
// Unlike a typed object, it holds only the fields that were set.
func FromApplyConfiguration(configuration runtime.ApplyConfiguration) (Manifest, error) {
	content, err := decodedJSON(configuration)
	if err != nil {
		return Manifest{}, err
	}
	if content == nil {
		return Manifest{}, errors.New("the apply configuration is nil")
	}
	return Manifest{Unstructured: &unstructured.Unstructured{Object: content}}, nil
}

// inputsOf returns an input for each object, and for each item of a list.
func (c *Client) inputsOf(objects []runtime.Object) (inputs []batch.Input, err error) {
	for i, object := range objects {
		if err := c.addInputs(&inputs, object, plan.Source{}); err != nil {
			return nil, fmt.Errorf("object %d of %d: %w", i+1, len(objects), err)
		}
	}
	return inputs, nil
}

func (c *Client) addInputs(inputs *[]batch.Input, object runtime.Object, source plan.Source) error {
	switch manifest := object.(type) {
	case Manifest:
		return c.addInputs(inputs, manifest.Unstructured, manifest.Source)
	case *Manifest:
		if manifest != nil {
			return c.addInputs(inputs, *manifest, source)
		}
	}
	if v := reflect.ValueOf(object); object == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		return errors.New("it is nil")
	}
	// A custom resource may have a field called items and not be a list.
	u, loose := object.(*unstructured.Unstructured)
	if meta.IsListType(object) && (!loose || strings.HasSuffix(u.GetKind(), "List") && u.GetName() == "") {
		return meta.EachListItem(object, func(item runtime.Object) error { return c.addInputs(inputs, item, source) })
	}
	content, err := c.contentOf(object)
	if err == nil {
		*inputs = append(*inputs, batch.Input{Content: content, Source: source})
	}
	return err
}

// contentOf returns an object as decoded JSON, with its kind.
func (c *Client) contentOf(object runtime.Object) (tree.Map, error) {
	loose, isLoose := object.(runtime.Unstructured)
	if isLoose && isDecodedJSON(loose.UnstructuredContent()) {
		return loose.UnstructuredContent(), nil
	}
	manifest, err := decodedJSON(object)
	if err != nil {
		return nil, err
	}
	if !isLoose && (manifest["kind"] == nil || manifest["apiVersion"] == nil) {
		known, _, err := cmp.Or(c.scheme, scheme.Scheme).ObjectKinds(object)
		if err != nil {
			return nil, fmt.Errorf("the kind of %T is unknown: set its TypeMeta, or add it to Options.Scheme", object)
		}
		manifest["apiVersion"], manifest["kind"] = known[0].ToAPIVersionAndKind()
	}
	return manifest, nil
}

func decodedJSON(value any) (content tree.Map, err error) {
	encoded, err := json.Marshal(value)
	if err == nil {
		err = utiljson.Unmarshal(encoded, &content)
	}
	if err != nil {
		return nil, fmt.Errorf("it cannot be encoded as JSON: %w", err)
	}
	return content, nil
}

// isDecodedJSON is false for content built by hand from such types as int.
func isDecodedJSON(v any) bool {
	switch v := v.(type) {
	case tree.Map:
		for _, child := range v {
			if !isDecodedJSON(child) {
				return false
			}
		}
		return v != nil
	case []any:
		return v != nil && !slices.ContainsFunc(v, func(item any) bool { return !isDecodedJSON(item) })
	case nil, string, bool, int64, float64:
		return true
	}
	return false
}
