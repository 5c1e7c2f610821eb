package projection

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/fieldwarden/fieldwarden/projection/internal/file"
)

// snapshot is one read of a backing object. Neither object is changed afterwards.
type snapshot struct {
	// backing is nil if there is none.
	backing *unstructured.Unstructured
	// view is nil too if the view does not select backing.
	view *unstructured.Unstructured
	// cached says that the read came from a watch cache, and may be out of date.
	cached bool
}

func (p *projector) snapshotOf(ctx context.Context, backing *unstructured.Unstructured) snapshot {
	return snapshot{backing: backing, view: p.view(ctx, backing)}
}

// lower returns the backing object that makes the view of live into wanted, owners
// included, and the view that a read of it would give.
func (p *projector) lower(
	ctx context.Context, live snapshot, wanted *unstructured.Unstructured,
) (next, result *unstructured.Unstructured, err error) {
	meta, err := typedMetadata(wanted)
	if err != nil {
		return nil, nil, p.invalid(wanted.GetName(), field.Invalid(field.NewPath("metadata"), field.OmitValueType{}, err.Error()))
	}
	content := contentOf(wanted.Object)
	problems := p.keys.validate(meta)
	for _, path := range p.shape.reserved.find(content) {
		problems = append(problems, field.Forbidden(field.NewPath(path), `keys that start with "_" are reserved`))
	}
	if len(problems) > 0 {
		return nil, nil, p.invalid(meta.Name, problems...)
	}
	if next, err = p.lowerContent(live, wanted); err != nil {
		return nil, nil, p.mappingError(meta.Name, err)
	}
	p.keys.lower(meta, next)
	kept := state{GenerateName: meta.GenerateName, OwnerReferences: meta.OwnerReferences, SameUID: p.backing.SameUID}
	if live.view != nil && live.backing.GetGeneration() == 0 && meta.Generation > 1 {
		kept.Generation = meta.Generation
	}
	kept.Late = p.backing.lowerFinalizers(meta.Finalizers, next)
	kept.Reshaped = live.reshaped()
	kept.writeTo(next)

	if result, err = p.record(ctx, wanted, next); err != nil {
		return nil, nil, err
	}
	if lost := firstMissing(content, result.Object, ""); lost != "" {
		p.warn(ctx, wanted, "the mapping does not store "+lost)
	}
	if entries, ok := metadataOf(wanted)["managedFields"]; ok {
		metadataOf(result)["managedFields"] = entries
	}
	return next, result, nil
}

// lowerContent runs the mapping on a copy of the live object, or on the template.
func (p *projector) lowerContent(live snapshot, wanted *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	next, err := p.startingPoint(live, wanted)
	if err != nil {
		return nil, err
	}
	raw, err := p.rawContent(next)
	if err != nil {
		if live.view != nil && len(contentOf(wanted.Object)) == 0 {
			return next, nil // Its finalizers must stay within reach, or it could never go.
		}
		return nil, err
	}
	view := withoutOwners(wanted)
	var shown map[string]any
	if live.view == nil {
		shown, _ = jsonCopyMap(raw) // It is a copy already, so it can be copied.
		p.shape.show(shown)
	} else {
		shown = live.view.Object
	}
	if problem := carryMembers(raw, shown, view.Object, p.shape.schema, nil); problem != nil {
		return nil, p.invalid(wanted.GetName(), problem)
	}
	if live.view != nil {
		keepUntouched(raw, live.view, wanted, view.Object)
	}
	if err := p.mapping.ToBacking(view, next); err != nil {
		return nil, err
	}
	if next.Object, err = jsonCopyMap(next.Object); err != nil {
		return nil, err
	}
	// A number mapped to a label would otherwise cost the object all its labels.
	if _, err := typedMetadata(next); err != nil {
		return nil, fmt.Errorf("the metadata of the backing object: %w", err)
	}
	p.identify(next, wanted.GetNamespace(), wanted.GetName())
	if live.view != nil {
		next.SetUID(live.backing.GetUID())
		next.SetResourceVersion(live.backing.GetResourceVersion())
	}
	return next, nil
}

func (p *projector) startingPoint(live snapshot, wanted *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if live.view == nil {
		return p.newBacking(wanted.GetNamespace(), wanted.GetName())
	}
	// A server keeps the backing object's own owners when an update has none.
	return withoutOwners(live.backing), nil
}

