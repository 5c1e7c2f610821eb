package projection

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	namevalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/fieldwarden/fieldwarden/internal/server/crdserver"
	"github.com/fieldwarden/fieldwarden/projection/owners"
)

// Kind is one projected kind: a view, the objects behind it, and how they correspond.
type Kind struct {
	// View gives the names, scope, schema, subresources and printer columns, as for
	// a custom resource with one version. It is never installed in a cluster.
	View    apiextensionsv1.CustomResourceDefinitionSpec
	Backing Backing
	Mapping Mapping
	// WritableStatus lets users write the view's status subresource. It is for a view with a controller of its own.
	// Without it the status is read-only, so that nobody can set what the backing object's controller reports.
	WritableStatus bool
	// ReserveTopKeysOnly reserves keys that start with "_" only at the top of a mapped value, such as .spec._cluster.
	// Without it they are reserved at any depth.
	ReserveTopKeysOnly bool
}

// Backing says which objects stand behind a view. They have the view's scope and namespace.
type Backing struct {
	Resource schema.GroupVersionResource
	Kind     string
	// NamePrefix comes before the view's name in the name of its backing object.
	NamePrefix string
	// KeyPrefix comes before the keys of the view's labels and annotations on the backing object.
	// Without one, they are kept under view.fieldwarden.io.
	KeyPrefix string
	// SameUID gives a view the uid of its backing object, for an API that has always done so. The garbage collector
	// then takes the two for one object. Without it, a view's uid is derived from its backing object's.
	SameUID bool
	// Labels are set on new backing objects. An object that lacks one of them, or
	// the prefix, cannot be read or written through the view.
	Labels map[string]string
	// Template is what a new backing object starts from. In its string values,
	// $(name) and $(namespace) stand for those of the view.
	Template map[string]any
}

// Mapping translates the content of objects, which is all but their apiVersion, kind
// and metadata. Its methods are called concurrently, and must depend on their arguments alone.
//
// A Mapping need not mind values that the view's schema lacks or whose keys start
// with an underscore. What ToView returns of those is hidden from users, and handed
// back to ToBacking.
type Mapping interface {
	// ToView returns the content of the view, such as its spec and status. The result
	// may share values with backing, which it must not change. It is also called on
	// the template. After an error, the view is served without content, and none can be written.
	ToView(backing *unstructured.Unstructured) (map[string]any, error)
	// ToBacking writes the content of view into backing, which is the live object or the
	// template, and leaves the rest of it alone. An error refuses the write: as it
	// is if it is an API status, and as 422 Invalid otherwise.
	ToBacking(view, backing *unstructured.Unstructured) error
}

func (k Kind) definition() *apiextensionsv1.CustomResourceDefinition {
	crd := &apiextensionsv1.CustomResourceDefinition{Spec: *k.View.DeepCopy()}
	crd.Name = k.View.Names.Plural + "." + k.View.Group
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(crd)
	if len(crd.Spec.Versions) == 1 {
		crd.Spec.Versions[0].Served, crd.Spec.Versions[0].Storage = true, true
		if schema := crd.Spec.Versions[0].Schema; schema != nil && schema.OpenAPIV3Schema != nil {
			editSchema(schema.OpenAPIV3Schema, nil, k.reservedKeys().dropDemands)
		}
	}
	return crd
}

func validateKinds(kinds []Kind) error {
	var faults []error
	for i, kind := range kinds {
		for _, problem := range kind.validateAfter(kinds[:i]) {
			faults = append(faults, fmt.Errorf("projected kind %q: %w", kind.View.Names.Kind, problem))
		}
	}
	return errors.Join(faults...)
}

// validateAfter returns the faults of k, and its clashes with earlier kinds. Their paths start with "view" or "backing".
func (k Kind) validateAfter(earlier []Kind) field.ErrorList {
	problems := k.validate()
	for _, other := range earlier {
		problems = append(problems, k.validateBeside(other)...)
	}
	return problems
}

