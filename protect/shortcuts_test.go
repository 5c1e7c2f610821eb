package protect_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/fieldwarden/fieldwarden/internal/admission"
	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/internal/testing/protecttest"
	"github.com/fieldwarden/fieldwarden/protect"
)

// installFullRules adds a copy of the policy that has no shortcuts, and that only warns.
func installFullRules(l *lab.Lab, settings protect.Settings) {
	options := admission.Options{Trust: settings.Trust, NoShortcuts: true}
	for _, binding := range settings.Bindings {
		options.Bindings = append(options.Bindings, admission.Binding(binding))
	}
	const head = `{apiVersion: admissionregistration.k8s.io/v1, metadata: {name: $NS}, kind: `
	rules := l.Parse(head + `ValidatingAdmissionPolicy}`)
	var spec map[string]any
	l.Must(json.Unmarshal(lab.Must(json.Marshal(admission.Policy(options)))(l), &spec))
	rules.Object["spec"] = spec
	warns := l.Parse(head + `ValidatingAdmissionPolicyBinding, spec: {policyName: $NS, validationActions: [Warn],
		matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}}}}`)
	for _, object := range []*lab.Object{rules, warns} {
		l.Apply("setup", object)
		l.Cleanup(func() {
			_ = l.Resource(object).Delete(context.WithoutCancel(l.Context()), object.GetName(), metav1.DeleteOptions{})
		})
	}
}

// change draws a write's body. Most have one part, so that they are near to one that is allowed.
func (d drawer) change(of *lab.Object, by deployer) *lab.Object {
	object := of.DeepCopy()
	if d.IntN(3) == 0 {
		object = d.manifest(of, by)
	}
	for range pick(d, 0, 1, 1, 1, 2) {
		annotation := func(key string) []string { return []string{"metadata", "annotations", key} }
		value, path := pick(d, "1", "2"), pick(d,
			annotation("fieldwarden.io/hold"), annotation("reconcile.fluxcd.io/requestedAt"), annotation("note"),
			annotation("fieldwarden.io/adopt-from"), annotation("fieldwarden.io/owner"), annotation("fieldwarden.io/owner-user"),
			[]string{"metadata", "labels", "x"}, []string{"data", "a"}, []string{"data", "d"})
		switch path[len(path)-1] {
		case "fieldwarden.io/adopt-from":
			value = pick(d, "a", "/a", "/b", "platform-a", protecttest.BoundManager)
		case "fieldwarden.io/owner":
			value = strings.TrimSuffix(by.manager, "/rewrite")
			_ = unstructured.SetNestedField(object.Object, "v1:none", annotation("fieldwarden.io/applied")...) // The paths hold only maps.
		}
		_ = unstructured.SetNestedField(object.Object, value, path...)
	}
	return object
}

func TestShortcutsChangeNoAnswer(t *testing.T) {
	settings := deny
	settings.Bindings = append([]protect.Binding{{Manager: "kap*", Users: []string{protecttest.BoundUser}}}, deny.Bindings...)
	l := protected(t, settings)
	installFullRules(l, settings)
	var warnings strings.Builder
	// send makes a write, and tells whether the policy refused it and whether the full rules objected.
	send := func(user, manager string, byAgent bool, verb types.PatchType, body *lab.Object) (refused, objected bool) {
		warnings.Reset()
		config, options := protecttest.As(l.Config(), user), metav1.PatchOptions{FieldManager: manager}
		config.WarningHandler = rest.NewWarningWriter(&warnings, rest.WarningWriterOptions{})
		if verb == types.ApplyPatchType {
			options.Force = new(true)
		} else if byAgent {
			config.UserAgent, options.FieldManager = manager, ""
		}
		var err error
		if resource := as(l, config).Resource(body); verb == "" {
			err = resource.Delete(t.Context(), body.GetName(), metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}})
		} else {
			_, err = resource.Patch(t.Context(), body.GetName(), verb, lab.Must(body.MarshalJSON())(t), options)
		}
		if err != nil && (!apierrors.IsForbidden(err) || strings.Contains(err.Error(), "resulted in error")) {
			t.Fatal(err)
		}
		return err != nil, warnings.Len() > 0
	}
	l.Apply("platform", l.Parse(owned))
	l.Eventually("the full rules act", func() bool {
		_, objected := send(protecttest.Person, "kubectl-edit", false, types.MergePatchType, configMap(l, "app", `data: {a: c}`))
		return objected
	})

	d := drawer{rand.New(rand.NewPCG(*seed, 1))}
	earlier := as(l, protecttest.As(l.Config(), protecttest.ControlPlane))
	owners := append(deployers("a"), deployer{protecttest.BoundManager, nil, values{"fieldwarden.io/owner": protecttest.BoundManager}})
	var others []deployer
	for _, name := range []string{
		"operator", "keda", "kubectl-edit", "k9s", "flux", "monitoring/shared", "payments/shared", "heir", "heir/rewrite", "platform-a/rewrite",
		"fieldwarden-hold", "fieldwarden-revert", "fieldwarden-restore", "fieldwarden-transfer", protecttest.TrustedManager,
	} {
		others = append(others, deployer{manager: name})
	}
	tally := map[bool]int{}
	for i := range *cases / 3 {
		object := l.Parsef(`{%s, metadata: {name: case-%d, namespace: $NS}}`,
			pick(d, "apiVersion: v1, kind: ConfigMap", "apiVersion: protect.test/v1, kind: Widget"), i)
		owner := pick(d, owners...)
		d.deploy(earlier, object, owner)
		writer := func() deployer {
			return pick(d, owner, pick(d, owners...), pick(d, deployers("b")...), pick(d, others...), pick(d, others...), pick(d, others...))
		}
		for range d.IntN(3) {
			by := writer()
			earlier.Apply(by.manager, d.change(object, by))
		}
		for range 6 {
			by, user := writer(), pick(d, protecttest.Person, protecttest.Robot, protecttest.BoundUser, protecttest.Controller)
			verb := pick(d, types.ApplyPatchType, types.ApplyPatchType, types.MergePatchType, types.MergePatchType, types.MergePatchType, "")
			before, body, byAgent := l.Get(object), d.change(object, by), d.IntN(4) == 0
			// The server first tries a write on its cached copy, and a warning about an old copy would stay.
			lab.Must(l.Resource(object).Get(t.Context(), object.GetName(), metav1.GetOptions{ResourceVersion: before.GetResourceVersion()}))(t)
			refused, objected := send(user, by.manager, byAgent, verb, body)
			if tally[refused]++; refused != objected {
				t.Errorf("seed %d, case %d: refused is %v, but the full rules say %q\n%s\nbody: %v\nbefore: %v", *seed, i, refused, &warnings,
					fmt.Sprint(user, " as ", by.manager, ", by agent: ", byAgent, ", ", verb), body, before)
			}
		}
	}
	t.Logf("%d requests passed, and %d were refused", tally[false], tally[true])
	if min(tally[false], tally[true]) < *cases/4 {
		t.Errorf("too few requests had one of the answers: %v", tally)
	}
}
