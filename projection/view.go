package projection

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"strings"

	"github.com/google/uuid"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/controller/openapi/builder"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/klog/v2"

	"github.com/fieldwarden/fieldwarden/projection/internal/file"
	"github.com/fieldwarden/fieldwarden/projection/owners"
)

// projector turns backing objects into views and back. It makes no request.
type projector struct {
	crd            *apiextensionsv1.CustomResourceDefinition
	kind           schema.GroupVersionKind
	resource       schema.GroupResource
	backing        Backing
	mapping        Mapping
	keys           keyPrefix
	shape          shape
	writableStatus bool
	types          managedfields.TypeConverter
}

func newProjector(kind Kind) (*projector, error) {
	crd := kind.definition()
	version := crd.Spec.Versions[0]
	structural, err := structuralOf(version.Schema.OpenAPIV3Schema)
	if err != nil {
		return nil, err
	}
	if err := defaulting.PruneDefaults(structural); err != nil {
		return nil, err
	}
	document, err := builder.BuildOpenAPIV3(crd, version.Name, builder.Options{})
	if err != nil {
		return nil, err
	}
	types, err := managedfields.NewTypeConverter(document.Components.Schemas, false)
	if err != nil {
		return nil, err
	}
	return &projector{
		crd:      crd,
		kind:     schema.GroupVersionKind{Group: crd.Spec.Group, Version: version.Name, Kind: crd.Spec.Names.Kind},
		resource: schema.GroupResource{Group: crd.Spec.Group, Resource: crd.Spec.Names.Plural},
		backing:  kind.Backing, mapping: kind.Mapping, types: types, writableStatus: kind.WritableStatus,
		keys: keyPrefix(kind.Backing.KeyPrefix), shape: shape{structural, kind.reservedKeys()},
	}, nil
}

// viewName returns false for a backing object whose name puts it outside the view.
func (p *projector) viewName(backing *unstructured.Unstructured) (string, bool) {
	name, ok := strings.CutPrefix(backing.GetName(), p.backing.NamePrefix)
	return name, ok && name != "" && name[0] != '-' && name[0] != '.'
}

func (p *projector) selects(backing *unstructured.Unstructured) bool {
	labels, _ := metadataOf(backing)["labels"].(map[string]any)
	for key, value := range p.backing.Labels {
		if labels[key] != value {
			return false
		}
	}
	_, ok := p.viewName(backing)
	return ok
}

// view never fails: one odd backing object must not take a list down. What is wrong with it becomes a warning.
func (p *projector) view(ctx context.Context, backing *unstructured.Unstructured) *unstructured.Unstructured {
	view, stored, faults := p.valuesOf(backing)
	if err := p.restore(ctx, view, backing); err != nil {
		faults = append(faults, fmt.Sprintf("%v; it is shown without managedFields", err))
	}
	if stored.Pending != nil {
		view = p.withPending(ctx, view, backing, *stored.Pending)
	}
	p.relabelOwners(view)
	if err := p.disownDefaults(snapshot{backing: backing, view: view}); err != nil {
		klog.FromContext(ctx).V(2).Info("The defaults of a view may have an owner", "view", klog.KObj(view), "reason", err)
	}
	if len(faults) > 0 {
		faultyReads.WithLabelValues(p.resource.String()).Inc()
	}
	for _, fault := range faults {
		p.warn(ctx, view, fault)
	}
	return view
}

// valuesOf returns the view without its owners. It shares no map or list with backing.
func (p *projector) valuesOf(backing *unstructured.Unstructured) (view *unstructured.Unstructured, stored state, faults []string) {
	content, err := p.rawContent(backing)
	if err != nil {
		content, faults = map[string]any{}, append(faults, fmt.Sprintf("only its metadata is shown: %v", err))
	} else if p.shape.show(content) {
		faults = append(faults, "some stored values are not shown, because they do not have the type that the schema requires")
	}
	if stored, err = readState(backing); err != nil {
		faults = append(faults, err.Error())
	}
	source := metadataOf(backing)
	name, _ := p.viewName(backing)
	metadata := map[string]any{"name": name, "generation": max(stored.Generation, 1)}
	for _, key := range []string{
		"namespace", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
	} {
		if value := source[key]; value != nil {
			metadata[key] = value
		}
	}
	if uid := backing.GetUID(); uid != "" {
		metadata["uid"] = string(p.viewUID(uid))
	}
	p.keys.lift(source, metadata)
	content["apiVersion"], content["kind"], content["metadata"] = p.kind.GroupVersion().String(), p.kind.Kind, metadata
	view = &unstructured.Unstructured{Object: content}
	p.backing.liftFinalizers(backing, view, stored.Late)
	view.SetGenerateName(stored.GenerateName)
	if len(stored.OwnerReferences) > 0 {
		view.SetOwnerReferences(stored.OwnerReferences)
	}
	return view, stored, faults
}

