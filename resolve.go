package fieldwarden

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// An objectID names an object in whatever API version.
type objectID struct {
	kind            schema.GroupKind
	namespace, name string
}

func (it *item) id() objectID {
	return objectID{it.ref.GroupVersionKind().GroupKind(), it.ref.Namespace, it.ref.Name}
}

// resolve finds each item's resource and namespace, and normalizes its manifest.
func (r *run) resolve() {
	items := r.pending()
	definitions := map[schema.GroupKind]*item{}
	for _, it := range items {
		if it.id().kind == kinds.CRD {
			definitions[kinds.Defined(it.manifest)] = it
		}
	}
	r.each(oneOfEachKind(items), func(it *item) {
		_, _ = r.resource(it.ref.GroupVersionKind()) // This only makes the requests overlap.
	})
	for _, it := range items {
		if r.ctx.Err() != nil {
			return
		}
		it.definedBy = definitions[it.id().kind]
		if err := r.place(it); err != nil {
			r.fail(it, err)
		}
	}
}

func (r *run) place(it *item) error {
	kind := it.ref.GroupVersionKind()
	resource, err := r.resource(kind)
	if cluster.IsUnknownKind(err) && it.definedBy != nil {
		resource, it.unserved = resourceOf(it.definedBy.manifest, kind)
	}
	if cluster.IsUnknownKind(err) && !it.unserved {
		return planner.Invalid(err.Error() + r.otherVersion(kind))
	} else if err != nil && !it.unserved {
		return err
	}

	manifest, warnings, err := planner.Normalize(it.manifest, resource.HasStatus)
	if err != nil {
		return err
	}
	it.manifest, it.warnings = manifest, warnings
	if err := r.setNamespace(it, resource); err != nil {
		return err
	}
	it.key = cluster.Key{Resource: resource, Namespace: it.ref.Namespace, Name: it.ref.Name}
	if first, twice := r.byID[it.id()]; twice {
		return planner.Invalid("this object is given twice; the first is at " + cmp.Or(first.source.String(), "an earlier place"))
	}
	r.byID[it.id()] = it
	r.applyRules(it, it.manifest)
	if hook := tree.Field[string](it.manifest, "metadata", "annotations", "helm.sh/hook"); hook != "" && it.judge == nil {
		it.warnings = append(it.warnings, `a Helm hook is applied as any other object is; "helm template --no-hooks" leaves it out`)
	}
	return nil
}

// otherVersion tells where a kind is served, for a manifest that is out of date.
func (r *run) otherVersion(kind schema.GroupVersionKind) string {
	if served, err := r.preferred(kind.GroupKind()); err == nil {
		return "; it serves it in " + served.GroupVersion().String()
	}
	return ": check its spelling, or install its CRD"
}

func (r *run) setNamespace(it *item, resource cluster.Resource) error {
	metadata := tree.Field[tree.Map](it.manifest, "metadata")
	namespace := cmp.Or(r.options.Namespace, metav1.NamespaceDefault)
	switch {
	case !resource.Namespaced:
		it.ref.Namespace = ""
		delete(metadata, "namespace")
		return nil
	case it.ref.Namespace == "":
		if problems := content.IsPathSegmentName(namespace); problems != nil {
			return planner.Invalid(fmt.Sprintf("the namespace %q %s", namespace, strings.Join(problems, " and ")))
		}
		it.ref.Namespace = namespace
	case r.options.EnforceNamespace && it.ref.Namespace != namespace:
		return planner.Invalid(fmt.Sprintf("its namespace is %q, but the run is for the namespace %q", it.ref.Namespace, namespace))
	}
	metadata["namespace"] = it.ref.Namespace
	return nil
}

// resourceOf returns the resource that a CRD will make the server serve.
func resourceOf(crd tree.Map, kind schema.GroupVersionKind) (resource cluster.Resource, served bool) {
	spec := tree.Field[tree.Map](crd, "spec")
	versions := tree.Field[[]any](spec, "versions")
	i := slices.IndexFunc(versions, func(item any) bool {
		version, _ := item.(tree.Map)
		return version["name"] == kind.Version && version["served"] == true
	})
	if i < 0 {
		return resource, false
	}
	version, _ := versions[i].(tree.Map)
	return cluster.Resource{
		GroupVersionKind: kind,
		Plural:           tree.Field[string](spec, "names", "plural"),
		Namespaced:       spec["scope"] == "Namespaced",
		HasStatus:        tree.Field[tree.Map](version, "subresources", "status") != nil,
	}, true
}

// observe reads the live objects.
func (r *run) observe() {
	r.readLive(r.where(func(it *item) bool { return it.Step.Action == "" && !it.unserved }))
}

func (r *run) readLive(items []*item) {
	if r.ctx.Err() != nil {
		return
	}
	keys := make([]cluster.Key, len(items))
	for i, it := range items {
		keys[i] = it.key
	}
	r.begin(Reading, len(items))
	r.cluster.Read(r.ctx, keys, func(i int, object cluster.Raw, err error) {
		if items[i].seen = object; err != nil {
			r.fail(items[i], err)
		}
		r.advance()
	})
}
