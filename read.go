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
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// read makes an item of each object, and of each item of a list.
func (r *run) read(objects []runtime.Object) {
	for i, object := range objects {
		if err := r.add(object, plan.Source{}); err != nil {
			r.abort(fmt.Errorf("object %d of %d: %w", i+1, len(objects), err))
			return
		}
	}
	if len(r.items) == 0 {
		r.abort(errors.New("there are no objects to apply"))
	}
	r.selectItems()
}

func (r *run) add(object runtime.Object, source plan.Source) error {
	switch manifest := object.(type) {
	case Manifest:
		return r.add(manifest.Unstructured, manifest.Source)
	case *Manifest:
		if manifest != nil {
			return r.add(*manifest, source)
		}
	}
	if v := reflect.ValueOf(object); object == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		return errors.New("it is nil")
	}
	// A custom resource may have a field called items and not be a list.
	if u, loose := object.(*unstructured.Unstructured); meta.IsListType(object) && (!loose || strings.HasSuffix(u.GetKind(), "List") && u.GetName() == "") {
		return meta.EachListItem(object, func(item runtime.Object) error { return r.add(item, source) })
	}
	manifest, err := r.contentOf(object)
	if err != nil {
		return err
	}
	it := &item{ref: ownership.RefOf(manifest), source: source, manifest: manifest}
	r.items = append(r.items, it)
	if problems := identityProblems(it.ref, manifest); problems != nil {
		r.fail(it, planner.Invalid(strings.Join(problems, "\n")))
	}
	return nil
}

// contentOf returns an object as decoded JSON, with its kind.
func (r *run) contentOf(object runtime.Object) (tree.Map, error) {
	loose, isLoose := object.(runtime.Unstructured)
	if isLoose && isDecodedJSON(loose.UnstructuredContent()) {
		return loose.UnstructuredContent(), nil
	}
	var manifest tree.Map
	encoded, err := json.Marshal(object)
	if err == nil {
		err = utiljson.Unmarshal(encoded, &manifest)
	}
	if err != nil {
		return nil, fmt.Errorf("it has no JSON form: %w", err)
	}
	if !isLoose && (manifest["kind"] == nil || manifest["apiVersion"] == nil) {
		known, _, err := cmp.Or(r.options.Scheme, scheme.Scheme).ObjectKinds(object)
		if err != nil {
			return nil, fmt.Errorf("the kind of %T is unknown: set its TypeMeta, or add it to Options.Scheme", object)
		}
		manifest["apiVersion"], manifest["kind"] = known[0].ToAPIVersionAndKind()
	}
	return manifest, nil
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

// identityProblems checks the fields that go into an object's URL.
func identityProblems(ref plan.Ref, manifest tree.Map) (problems []string) {
	version, err := schema.ParseGroupVersion(ref.APIVersion)
	if err != nil {
		return []string{fmt.Sprintf("the apiVersion %q is not of the form group/version", ref.APIVersion)}
	}
	metadata := tree.Field[tree.Map](manifest, "metadata")
	for _, field := range []struct {
		name, value string
		raw         any
		required    bool
	}{
		{"apiVersion", version.Group, nil, false},
		{"apiVersion", version.Version, manifest["apiVersion"], true},
		{"kind", ref.Kind, manifest["kind"], true},
		{"metadata.name", ref.Name, metadata["name"], true},
		{"metadata.namespace", ref.Namespace, metadata["namespace"], false},
	} {
		if _, isString := field.raw.(string); field.raw != nil && !isString {
			problems = append(problems, field.name+" is not a string: put it in quotes")
		} else if field.value == "" && field.required {
			problems = append(problems, field.name+" is missing")
		}
		for _, problem := range content.IsPathSegmentName(field.value) {
			problems = append(problems, fmt.Sprintf("%s %q %s", field.name, field.value, problem))
		}
	}
	return problems
}
