// Package protecttest is a table of requests, each with the answer that the policy of
// "fieldwarden protect" must give. It runs against any server that has RBAC and lets its
// administrator impersonate. The caller first installs the policy, as with
//
//	fieldwarden protect on --mode deny --bind BoundManager=BoundUser --bind BoundManager=group:BoundGroup --trust TrustedManager
package protecttest

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
)

// The settings that the table expects.
const (
	BoundManager   = "payments"
	BoundUser      = "system:serviceaccount:ci:payments"
	BoundGroup     = "payments-team"
	TrustedManager = "autotuner"
)

// Users for [As]. After [Prepare] they may read and write everything, but lack the verb override.
const (
	Person       = "alice"
	Robot        = "system:serviceaccount:apps:robot"
	ControlPlane = "system:kube-controller-manager"
	Controller   = "system:serviceaccount:fieldwarden-system:fieldwarden-controller"

	teamMember = "bob"
	// administrator has every verb.
	administrator = "root"
	editors       = "protecttest-editors"
)

// As returns a configuration that impersonates a user.
func As(admin *rest.Config, user string) *rest.Config {
	config := rest.CopyConfig(admin)
	groups := map[string][]string{teamMember: {BoundGroup}, administrator: {"system:masters"}}
	config.Impersonate = rest.ImpersonationConfig{UserName: user, Groups: append(groups[user], editors)}
	config.QPS = -1
	return config
}