// keepUntouched puts back the raw form of each top-level field that a write neither
// changes nor claims. Otherwise a new label would write the view's defaults into an
// older backing object's spec, and set its controller going.
func keepUntouched(raw map[string]any, live, wanted *unstructured.Unstructured, out map[string]any) {
	for key, value := range wanted.Object {
		if file.IsEnvelope(key) || !reflect.DeepEqual(value, live.Object[key]) {
			continue
		}
		if key != "status" && !reflect.DeepEqual(appliedFields(live, key), appliedFields(wanted, key)) {
			continue
		}
		delete(out, key)
		if original, ok := raw[key]; ok {
			out[key] = original
		}
	}
}

// appliedFields returns what each applier owns under a top-level key.
func appliedFields(view *unstructured.Unstructured, key string) map[any]any {
	byManager := map[any]any{}
	entries, _ := metadataOf(view)["managedFields"].([]any)
	for _, entry := range entries {
		entry, _ := entry.(map[string]any)
		fields, _ := entry["fieldsV1"].(map[string]any)
		if owned, ok := fields["f:"+key]; ok && entry["operation"] == string(metav1.ManagedFieldsOperationApply) {
			byManager[entry["manager"]] = owned
		}
	}
	return byManager
}

func (p *projector) newBacking(namespace, name string) (*unstructured.Unstructured, error) {
	template, err := jsonCopyMap(p.backing.Template)
	if err != nil {
		return nil, err
	}
	substitute(template, strings.NewReplacer("$(name)", name, "$(namespace)", namespace))
	backing := &unstructured.Unstructured{Object: template}
	if _, err := typedMetadata(backing); err != nil {
		return nil, fmt.Errorf("its metadata: %w", err)
	}
	p.identify(backing, namespace, name)
	return backing, nil
}

// identify sets what neither a template nor a mapping may change: which object this is, and that it is in the view.
func (p *projector) identify(backing *unstructured.Unstructured, namespace, name string) {
	backing.SetGroupVersionKind(p.backing.Resource.GroupVersion().WithKind(p.backing.Kind))
	backing.SetNamespace(namespace)
	backing.SetName(p.backing.NamePrefix + name)
	if len(p.backing.Labels) > 0 {
		backing.SetLabels(labels.Merge(backing.GetLabels(), p.backing.Labels))
	}
}

func substitute(value any, replacer *strings.Replacer) any {
	switch value := value.(type) {
	case string:
		return replacer.Replace(value)
	case map[string]any:
		for key, member := range value {
			value[key] = substitute(member, replacer)
		}
	case []any:
		for i, item := range value {
			value[i] = substitute(item, replacer)
		}
	}
	return value
}

// exceptOwners returns all but the managedFields. It shares its values with object.
func exceptOwners(object *unstructured.Unstructured) *unstructured.Unstructured {
	metadata := maps.Clone(metadataOf(object))
	delete(metadata, "managedFields")
	shallow := &unstructured.Unstructured{Object: maps.Clone(object.Object)}
	shallow.Object["metadata"] = metadata
	return shallow
}

// withoutOwners returns a deep copy of all but the managedFields.
func withoutOwners(object *unstructured.Unstructured) *unstructured.Unstructured {
	return exceptOwners(object).DeepCopy()
}

// typedMetadata reads metadata as a storage's codec would, less the managedFields.
// The getters of Unstructured return no labels at all if one of them is null.
func typedMetadata(object *unstructured.Unstructured) (*metav1.ObjectMeta, error) {
	metadata, found := object.Object["metadata"]
	if !found {
		return &metav1.ObjectMeta{}, nil
	}
	if fields, ok := metadata.(map[string]any); ok {
		fields = maps.Clone(fields)
		delete(fields, "managedFields")
		metadata = fields
	}
	meta, _, err := objectmeta.GetObjectMeta(map[string]any{"metadata": metadata}, false)
	return meta, err
}

func (p *projector) invalid(name string, problems ...*field.Error) error {
	return apierrors.NewInvalid(p.kind.GroupKind(), name, problems)
}

func (p *projector) mappingError(name string, err error) error {
	var status *apierrors.StatusError
	if errors.As(err, &status) {
		return status
	}
	return p.invalid(name, field.Invalid(field.NewPath("spec"), field.OmitValueType{}, err.Error()))
}
