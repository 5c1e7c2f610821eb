package apierr

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	typedPatch = "failed to create typed patch object (default/web; apps/v1, Kind=Deployment): "
	denial     = `admission webhook "check.example.com" denied the request: no`
)

// Each example lists all the rows that it matches.
var examples = []struct {
	text string
	want []Message
}{
	{typedPatch + ".spec.replica: field not declared in schema", []Message{MergeFailed, UnknownField}},
	{"errors:\n  .spec.a: field not declared in schema\n  .spec.b: field not declared in schema", []Message{MergeFailed, UnknownField}},
	{typedPatch + `.spec.template.spec.containers: duplicate entries for key [name="web"]`, []Message{MergeFailed, DuplicateKey}},
	{".spec.items: element 0: associative list without keys has an element that's a map type", []Message{MergeFailed, SetOfObjects}},
	{`.spec.items: element 0: associative list with keys has an element that omits key field "name" (and doesn't have default value)`,
		[]Message{MergeFailed, MissingKey}},
	{"failed to prune fields: failed add back owned items: failed to convert pruned object at version example.com/v1: " +
		"conversion webhook for example.com/v2, Kind=Widget returned invalid metadata", []Message{MergeFailed, ConversionFailed}},
	{"request to convert CR to an invalid group/version: example.com/v1alpha1", []Message{MergeFailed}},
	{denial, []Message{Denied}},
	{`policy 'p' with binding 'b' denied request: no such key: x`, []Message{Denied}},
	{`policy "p" denied request: failed to configure policy`, []Message{Denied}},
	{`configmaps "a" is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request: no`, []Message{Denied}},
	{`Internal error occurred: failed calling webhook "check.example.com": failed to call webhook: EOF`, []Message{WebhookUnreachable}},
	{"etcdserver: request is too large", []Message{TooLarge}},
	{`configmaps is forbidden: User "u" cannot create resource "configmaps" in API group "" in the namespace "default"`,
		[]Message{CannotCreate, LacksRights}},
	{`host "shop.example.com" and path "/" is already defined in ingress shop/old`, []Message{Taken}},
	{"PriorityClass a is already marked as default. Only one default can exist", []Message{Taken}},
	{"another Ingress has this host", []Message{Taken}},
	{"this host is banned: use another host", nil},
	{"failed to configure binding: no params found for policy binding with `Deny` parameterNotFoundAction", []Message{NoParameters}},
	{"rpc error: code = ResourceExhausted desc = trying to send message larger than max (2200000 vs. 2097152)", []Message{TooLarge}},
	{"Invalid value: null: field cannot be cleared once set", []Message{Immutable, InvalidValue}},
	{`configmaps "a" is forbidden: `, []Message{ForbiddenWithoutReason}},
	{"Invalid value: 30080: provided port is already allocated", []Message{AlreadyAllocated, InvalidValue}},
	{`Invalid value: "kubernetes.io/tls": field is immutable`, []Message{Immutable, InvalidValue}},
	{"Forbidden: pod updates may not change fields other than `spec.containers[*].image`", []Message{Immutable}},
	{"Invalid value: null: some validation rules were not checked because the object was invalid; " +
		"correct the existing errors to complete validation", []Message{InvalidValue, RulesNotChecked}},
	{"etcdserver: request timed out", nil},
}

func TestEveryRowMatchesItsMessageAndNoOther(t *testing.T) {
	for message := range messageCount {
		tested := false
		for _, example := range examples {
			want := slices.Contains(example.want, message)
			tested = tested || want
			if message.In(example.text) != want {
				t.Errorf("%s in %q: want %t", patterns[message], example.text, want)
			}
		}
		if !tested {
			t.Errorf("%s has no example", patterns[message])
		}
	}
}

func TestTheCodeCountsAsWellAsTheText(t *testing.T) {
	status := func(code int32, text string) error {
		return fmt.Errorf("wrapped: %w", &apierrors.StatusError{ErrStatus: metav1.Status{Code: code, Message: text}})
	}
	for _, c := range []struct {
		err           error
		merge, denied bool
	}{
		{status(500, typedPatch), true, false},
		{status(400, typedPatch), false, false},
		{status(500, denial), false, true},
		{status(429, denial), false, false},
		{errors.New(denial), false, false},
		{nil, false, false},
	} {
		if IsMergeError(c.err) != c.merge || IsDenial(c.err) != c.denied {
			t.Errorf("%v: want merge error %t, denial %t", c.err, c.merge, c.denied)
		}
	}
}

func TestATrimmedMergeErrorHoldsNoValue(t *testing.T) {
	got := TrimMergeError(typedPatch + "errors:\n  .data.a: expected string, got &value.valueUnstructured{Value:1234}\n  .b: wrong")
	if want := ".data.a: expected string, got something else\n.b: wrong"; got != want {
		t.Errorf("got %q", got)
	}
}
