package batch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// resolve gives each task its resource, its namespace, a normalized manifest, its policy,
// and the goal that goalOf makes from those. It returns the tasks without those that only
// repeat an earlier one, as when two subcharts render the same CRD.
func (r *run) resolve(all []*Task, goalOf func(*Task) planner.Goal) ([]*Task, index) {
	tasks, repeats := filter(all, (*Task).undecided), map[*Task]bool{}
	crds := map[schema.GroupKind]*Task{}
	for _, t := range slices.Backward(tasks) { // Of several copies, the first is the one that is written.
		if t.id().kind == kinds.CRD {
			crds[kinds.Defined(t.Manifest)] = t
		}
	}
	r.each(oneOfEachKind(tasks), func(t *Task) {
		_, _ = r.resourceFor(t) // This only makes the requests overlap.
	})
	// CRDs come first, because locating a custom resource may read the manifest of its CRD.
	for _, isCRD := range []bool{true, false} {
		r.each(filter(tasks, func(t *Task) bool { return isCRD == (t.id().kind == kinds.CRD) }), func(t *Task) {
			if crd := crds[t.id().kind]; crd != nil && !isCRD {
				t.definition = &definition{crd: crd}
			}
			if err := r.locate(t); err != nil {
				r.fail(t, err)
				return
			}
			t.policy, t.rules = r.Rules.For(t.Ref, t.Manifest)
		})
	}
	resolved := make(index, len(tasks))
	for _, t := range filter(tasks, (*Task).undecided) {
		if r.ctx.Err() != nil {
			break
		}
		if first, twice := resolved[t.id()]; twice {
			repeats[t] = tree.Equal(first.Manifest, t.Manifest)
			place := cmp.Or(first.Source.String(), "an earlier place")
			t.fail(planner.Invalid("this object is given twice; the first is at " + place + ", and the two differ"))
			continue
		}
		resolved[t.id()] = t
		t.Goal = goalOf(t)
	}
	return filter(all, func(t *Task) bool { return !repeats[t] }), resolved
}

// resourceFor looks a task's kind up. What becomes of a manifest's status depends on
// whether that is a subresource today, whatever an earlier run has learned.
func (r *run) resourceFor(t *Task) (cluster.Resource, error) {
	if !tree.Empty(t.Manifest["status"]) {
		return r.api.CurrentResource(r.ctx, t.Ref.GroupVersionKind())
	}
	return r.api.Resource(r.ctx, t.Ref.GroupVersionKind())
}

// locate sets a task's Key, and normalizes its manifest.
func (r *run) locate(t *Task) error {
	resource, err := r.resourceFor(t)
	if cluster.IsUnknownKind(err) && t.definition != nil {
		resource, t.definition.unserved = resourceOf(t.definition.crd.Manifest, t.Ref.GroupVersionKind())
	}
	if err != nil && !t.unserved() {
		return r.explainLookup(t, err)
	}
	manifest, warnings, err := planner.Normalize(t.Manifest, resource.HasStatus)
	if err != nil {
		return err
	}
	t.Manifest, t.warnings = manifest, warnings
	if err := r.setNamespace(t, resource); err != nil {
		return err
	}
	t.Key = cluster.Key{Resource: resource, Namespace: t.Ref.Namespace, Name: t.Ref.Name}
	return nil
}

// explainLookup adds to the error of an unknown kind where the server does serve it.
func (r *run) explainLookup(t *Task, err error) error {
	if !cluster.IsUnknownKind(err) {
		return err
	}
	switch served, lookupErr := r.api.Preferred(r.ctx, t.id().kind); {
	case lookupErr != nil:
		return fmt.Errorf("%w: %w", err, planner.Invalid("check its spelling, or install its CRD"))
	case served.GroupVersion().String() == t.Ref.APIVersion:
		return fmt.Errorf("%w; %w", err, planner.Invalid("it has begun to serve that kind since the run started, so run again"))
	default:
		return fmt.Errorf("%w; %w", err, planner.Invalid("that kind is served as "+served.GroupVersion().String()))
	}
}

func (r *run) setNamespace(t *Task, resource cluster.Resource) error {
	metadata := tree.Field[tree.Map](t.Manifest, "metadata")
	namespace := r.Namespace
	switch {
	case !resource.Namespaced:
		t.Ref.Namespace = ""
		delete(metadata, "namespace")
		return nil
	case t.Ref.Namespace == "":
		if problems := content.IsPathSegmentName(namespace); problems != nil {
			return planner.Invalid(fmt.Sprintf("the namespace %q %s", namespace, strings.Join(problems, " and ")))
		}
		t.Ref.Namespace = namespace
	case r.EnforceNamespace && t.Ref.Namespace != namespace:
		return planner.Invalid(fmt.Sprintf("its namespace is %q, but the run is for the namespace %q\n"+
			"to allow other namespaces, use --default-namespace in place of -n", t.Ref.Namespace, namespace))
	}
	metadata["namespace"] = t.Ref.Namespace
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