// The data is nullable, because the server leaves a null when an apply drops its last key.
const widgets = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.protect.test},
	spec: {group: protect.test, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true,
	subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, properties: {
	data: {type: object, nullable: true, additionalProperties: {type: string}},
	status: {type: object, additionalProperties: {type: string}}}}}}]}}`

// Prepare installs the kind Widget of protect.test/v1, which has data as a ConfigMap does,
// and gives the users their rights. It returns a new namespace.
func Prepare(t testing.TB, admin *rest.Config) (namespace string) {
	t.Helper()
	namespace = "protect-" + strings.ToLower(rand.Text()[:8])
	if err := lab.InstallCRD(t.Context(), admin, lab.Parse(t, widgets)); err != nil {
		t.Fatal(err)
	}
	const rbac = `{apiVersion: rbac.authorization.k8s.io/v1, metadata: {name: ` + editors + `}, `
	for _, text := range []string{
		`{apiVersion: v1, kind: Namespace, metadata: {name: ` + namespace + `}}`,
		rbac + `kind: ClusterRole, rules: [{apiGroups: ["*"], resources: ["*"], verbs: [get, list, watch, create, update, patch,
			delete, deletecollection]}]}`,
		rbac + `kind: ClusterRoleBinding, roleRef: {kind: ClusterRole, name: ` + editors + `}, subjects: [{kind: Group,
			name: ` + editors + `}]}`,
	} {
		object := lab.Parse(t, text)
		lab.Must(resourceOf(t, admin, object).Apply(t.Context(), object.GetName(), object, metav1.ApplyOptions{FieldManager: "setup"}))(t)
	}
	probe := lab.Parse(t, `{apiVersion: v1, kind: Namespace}`)
	lab.Retry(t, "the users have their rights", func() error {
		_, err := resourceOf(t, As(admin, Person), probe).Get(t.Context(), namespace, metav1.GetOptions{})
		return err
	})
	return namespace
}

func resourceOf(t testing.TB, config *rest.Config, object *lab.Object) dynamic.ResourceInterface {
	t.Helper()
	resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	return lab.Must(dynamic.NewForConfig(config))(t).Resource(resource).Namespace(object.GetNamespace())
}

// Run makes each request in a subtest, and checks the answer.
func Run(t *testing.T, admin *rest.Config) {
	namespace := Prepare(t, admin)
	run := func(apiVersion, kind string, rows []row) {
		for i, r := range rows {
			t.Run(kind+"/"+r.name, func(t *testing.T) {
				object := lab.Parse(t, fmt.Sprintf(`{apiVersion: %s, kind: %s, metadata: {name: %s-%d}}`, apiVersion, kind, namespace, i))
				if kind != "ValidatingWebhookConfiguration" {
					object.SetNamespace(namespace)
				}
				r.run(t, admin, object)
			})
		}
	}
	run("v1", "ConfigMap", anyKind)
	run("protect.test/v1", "Widget", anyKind)
	run("protect.test/v1", "Widget", widgetRows)
	run("apps/v1", "Deployment", deploymentRows)
	run("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", webhookRows)
}

// A row is some requests that must pass, and a last one that is judged.
type row struct {
	name  string
	given []request
	then  request
	// refusal is a part of the message, or empty if the request must pass.
	refusal string
}

func (r row) run(t *testing.T, admin *rest.Config, object *lab.Object) {
	for _, given := range r.given {
		if err := given.send(t, admin, object); err != nil {
			t.Fatalf("setting up as %q: %v", given.manager, err)
		}
	}
	err := r.then.send(t, admin, object)
	switch {
	case r.refusal == "" && err != nil:
		t.Errorf("it was refused: %v", err)
	case r.refusal != "" && (!apierrors.IsForbidden(err) || !strings.Contains(err.Error(), r.refusal)):
		t.Errorf("the answer is %v, want a refusal with %q", err, r.refusal)
	}
}

type verb int

const (
	verbApply verb = iota // with force
	verbPatch
	verbCreate
	verbUpdate
	verbDelete
)

type request struct {
	verb          verb
	user, manager string
	// body is YAML without braces, type and name. In it, $ID is the object's part of an Argo CD tracking id.
	body string
	// edit changes the live object, for an update.
	edit        func(*lab.Object)
	subresource []string
	dryRun      []string
	// byAgent sends the manager's name only as the user agent.
	byAgent bool
}

func apply(user, manager, body string) request {
	return request{verb: verbApply, user: user, manager: manager, body: body}
}

func patch(user, manager, body string) request {
	return request{verb: verbPatch, user: user, manager: manager, body: body}
}

func create(user, manager, body string) request {
	return request{verb: verbCreate, user: user, manager: manager, body: body}
}

func update(user, manager string, edit func(*lab.Object)) request {
	return request{verb: verbUpdate, user: user, manager: manager, edit: edit}
}

func remove(user string) request { return request{verb: verbDelete, user: user} }

func (r request) on(subresource string) request {
	r.subresource = []string{subresource}
	return r
}

func (r request) dry() request {
	r.dryRun = []string{metav1.DryRunAll}
	return r
}

func (r request) agent() request {
	r.byAgent = true
	return r
}

func (r request) send(t *testing.T, admin *rest.Config, of *lab.Object) (err error) {
	t.Helper()
	config, manager, ctx := As(admin, r.user), r.manager, context.WithoutCancel(t.Context())
	if r.byAgent {
		config.UserAgent, manager = manager+"/v1", ""
	}
	resource, kind := resourceOf(t, config, of), of.GroupVersionKind()
	id := kind.Group + "/" + kind.Kind + ":" + cmp.Or(of.GetNamespace(), "argocd") + "/" + of.GetName()
	body := lab.Parse(t, "{"+strings.ReplaceAll(r.body, "$ID", id)+"}")
	whole := body.DeepCopy()
	whole.SetGroupVersionKind(kind)
	whole.SetName(of.GetName())
	switch r.verb {
	case verbApply:
		_, err = resource.Apply(ctx, of.GetName(), whole, metav1.ApplyOptions{FieldManager: manager, Force: true, DryRun: r.dryRun},
			r.subresource...)
	case verbPatch:
		options := metav1.PatchOptions{FieldManager: manager, DryRun: r.dryRun}
		_, err = resource.Patch(ctx, of.GetName(), types.MergePatchType, lab.Must(json.Marshal(body.Object))(t), options, r.subresource...)
	case verbCreate:
		_, err = resource.Create(ctx, whole, metav1.CreateOptions{FieldManager: manager, DryRun: r.dryRun})
	case verbUpdate:
		live := lab.Must(resource.Get(ctx, of.GetName(), metav1.GetOptions{}))(t)
		r.edit(live)
		_, err = resource.Update(ctx, live, metav1.UpdateOptions{FieldManager: manager, DryRun: r.dryRun})
	case verbDelete:
		err = resource.Delete(ctx, of.GetName(), metav1.DeleteOptions{DryRun: r.dryRun})
	}
	return err
}
