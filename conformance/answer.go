package conformance

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// answer is what a server said. Each check ends the scenario if it does not hold.
type answer struct {
	stage    *stage
	request  string
	code     int
	body     doc
	warnings int
}

func (a *answer) failf(format string, args ...any) {
	a.stage.failf("%s\nrequest: %s\nanswer:  %d %s", fmt.Sprintf(format, args...), a.request, a.code, show(a.body))
}

func (a *answer) is(code int) *answer {
	if a.code != code {
		a.failf("want status %d", code)
	}
	return a
}

func (a *answer) ok() *answer      { return a.is(http.StatusOK) }
func (a *answer) created() *answer { return a.is(http.StatusCreated) }

func (a *answer) fails(code int, reason metav1.StatusReason) {
	a.is(code).has(doc{"reason": reason})
}

func (a *answer) notFound()   { a.fails(http.StatusNotFound, metav1.StatusReasonNotFound) }
func (a *answer) badRequest() { a.fails(http.StatusBadRequest, metav1.StatusReasonBadRequest) }
func (a *answer) conflict()   { a.fails(http.StatusConflict, metav1.StatusReasonConflict) }

// invalid demands a 422 that blames each of the fields.
func (a *answer) invalid(fields ...string) *answer {
	a.fails(http.StatusUnprocessableEntity, metav1.StatusReasonInvalid)
	for _, field := range fields {
		a.hasCause(doc{"field": field}, "")
	}
	return a
}

// conflictsWith demands a field conflict that names the manager and the path.
func (a *answer) conflictsWith(manager, path string) *answer {
	a.conflict()
	return a.hasCause(doc{"reason": metav1.CauseTypeFieldManagerConflict, "field": path}, `"`+manager+`"`)
}

func (a *answer) hasCause(want doc, inMessage string) *answer {
	causes, _ := lookup(a.body, ".details.causes").([]any)
	if !slices.ContainsFunc(causes, func(cause any) bool {
		return contains(cause, want) && strings.Contains(fmt.Sprint(cause.(doc)["message"]), inMessage)
	}) {
		a.failf("want a cause with %s %s", show(want), inMessage)
	}
	return a
}

func (a *answer) says(words string) {
	if !strings.Contains(a.text(".message"), words) {
		a.failf("want a message that holds %q", words)
	}
}

func (a *answer) has(parts ...doc) *answer {
	for _, part := range parts {
		if !contains(a.body, part) {
			a.failf("want %s", show(part))
		}
	}
	return a
}

func (a *answer) lacks(path string) *answer {
	if lookup(a.body, path) != nil {
		a.failf("want no %s", path)
	}
	return a
}

// text returns a string that must be there.
func (a *answer) text(path string) string {
	value, _ := lookup(a.body, path).(string)
	if value == "" {
		a.failf("want a %s", path)
	}
	return value
}

func (a *answer) version() string { return a.text(versionPath) }

func (a *answer) entries() []metav1.ManagedFieldsEntry {
	return (&unstructured.Unstructured{Object: a.body}).GetManagedFields()
}

// ownerName is MANAGER for an apply, MANAGER:update for another write, and either with /SUBRESOURCE.
func ownerName(entry metav1.ManagedFieldsEntry) string {
	name := entry.Manager
	if entry.Operation != metav1.ManagedFieldsOperationApply {
		name += ":" + strings.ToLower(string(entry.Operation))
	}
	return strings.TrimSuffix(name+"/"+entry.Subresource, "/")
}

// ownedBy demands that exactly these own the path, which is written as in a conflict's message.
func (a *answer) ownedBy(path string, owners ...string) *answer {
	var got []string
	for _, entry := range a.entries() {
		var fields fieldpath.Set
		if entry.FieldsV1 == nil || fields.FromJSON(strings.NewReader(show(entry.FieldsV1))) != nil {
			a.failf("the fields of %s cannot be read", entry.Manager)
		}
		fields.Iterate(func(owned fieldpath.Path) {
			if owned.String() == path {
				got = append(got, ownerName(entry))
			}
		})
	}
	return a.sameNames("the owners of "+path, got, owners)
}

// managedBy demands that exactly these have an entry.
func (a *answer) managedBy(owners ...string) *answer {
	var got []string
	for _, entry := range a.entries() {
		got = append(got, ownerName(entry))
	}
	return a.sameNames("the entries", got, owners)
}

// lists demands that a list holds exactly these objects.
func (a *answer) lists(objects ...*stage) *answer {
	var got, want []string
	items, _ := a.ok().body["items"].([]any)
	for _, item := range items {
		object, _ := item.(doc)
		got = append(got, fmt.Sprint(lookup(object, ".metadata.name")))
	}
	for _, object := range objects {
		want = append(want, object.name)
	}
	return a.sameNames("the items", got, want)
}

func (a *answer) sameNames(what string, got, want []string) *answer {
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		a.failf("%s are %q, want %q", what, got, want)
	}
	return a
}
