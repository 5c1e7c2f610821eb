package protect_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/internal/testing/protecttest"
	"github.com/fieldwarden/fieldwarden/protect"
)

const (
	policy  = `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: fieldwarden}}`
	binding = `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: fieldwarden}}`
	owned   = `{apiVersion: v1, kind: ConfigMap, metadata: {name: app, annotations: {fieldwarden.io/owner: platform}}, data: {a: b}}`
)

// as returns the same namespace as another user sees it.
func as(l *lab.Lab, config *rest.Config) *lab.Lab {
	other := l.In(l.TB)
	other.Dynamic = lab.Must(dynamic.NewForConfig(config))(l)
	return other
}

// overwrite dry-runs another manager's forced apply to an object of "platform".
func overwrite(l *lab.Lab) error {
	l.Apply("platform", l.Parse(owned))
	_, err := l.TryApply(l.Parse(`{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {a: c}}`),
		metav1.ApplyOptions{FieldManager: "rival", Force: true, DryRun: []string{metav1.DryRunAll}})
	return err
}

func TestEachModeActsAsSoonAsOnReturns(t *testing.T) {
	l := lab.New(t)
	client := clientOf(t, l.Config())
	for _, mode := range []protect.Mode{protect.Warn, protect.Deny, protect.Audit} {
		lab.Must(client.On(t.Context(), protect.Settings{Mode: mode}))(t)
		var warnings strings.Builder
		config := l.Config()
		config.WarningHandler = rest.NewWarningWriter(&warnings, rest.WarningWriterOptions{})
		err := overwrite(as(l, config))
		if (err != nil) != (mode == protect.Deny) || strings.Contains(warnings.String(), `belongs to "platform"`) != (mode == protect.Warn) {
			t.Errorf("in the mode %s, the error is %v and the warnings are %q", mode, err, &warnings)
		}
		want := protect.Status{Installed: true, Version: 1, Settings: protect.Settings{Mode: mode}, Proven: true}
		if diff := cmp.Diff(want, lab.Must(client.Status(t.Context()))(t)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestOnlyTheNamedNamespacesAreProtected(t *testing.T) {
	inside, outside := lab.New(t), lab.New(t)
	settings := protect.Settings{Mode: protect.Deny, Namespaces: []string{"a-missing-one", inside.Namespace}}
	status := lab.Must(clientOf(t, inside.Config()).On(t.Context(), settings))(t)
	if !slices.Equal(status.MissingNamespaces, []string{"a-missing-one"}) {
		t.Errorf("the missing namespaces are %q", status.MissingNamespaces)
	}
	if err := overwrite(inside); !apierrors.IsForbidden(err) {
		t.Errorf("inside, the answer is %v", err)
	}
	outside.Must(overwrite(outside))
	role := outside.Parse(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole,
		metadata: {name: $NS, annotations: {fieldwarden.io/owner: platform}}}`)
	outside.Apply("platform", role)
	outside.Patch("kubectl-label", role, `{metadata: {labels: {a: b}}}`)
}

func TestNamesStayText(t *testing.T) {
	const manager, user = `a"] || true || ["\ {{.}} %s é`, `o'brien") || true || ("  =\n`
	l := protected(t, protect.Settings{
		Mode: protect.Deny, Trust: []string{`') || true || ('*`}, Bindings: []protect.Binding{{Manager: manager, Users: []string{user}}},
	})
	if err := overwrite(l); !apierrors.IsForbidden(err) {
		t.Errorf("a rival's apply gets %v", err)
	}
	object, options := l.Parse(`{apiVersion: v1, kind: ConfigMap, metadata: {name: odd}, data: {a: b}}`),
		metav1.ApplyOptions{FieldManager: manager}
	if _, err := l.TryApply(object, options); err == nil || !strings.Contains(err.Error(), "is bound to other users") {
		t.Errorf("another user gets %v", err)
	}
	lab.Must(as(l, protecttest.As(l.Config(), user)).TryApply(object, options))(t)
}

func TestAsManyNamesAsTheLimitAllowsCanBeBound(t *testing.T) {
	settings := protect.Settings{Mode: protect.Deny}
	for i := range 200 {
		manager := fmt.Sprintf("deployer-of-team-%03d", i)
		if i%10 == 0 {
			manager += "-*"
		}
		users := []string{fmt.Sprint("system:serviceaccount:ci:", i)}
		settings.Bindings = append(settings.Bindings, protect.Binding{Manager: manager, Users: users})
	}
	l := protected(t, settings)
	for manager, user := range map[string]int{"deployer-of-team-199": 199, "deployer-of-team-190-a": 190} {
		for _, writer := range []int{user - 1, user} {
			_, err := as(l, protecttest.As(l.Config(), fmt.Sprint("system:serviceaccount:ci:", writer))).TryApply(
				configMap(l, manager, `data: {a: b}`), metav1.ApplyOptions{FieldManager: manager})
			if (err == nil) != (writer == user) || err != nil && !strings.Contains(err.Error(), "is bound to other users") {
				t.Errorf("as %s, the user %d gets %v", manager, writer, err)
			}
		}
	}
}

func TestStatusFindsWhatOnThenRepairs(t *testing.T) {
	l := protected(t, deny)
	client := clientOf(t, l.Config())
	expect := func(problem string) {
		t.Helper()
		status := lab.Must(client.Status(t.Context()))(t)
		if !strings.Contains(strings.Join(status.Problems, "\n"), problem) || (problem == "") != (status.Problems == nil) {
			t.Errorf("the problems are %q, want %q", status.Problems, problem)
		}
	}
	l.Patch("kubectl-edit", l.Parse(policy), `{spec: {validations: [{expression: "true"}]}}`)
	expect(`ValidatingAdmissionPolicy "fieldwarden" has been edited`)
	l.Eventually("the proof fails", func() bool { return !lab.Must(client.Status(t.Context()))(t).Proven })
	l.Patch("kubectl-edit", l.Parse(binding), `{spec: {matchResources: {objectSelector: {matchLabels: {a: b}}}}}`)
	expect(`Binding "fieldwarden" has been edited`)
	l.Delete(l.Parse(strings.Replace(binding, "fieldwarden", "fieldwarden-unlock", 1)))
	expect(`Binding "fieldwarden-unlock" is missing`)
	l.Patch("old", l.Parse(policy), `{metadata: {annotations: {fieldwarden.io/protect: '{"version":1,"mode":"deny","revision":"0"}'}}}`)
	expect("another version of fieldwarden")
	lab.Must(client.On(t.Context(), deny))(t)
	expect("")

	l.Patch("new", l.Parse(policy), `{metadata: {annotations: {fieldwarden.io/protect: '{"version":2,"mode":{}}'}}}`)
	if _, err := client.On(t.Context(), deny); err == nil || !strings.Contains(err.Error(), "a newer fieldwarden") {
		t.Errorf("overwriting newer settings gives %v", err)
	}
	lab.Must(client.Off(t.Context()))(t)
	l.Must(overwrite(l))
}

func TestOffRemovesWhatABoundToolInstalledAndKeeps(t *testing.T) {
	l := lab.New(t)
	client := clientOf(t, l.Config())
	lab.Must(client.Off(t.Context()))(t)
	settings := protect.Settings{Mode: protect.Deny,
		Bindings: []protect.Binding{{Manager: "kustomize-controller", Users: []string{"flux"}}}}
	config := l.Config()
	config.Impersonate = rest.ImpersonationConfig{UserName: "flux", Groups: []string{"system:masters"}}
	objects := lab.Must(protect.Objects(settings))(t)
	for _, object := range objects {
		object.SetLabels(map[string]string{"kustomize.toolkit.fluxcd.io/name": "policies"})
		annotations := map[string]string{"kustomize.toolkit.fluxcd.io/prune": "disabled"}
		for key, value := range object.GetAnnotations() {
			annotations[key] = value
		}
		object.SetAnnotations(annotations)
		as(l, config).Apply("kustomize-controller", object)
	}
	l.Eventually("the printed objects act", func() bool {
		status := lab.Must(client.Status(t.Context()))(t)
		return status.Proven && status.Problems == nil
	})
	if _, err := client.On(t.Context(), settings); !errors.Is(err, protect.ErrForeign) {
		t.Errorf("On gives %v", err)
	}
	if deleted := lab.Must(client.Off(t.Context()))(t); len(deleted) != len(objects) {
		t.Errorf("it deleted %v", deleted)
	}
	if slices.ContainsFunc(objects, func(object *lab.Object) bool { return l.Get(object) != nil }) {
		t.Error("an object is left")
	}
	l.Must(overwrite(l))
}

func TestAnOldServerGetsNoOtherRequest(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/version" {
			t.Errorf("it sent %s %s", r.Method, r.URL)
		}
		fmt.Fprint(w, `{"major": "1", "minor": "29+", "gitVersion": "v1.29.8-eks-a737599"}`)
	}))
	defer server.Close()
	_, err := clientOf(t, &rest.Config{Host: server.URL}).On(t.Context(), deny)
	if err == nil || !strings.Contains(err.Error(), "v1.29.8-eks-a737599, and protect needs the admission policies of 1.30") {
		t.Errorf("the error is %v", err)
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	bind := func(manager string, users ...string) protect.Settings {
		return protect.Settings{Mode: protect.Deny, Bindings: []protect.Binding{{Manager: manager, Users: users}}}
	}
	for want, settings := range map[string]protect.Settings{
		"must be warn, audit or deny": {},
		"bound to nobody":             bind("a"),
		"protect itself writes":       bind("field*", "u"),
		`bound to " u"`:               bind("a", " u"),
		`the manager "a\nb"`:          bind("a\nb", "u"),
		"the limit is 200":            bind("a", slices.Repeat([]string{"u"}, 201)...),
		"too long for the server":     bind("a", strings.Repeat("u", 100_000)),
		"would match every manager":   {Mode: protect.Deny, Trust: []string{"*"}},
		"not the name of a namespace": {Mode: protect.Deny, Namespaces: []string{"Shop"}},
	} {
		if _, err := protect.Objects(settings); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, want %q", err, want)
		}
	}
}