func (p *projector) viewUID(backing types.UID) types.UID {
	if p.backing.SameUID {
		return backing
	}
	return p.derivedUID(backing)
}

// derivedUID is the default, because the garbage collector knows objects by uid alone.
func (p *projector) derivedUID(backing types.UID) types.UID {
	return types.UID(uuid.NewSHA1(uuid.NameSpaceURL, []byte(p.resource.String()+"/"+string(backing))).String())
}

func (p *projector) blank() *unstructured.Unstructured {
	view := &unstructured.Unstructured{}
	view.SetGroupVersionKind(p.kind)
	return view
}

// rawContent is all that the mapping reads, hidden values too.
func (p *projector) rawContent(backing *unstructured.Unstructured) (content map[string]any, err error) {
	defer survive("the mapping", backing, &err)
	mapped, err := p.mapping.ToView(backing)
	if err != nil {
		return nil, err
	}
	return jsonCopyMap(contentOf(mapped))
}

type ownersCodec = owners.Codec[*unstructured.Unstructured, *unstructured.Unstructured]

// restore gives view, which has the values of backing, its owners.
func (p *projector) restore(ctx context.Context, view, backing *unstructured.Unstructured) (err error) {
	defer survive("reading its owners", backing, &err)
	_, _ = ownersCodec{ // Only ToView could make it fail.
		ToView: func(context.Context, *unstructured.Unstructured) (*unstructured.Unstructured, error) {
			return view, nil
		},
		Warn:  func(_ context.Context, damage error) { err = damage },
		Types: p.types,
	}.View(ctx, backing)
	return err
}

// record stores the owners of wanted in backing, and returns the view that a read of it would give, without owners.
func (p *projector) record(ctx context.Context, wanted, backing *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	return ownersCodec{ToView: func(_ context.Context, backing *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		view, _, _ := p.valuesOf(backing)
		return view, nil
	}}.Record(ctx, wanted, backing)
}

// survive, when deferred, turns a panic into an error. Lists and watches build views
// outside the request's goroutine, where one object's panic would end the process.
func survive(what string, backing *unstructured.Unstructured, err *error) {
	if reason := recover(); reason != nil {
		*err = errors.New(what + " panicked")
		klog.Background().Error(*err, "A view is incomplete",
			"reason", reason, "object", klog.KObj(backing), "stack", string(debug.Stack()))
	}
}

// contentOf returns all but the apiVersion, kind and metadata. It shares its values with object.
func contentOf(object map[string]any) map[string]any {
	content := maps.Clone(object)
	maps.DeleteFunc(content, func(key string, _ any) bool { return file.IsEnvelope(key) })
	return content
}

// relabelOwners fixes entries from a time when the view had another version. One of those would fail every apply.
func (p *projector) relabelOwners(view *unstructured.Unstructured) {
	entries, _ := metadataOf(view)["managedFields"].([]any)
	for _, entry := range entries {
		if entry, ok := entry.(map[string]any); ok {
			entry["apiVersion"] = view.Object["apiVersion"]
		}
	}
}

func (p *projector) warn(ctx context.Context, view *unstructured.Unstructured, text string) {
	name := strings.TrimPrefix(view.GetNamespace()+"/"+view.GetName(), "/")
	// A warning with a control character in it would be dropped.
	warning.AddWarning(ctx, "", fmt.Sprintf("%s %q: %s", p.kind.Kind, name, strings.Join(strings.Fields(text), " ")))
}