func (k Kind) validate() field.ErrorList {
	view := field.NewPath("view")
	switch {
	case k.Mapping == nil:
		return field.ErrorList{field.Required(field.NewPath("mapping"), "")}
	case len(k.View.Versions) != 1:
		return field.ErrorList{field.Invalid(view.Child("versions"), len(k.View.Versions), "a view has exactly one version")}
	case len(k.View.Versions[0].SelectableFields) > 0:
		return field.ErrorList{field.Forbidden(view.Child("selectableFields"), "a watch on the backing objects cannot select by them")}
	}
	if problems := append(k.validateView(), k.Backing.validate()...); len(problems) > 0 {
		return problems
	}
	if k.Backing.Resource.GroupVersion() == (schema.GroupVersion{Group: k.View.Group, Version: k.View.Versions[0].Name}) {
		return field.ErrorList{field.Forbidden(field.NewPath("backing", "apiVersion"),
			"must differ from the view's apiVersion, or the projector would send its requests to itself")}
	}
	return k.validateTemplate()
}

// validateView leaves out the faults of the CRD's name, which only repeat those of the plural and group.
func (k Kind) validateView() field.ErrorList {
	crd := k.definition()
	// The rule that groups under k8s.io need an approval is about CRDs.
	crd.Annotations = map[string]string{apiextensionsv1.KubeAPIApprovedAnnotation: "unapproved, a projection"}
	if schema := crd.Spec.Versions[0].Schema; schema != nil && schema.OpenAPIV3Schema != nil {
		editSchema(schema.OpenAPIV3Schema, nil, fillDefaults)
	}
	var problems field.ErrorList
	for _, problem := range crdserver.Validate(context.Background(), crd) {
		if rest, ok := strings.CutPrefix(problem.Field, "spec"); ok {
			problem.Field = "view" + rest
			problems = append(problems, problem)
		}
	}
	slices.SortStableFunc(problems, func(a, b *field.Error) int { return strings.Compare(a.Field, b.Field) })
	return slices.DeleteFunc(slices.Clone(problems), func(problem *field.Error) bool { return repeatsInnerDefault(problem, problems) })
}

// repeatsInnerDefault reports whether a fault is in a default only because a faulty one below it was filled in.
func repeatsInnerDefault(problem *field.Error, all field.ErrorList) bool {
	schema, inside, ok := strings.Cut(problem.Field, ".default.")
	property, _, _ := strings.Cut(inside, ".")
	return ok && slices.ContainsFunc(all, func(other *field.Error) bool {
		return strings.HasPrefix(other.Field, schema+".properties["+property+"].default")
	})
}

func (b Backing) validate() field.ErrorList {
	path, prefix := field.NewPath("backing"), keyPrefix(b.KeyPrefix)
	problems := metavalidation.ValidateLabels(b.Labels, path.Child("labels"))
	check := func(name, value string, faults []string) {
		for _, fault := range faults {
			problems = append(problems, field.Invalid(path.Child(name), value, fault))
		}
	}
	check("apiVersion", b.Resource.Version, namevalidation.IsDNS1035Label(b.Resource.Version))
	if b.Resource.Group != "" {
		check("apiVersion", b.Resource.Group, namevalidation.IsDNS1123Subdomain(b.Resource.Group))
	}
	check("plural", b.Resource.Resource, namevalidation.IsDNS1035Label(b.Resource.Resource))
	check("kind", b.Kind, namevalidation.IsDNS1035Label(strings.ToLower(b.Kind)))
	check("namePrefix", b.NamePrefix, validation.NameIsDNSSubdomain(b.NamePrefix+"a", false))
	if b.Resource.GroupResource() == (schema.GroupResource{Resource: "secrets"}) {
		problems = append(problems, field.Forbidden(path.Child("plural"),
			"Secrets cannot back a view: the projector stores checksums of the values in an annotation, where they could be guessed"))
	}
	for _, key := range slices.Sorted(maps.Keys(b.Labels)) {
		if prefix.isViewKey(key) {
			problems = append(problems, field.Invalid(path.Child("labels"), key, "keys such as "+prefix.backingKey("NAME")+" hold the view's own labels"))
		}
	}
	if prefix != "" {
		check("keyPrefix", b.KeyPrefix, content.IsLabelKey(prefix.backingKey("a")))
		if slices.ContainsFunc([]string{owners.Annotation, stateAnnotation}, func(key string) bool { return strings.HasPrefix(key, b.KeyPrefix) }) {
			check("keyPrefix", b.KeyPrefix, []string{"would let users write the projection's own annotations"})
		}
	}
	return problems
}

