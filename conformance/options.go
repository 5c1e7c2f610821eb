package conformance

import (
	_ "embed"
	"errors"
	"fmt"
	"regexp"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/yaml"
)

// Kind describes a kind for the suite to write. Its objects must take labels, annotations and finalizers.
type Kind struct {
	GroupVersionKind schema.GroupVersionKind
	// Resource is the plural name in URLs.
	Resource      string
	ClusterScoped bool
	// Base is what every valid object needs beside its kind and name. It may be nil.
	Base map[string]any
	// Field is an optional field outside metadata and status, which Base leaves out.
	Field Field
	// StatusField is a field under status. The zero value says that there is no status subresource.
	StatusField Field
	// ScalePath is the count that the scale subresource writes. Empty says that there is none.
	ScalePath string
	// StrategicMerge says that it takes strategic merge patches, as a kind with a Go type on the server does.
	// Otherwise it must refuse them, as a custom resource does.
	StrategicMerge bool
	// UnconditionalUpdate says that it takes updates that have no resourceVersion, as most built-in kinds do.
	// Otherwise it must refuse them.
	UnconditionalUpdate bool
	// NoGeneration says that it does not count metadata.generation.
	NoGeneration bool
	// Undeletable is what makes the server's admission refuse to delete an object, such as a label that a policy
	// of yours looks for. If it is nil, no refused delete is tried.
	Undeletable map[string]any
}

// Field is a field that holds a string or a number.
type Field struct {
	// Path is the keys that lead to it, such as ".spec.replicas".
	Path string
	// Values are three different valid values. None may be one that the server leaves out as empty.
	Values [3]any
}

var simplePath = regexp.MustCompile(`^(\.[^.\[\]]+)+$`)

func (k Kind) validate() error {
	if k.GroupVersionKind.Version == "" || k.GroupVersionKind.Kind == "" || k.Resource == "" {
		return errors.New("it needs a version, a kind and a resource")
	}
	if err := k.Field.validate(); err != nil {
		return fmt.Errorf("in Field: %w", err)
	}
	if err := k.StatusField.validate(); err != nil && k.StatusField.Path != "" {
		return fmt.Errorf("in StatusField: %w", err)
	}
	if k.ScalePath != "" && !simplePath.MatchString(k.ScalePath) {
		return fmt.Errorf("ScalePath %q is not of the form .spec.replicas", k.ScalePath)
	}
	_, baseErr := normalize(k.Base)
	_, markErr := normalize(k.Undeletable)
	return errors.Join(baseErr, markErr)
}

func (f Field) validate() error {
	if !simplePath.MatchString(f.Path) {
		return fmt.Errorf("the path %q is not of the form .spec.replicas", f.Path)
	}
	seen := map[string]bool{"null": true}
	for _, value := range f.Values {
		if seen[show(value)] {
			return fmt.Errorf("%s needs three different values", f.Path)
		}
		seen[show(value)] = true
	}
	return nil
}

// An Option changes what the suite runs, or where.
type Option func(*settings)

type settings struct {
	kinds        []Kind
	namespace    string
	preinstalled bool
	skipped      []string
}

// ForKind runs only the scenarios that apply to this kind, which the server must already serve. It may be repeated.
func ForKind(kind Kind) Option {
	return func(s *settings) { s.kinds = append(s.kinds, kind) }
}

// InNamespace works in a namespace that exists, in place of a new one. Objects of others in it are left alone.
func InNamespace(name string) Option {
	return func(s *settings) { s.namespace = name }
}

// Preinstalled says that the server already serves [CRD]'s kind, so that the suite does not create it.
func Preinstalled() Option {
	return func(s *settings) { s.preinstalled = true }
}

// Skip leaves out scenarios that are known to fail. A name is AREA or AREA/SCENARIO,
// with or without the KIND/ before it. One that matches no scenario is an error.
func Skip(names ...string) Option {
	return func(s *settings) { s.skipped = append(s.skipped, names...) }
}

//go:embed widgets.yaml
var widgetsCRD []byte

// CRD returns the definition of the suite's own kind, whose schema has list keys, defaults and validation rules.
func CRD() *apiextensionsv1.CustomResourceDefinition {
	crd := &apiextensionsv1.CustomResourceDefinition{}
	utilruntime.Must(yaml.UnmarshalStrict(widgetsCRD, crd))
	return crd
}

// Widget describes [CRD]'s kind. Given to [ForKind], it also gets the scenarios about schemas.
func Widget() Kind {
	return Kind{
		GroupVersionKind: schema.GroupVersionKind{Group: "conformance.fieldwarden.io", Version: "v1", Kind: "Widget"},
		Resource:         "widgets",
		Base:             text(`spec: {model: basic}`),
		Field:            Field{Path: ".spec.size", Values: [3]any{1, 2, 3}},
		StatusField:      Field{Path: ".status.phase", Values: [3]any{"Pending", "Ready", "Failed"}},
		ScalePath:        ".spec.replicas",
	}
}

func builtIn(group, kind, resource, base string) Kind {
	return Kind{
		GroupVersionKind: schema.GroupVersionKind{Group: group, Version: "v1", Kind: kind},
		Resource:         resource, Base: text(base), StrategicMerge: true, UnconditionalUpdate: true,
	}
}

func deployment() Kind {
	kind := builtIn("apps", "Deployment", "deployments", `
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: app, image: "app:1"}]}`)
	kind.Field = Field{Path: ".spec.minReadySeconds", Values: [3]any{1, 2, 3}}
	kind.StatusField = Field{Path: ".status.collisionCount", Values: [3]any{1, 2, 3}}
	kind.ScalePath = ".spec.replicas"
	return kind
}
