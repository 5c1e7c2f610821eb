// Package applyset reads and builds the parent of a standard ApplySet: the
// Secret or ConfigMap that records where the set's members can be found.
package applyset

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

const (
	// IDLabel marks a parent, and holds the id of its set.
	IDLabel              = "applyset.kubernetes.io/id"
	toolingAnnotation    = "applyset.kubernetes.io/tooling"
	kindsAnnotation      = "applyset.kubernetes.io/contains-group-kinds"
	namespacesAnnotation = "applyset.kubernetes.io/additional-namespaces"
	// resourcesAnnotation is what an older kubectl wrote in place of kindsAnnotation.
	resourcesAnnotation = "applyset.kubernetes.io/contains-group-resources"

	// Tool is our name in a parent.
	Tool = "fieldwarden"
	// tooling holds the version of the record, not of the program, so that an
	// upgrade writes to no parent.
	tooling = Tool + "/v1.0.0"
)

// A Set is named by its parent.
type Set struct{ Parent plan.Ref }

var parentKinds = map[string]string{
	"secret": "Secret", "secrets": "Secret", "configmap": "ConfigMap", "configmaps": "ConfigMap", "cm": "ConfigMap",
}

// Parse reads NAME, secret/NAME or configmap/NAME, as kubectl does.
func Parse(text, namespace string) (Set, error) {
	kind, name := "Secret", text
	if resource, rest, ok := strings.Cut(text, "/"); ok {
		if kind, name = parentKinds[strings.ToLower(resource)], rest; kind == "" {
			return Set{}, fmt.Errorf("the set %q must be NAME, secret/NAME or configmap/NAME", text)
		}
	}
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		hint := ""
		if strings.Contains(name, "=") {
			hint = "; a set names a group of objects, and does not set values as in Helm"
		}
		return Set{}, fmt.Errorf("the set %q needs a name of lower-case letters, digits, '-' and '.'%s", text, hint)
	}
	return Set{plan.Ref{APIVersion: "v1", Kind: kind, Namespace: namespace, Name: name}}, nil
}

// Name returns the text that [Parse] reads as this set.
func (s Set) Name() string {
	if s.Parent.Kind == "ConfigMap" {
		return "configmap/" + s.Parent.Name
	}
	return s.Parent.Name
}

// ID returns the value of the label that the set's members carry.
func (s Set) ID() string {
	sum := sha256.Sum256([]byte(s.Parent.Name + "." + s.Parent.Namespace + "." + s.Parent.Kind + "."))
	return "applyset-" + base64.RawURLEncoding.EncodeToString(sum[:]) + "-v1"
}

// Selector returns the label selector for the set's members.
func (s Set) Selector() string { return ownership.SetLabel + "=" + s.ID() }

// A Scope is the kinds and namespaces in which a set may have members.
type Scope struct {
	Kinds sets.Set[schema.GroupKind]
	// Namespaces always holds the parent's own.
	Namespaces sets.Set[string]
}

// ScopeOf returns the least Scope that holds some objects.
func (s Set) ScopeOf(members ...plan.Ref) Scope {
	scope := Scope{Kinds: sets.New[schema.GroupKind](), Namespaces: sets.New(s.Parent.Namespace)}
	for _, member := range members {
		scope.Kinds.Insert(member.GroupVersionKind().GroupKind())
		if member.Namespace != "" {
			scope.Namespaces.Insert(member.Namespace)
		}
	}
	return scope
}

// Union returns the Scope that holds both.
func (s Scope) Union(other Scope) Scope {
	return Scope{Kinds: s.Kinds.Union(other.Kinds), Namespaces: s.Namespaces.Union(other.Namespaces)}
}

// Without returns the kinds and namespaces that other lacks.
func (s Scope) Without(other Scope) Scope {
	return Scope{Kinds: s.Kinds.Difference(other.Kinds), Namespaces: s.Namespaces.Difference(other.Namespaces)}
}

// Empty reports whether a scope has no kind and no namespace.
func (s Scope) Empty() bool { return len(s.Kinds)+len(s.Namespaces) == 0 }

// Equal reports whether two scopes are the same.
func (s Scope) Equal(other Scope) bool {
	return s.Kinds.Equal(other.Kinds) && s.Namespaces.Equal(other.Namespaces)
}

// A Record is what an object says of itself as a parent.
type Record struct {
	// ID is empty if the object is no parent.
	ID string
	// Tool is the program that keeps the set, without its version.
	Tool string
	// Manager is the one whose set it is.
	Manager string
	Scope
	// Resources, such as "deployments.apps", are further kinds that an older kubectl recorded.
	Resources []string
}

// Read returns the Record of the set's parent, which may be nil.
func (s Set) Read(parent tree.Map) Record {
	annotation := func(key string) string { return tree.Field[string](parent, "metadata", "annotations", key) }
	list := func(key string) []string {
		return strings.FieldsFunc(annotation(key), func(r rune) bool { return r == ',' || r == ' ' })
	}
	record := Record{
		ID:   tree.Field[string](parent, "metadata", "labels", IDLabel),
		Tool: annotation(toolingAnnotation), Manager: annotation(ownership.OwnerAnnotation), Scope: s.ScopeOf(),
	}
	if slash := strings.LastIndexByte(record.Tool, '/'); slash >= 0 {
		record.Tool = record.Tool[:slash]
	}
	for _, kind := range list(kindsAnnotation) {
		record.Kinds.Insert(schema.ParseGroupKind(kind))
	}
	if record.Tool != Tool {
		record.Resources = list(resourcesAnnotation)
	}
	record.Namespaces.Insert(list(namespacesAnnotation)...)
	return record
}

// Manifest returns the parent that records a scope for a manager.
func (s Set) Manifest(scope Scope, manager string) tree.Map {
	var kinds []string
	for kind := range scope.Kinds {
		kinds = append(kinds, kind.String())
	}
	slices.Sort(kinds)
	return tree.Map{"apiVersion": s.Parent.APIVersion, "kind": s.Parent.Kind, "metadata": tree.Map{
		"name":      s.Parent.Name,
		"namespace": s.Parent.Namespace,
		"labels":    tree.Map{IDLabel: s.ID()},
		"annotations": tree.Map{
			ownership.OwnerAnnotation: manager,
			toolingAnnotation:         tooling,
			kindsAnnotation:           strings.Join(kinds, ","),
			namespacesAnnotation:      strings.Join(sets.List(scope.Namespaces.Clone().Delete(s.Parent.Namespace)), ","),
		},
	}}
}

// View returns the part of a live parent that Manifest would set.
func (s Set) View(parent tree.Map) tree.Map {
	view := s.Manifest(s.ScopeOf(), "")
	annotations := tree.Field[tree.Map](view, "metadata", "annotations")
	for key := range annotations {
		annotations[key] = tree.Field[string](parent, "metadata", "annotations", key)
	}
	return view
}
