package kinds

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// The next four let a rule be written for its own Go type.

func edit[T runtime.Object](f func(T)) func(runtime.Object) {
	return func(obj runtime.Object) { f(obj.(T)) }
}

func editPair[T runtime.Object](f func(T, T)) func(a, b runtime.Object) {
	return func(a, b runtime.Object) { f(a.(T), b.(T)) }
}

func read[T runtime.Object, R any](f func(T) R) func(runtime.Object) R {
	return func(obj runtime.Object) R { return f(obj.(T)) }
}

func compare[T runtime.Object, R any](f func(T, T) R) func(a, b runtime.Object) R {
	return func(a, b runtime.Object) R { return f(a.(T), b.(T)) }
}

// fill sets a field that is empty.
func fill[T comparable](target *T, value T) {
	var empty T
	if *target == empty {
		*target = value
	}
}

func same[T any](a, b T) bool { return equality.Semantic.DeepEqual(a, b) }

// contentChanged compares all but the metadata and the status.
func contentChanged(obj, old runtime.Object) bool {
	a, b := reflect.ValueOf(obj).Elem(), reflect.ValueOf(old).Elem()
	for i := range a.NumField() {
		switch a.Type().Field(i).Name {
		case "TypeMeta", "ObjectMeta", "Status":
		default:
			if !same(a.Field(i).Interface(), b.Field(i).Interface()) {
				return true
			}
		}
	}
	return false
}

// anyName leaves a name to the check that every kind gets: it must fit in a URL.
func anyName(string, bool) []string { return nil }

// report gathers a validation's errors.
type report struct{ errs field.ErrorList }

func (r *report) add(errs ...*field.Error) { r.errs = append(r.errs, errs...) }

// require reports a missing value, and returns whether it is there.
func (r *report) require(path *field.Path, present bool) bool {
	if !present {
		r.add(field.Required(path, ""))
	}
	return present
}

func (r *report) invalid(path *field.Path, value any, messages ...string) {
	for _, message := range messages {
		r.add(field.Invalid(path, value, message))
	}
}

func (r *report) forbid(path *field.Path, present bool, why string) {
	if present {
		r.add(field.Forbidden(path, why))
	}
}

func (r *report) notNegative(path *field.Path, value *int32) {
	if value != nil && *value < 0 {
		r.invalid(path, *value, "must be greater than or equal to 0")
	}
}

// unique reports a value that seen already holds, and adds it.
func (r *report) unique(path *field.Path, seen map[string]bool, value string) {
	if seen[value] {
		r.add(field.Duplicate(path, value))
	}
	seen[value] = true
}

func oneOf[T ~string](r *report, path *field.Path, value T, allowed ...T) {
	if !slices.Contains(allowed, value) {
		r.add(field.NotSupported(path, value, allowed))
	}
}

// validate adapts a function that fills a report.
func validate[T runtime.Object](f func(*report, T)) func(runtime.Object) field.ErrorList {
	return func(obj runtime.Object) field.ErrorList {
		var r report
		f(&r, obj.(T))
		return r.errs
	}
}

func validatePair[T runtime.Object](f func(*report, T, T)) func(obj, old runtime.Object) field.ErrorList {
	return func(obj, old runtime.Object) field.ErrorList {
		var r report
		f(&r, obj.(T), old.(T))
		return r.errs
	}
}

var specPath = field.NewPath("spec")
