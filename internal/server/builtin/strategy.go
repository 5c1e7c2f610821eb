package builtin

import (
	"context"
	"reflect"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage/names"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/server/builtin/kinds"
)

// strategy plays a kind's rules to upstream's registry.
type strategy struct {
	runtime.ObjectTyper
	names.NameGenerator
	resource  Resource
	rules     kinds.Rules
	hasStatus bool
	validates bool
}

func (s *Server) newStrategy(resource Resource) strategy {
	_, hasStatus := s.byPath[resource.GroupVersion.WithResource(resource.Name+"/status")]
	return strategy{
		ObjectTyper: s.scheme, NameGenerator: names.SimpleNameGenerator,
		resource: resource, rules: kinds.For(resource.GroupVersionKind().GroupKind()),
		hasStatus: hasStatus, validates: !s.options.SkipValidation,
	}
}

func (s strategy) NamespaceScoped() bool                    { return s.resource.Namespaced }
func (s strategy) AllowCreateOnUpdate(context.Context) bool { return s.rules.CreateOnUpdate }
func (s strategy) AllowUnconditionalUpdate(context.Context) bool {
	return !s.rules.NeedsResourceVersion
}
func (strategy) Canonicalize(runtime.Object)                               {}
func (strategy) WarningsOnCreate(context.Context, runtime.Object) []string { return nil }
func (strategy) WarningsOnUpdate(context.Context, runtime.Object, runtime.Object) []string {
	return nil
}

func (s strategy) DefaultGarbageCollectionPolicy(context.Context) rest.GarbageCollectionPolicy {
	if s.rules.OrphansByDefault {
		return rest.OrphanDependents
	}
	return rest.DeleteDependents
}

func member(obj runtime.Object, name string) reflect.Value {
	return reflect.ValueOf(obj).Elem().FieldByName(name)
}

func (s strategy) PrepareForCreate(_ context.Context, obj runtime.Object) {
	if s.hasStatus && !s.rules.CreateKeepsStatus {
		member(obj, "Status").SetZero()
	}
	if s.rules.Generation != nil {
		obj.(metav1.Object).SetGeneration(1)
	}
	if s.rules.PrepareCreate != nil {
		s.rules.PrepareCreate(obj)
	}
}

func (s strategy) PrepareForUpdate(_ context.Context, obj, old runtime.Object) {
	// A stored object has no kind, and a write that changes nothing must compare equal to it.
	obj.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	if s.hasStatus {
		member(obj, "Status").Set(member(old, "Status"))
	}
	if s.rules.PrepareUpdate != nil {
		s.rules.PrepareUpdate(obj, old)
	}
	s.countGeneration(obj, old)
}

func (s strategy) countGeneration(obj, old runtime.Object) {
	if s.rules.Generation != nil && s.rules.Generation(obj, old) {
		obj.(metav1.Object).SetGeneration(old.(metav1.Object).GetGeneration() + 1)
	}
}

func (s strategy) Validate(_ context.Context, obj runtime.Object) field.ErrorList {
	if !s.validates {
		return nil
	}
	validName := s.rules.ValidName
	if validName == nil {
		validName = apivalidation.NameIsDNSSubdomain
	}
	errs := apivalidation.ValidateObjectMetaAccessor(obj.(metav1.Object), s.resource.Namespaced, validName, field.NewPath("metadata"))
	if s.rules.Validate != nil {
		errs = append(errs, s.rules.Validate(obj)...)
	}
	return errs
}

func (s strategy) ValidateUpdate(_ context.Context, obj, old runtime.Object) (errs field.ErrorList) {
	if !s.validates {
		return nil
	}
	if s.rules.Validate != nil {
		errs = s.rules.Validate(obj)
	}
	if s.rules.ValidateUpdate != nil {
		errs = append(errs, s.rules.ValidateUpdate(obj, old)...)
	}
	return append(errs, validateImmutable(s.rules.Immutable, obj, old)...)
}

func validateImmutable(paths []string, obj, old runtime.Object) (errs field.ErrorList) {
	if len(paths) == 0 {
		return nil
	}
	var contents [2]map[string]any
	for i, typed := range []runtime.Object{obj, old} {
		var err error
		if contents[i], err = runtime.DefaultUnstructuredConverter.ToUnstructured(typed); err != nil {
			return field.ErrorList{field.InternalError(nil, err)}
		}
	}
	for _, path := range paths {
		steps := strings.Split(path, ".")
		value, _, _ := unstructured.NestedFieldNoCopy(contents[0], steps...)
		was, _, _ := unstructured.NestedFieldNoCopy(contents[1], steps...)
		errs = append(errs, apivalidation.ValidateImmutableField(value, was, field.NewPath(steps[0], steps[1:]...))...)
	}
	return errs
}

func (s strategy) GetResetFields() map[fieldpath.APIVersion]*fieldpath.Set {
	if !s.hasStatus {
		return nil
	}
	return s.inEveryVersion(fieldpath.NewSet(fieldpath.MakePathOrDie("status")))
}

func (s strategy) inEveryVersion(fields *fieldpath.Set) map[fieldpath.APIVersion]*fieldpath.Set {
	return map[fieldpath.APIVersion]*fieldpath.Set{
		fieldpath.APIVersion(s.resource.GroupVersion.String()):                                 fields,
		fieldpath.APIVersion(kinds.Hub(s.resource.GroupVersionKind()).GroupVersion().String()): fields,
	}
}

// gracefulStrategy is for a kind whose deletion may wait.
type gracefulStrategy struct{ strategy }

func (s gracefulStrategy) CheckGracefulDelete(_ context.Context, obj runtime.Object, options *metav1.DeleteOptions) bool {
	s.rules.GracePeriod(obj, options)
	return true
}

// partStrategy is for status, and for the other subresources that write one part of an object.
type partStrategy struct {
	strategy
	subresource string
}

func (partStrategy) ValidateUpdate(context.Context, runtime.Object, runtime.Object) field.ErrorList {
	return nil
}

func (s partStrategy) PrepareForUpdate(_ context.Context, obj, old runtime.Object) {
	obj.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	if copyPart, ok := s.rules.Parts[s.subresource]; ok {
		result := old.DeepCopyObject()
		copyPart(result, obj)
		result.(metav1.Object).SetManagedFields(obj.(metav1.Object).GetManagedFields())
		reflect.ValueOf(obj).Elem().Set(reflect.ValueOf(result).Elem())
		s.countGeneration(obj, old)
		return
	}
	member(obj, "Spec").Set(member(old, "Spec"))
	for _, name := range s.rules.StatusIgnores {
		name = strings.ToUpper(name[:1]) + name[1:]
		member(obj, name).Set(member(old, name))
	}
	if s.rules.PrepareStatus != nil {
		s.rules.PrepareStatus(obj, old)
	}
}

func (s partStrategy) GetResetFields() map[fieldpath.APIVersion]*fieldpath.Set {
	if s.subresource != "status" {
		return nil
	}
	fields := fieldpath.NewSet(fieldpath.MakePathOrDie("spec"))
	for _, name := range s.rules.StatusIgnores {
		fields.Insert(fieldpath.MakePathOrDie("metadata", name))
	}
	return s.inEveryVersion(fields)
}