// validateTemplate refuses values that the first write would replace without a word.
func (k Kind) validateTemplate() field.ErrorList {
	path := field.NewPath("backing", "template")
	p, err := newProjector(k)
	if err != nil {
		return field.ErrorList{field.InternalError(field.NewPath("view"), err)}
	}
	blank, err := p.newBacking("namespace", "name")
	if err != nil {
		return field.ErrorList{field.Invalid(path, field.OmitValueType{}, err.Error())}
	}
	metadata := map[string]any{}
	p.keys.lift(metadataOf(blank), metadata)
	if len(metadata) > 0 && p.keys != "" {
		return field.ErrorList{field.Forbidden(path.Child("metadata"),
			"keys such as "+p.keys.backingKey("NAME")+" hold the view's own labels and annotations")}
	}
	values, err := p.rawContent(blank)
	if err != nil {
		return field.ErrorList{field.Invalid(path, field.OmitValueType{}, "the mapping cannot read it: "+err.Error())}
	}
	// A Go mapping may compute values from nothing, so only paths can be checked.
	if _, byPaths := k.Mapping.(pathMapping); !byPaths {
		return nil
	}
	p.shape.hide(values)
	if shown := firstMissing(values, nil, ""); shown != "" {
		return field.ErrorList{field.Forbidden(path,
			fmt.Sprintf("sets a value that the view shows as %s. Remove it here, and give that field a default in the schema", shown))}
	}
	return nil
}

func (k Kind) validateBeside(other Kind) field.ErrorList {
	if k.View.Group == other.View.Group {
		names, taken := k.names(), other.names()
		resourceNames := append([]string{taken.Plural, taken.Singular}, taken.ShortNames...)
		for _, name := range append([]string{names.Plural, names.Singular}, names.ShortNames...) {
			if slices.Contains(resourceNames, name) {
				return field.ErrorList{field.Duplicate(field.NewPath("view", "names"), name)}
			}
		}
		if names.Kind == taken.Kind {
			return field.ErrorList{field.Duplicate(field.NewPath("view", "names", "kind"), names.Kind)}
		}
	}
	if k.Backing.selectsNew(other.Backing) || other.Backing.selectsNew(k.Backing) {
		return field.ErrorList{field.Forbidden(field.NewPath("backing"), fmt.Sprintf(
			"selects some of the same objects as kind %q: give each a label value or a name prefix of its own", other.View.Names.Kind))}
	}
	return nil
}

func (k Kind) names() apiextensionsv1.CustomResourceDefinitionNames {
	spec := apiextensionsv1.CustomResourceDefinitionSpec{Names: k.View.Names}
	apiextensionsv1.SetDefaults_CustomResourceDefinitionSpec(&spec)
	return spec.Names
}

// selectsNew tells whether b may select an object that was created for other.
func (b Backing) selectsNew(other Backing) bool {
	return b.Resource.GroupResource() == other.Resource.GroupResource() &&
		(strings.HasPrefix(b.NamePrefix, other.NamePrefix) || strings.HasPrefix(other.NamePrefix, b.NamePrefix)) &&
		labels.SelectorFromValidatedSet(b.Labels).Matches(labels.Set(other.Labels))
}
