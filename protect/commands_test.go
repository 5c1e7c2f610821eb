package protect_test

import (
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/inspect"
	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/internal/testing/protecttest"
	"github.com/fieldwarden/fieldwarden/plan"
)

// wrote checks that a run went through, and that it had something to write.
func wrote(result *plan.Plan, err error) func(testing.TB, string) {
	return func(t testing.TB, what string) {
		t.Helper()
		if err != nil || !result.Writes() {
			t.Fatalf("%s: the error is %v, and the steps are %+v", what, err, result)
		}
		for _, step := range result.Steps {
			if warnings := strings.Join(step.Warnings, "\n"); strings.Contains(warnings, "ValidatingAdmissionPolicy") {
				t.Errorf("%s: %s", what, warnings)
			}
		}
	}
}

func configMap(l *lab.Lab, name, rest string) *lab.Object {
	return l.Parsef(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, %s}`, name, rest)
}

func TestOurCommandsPassWithTheirConsents(t *testing.T) {
	shared := protected(t, deny)
	for _, owner := range []struct{ name, manager, user string }{
		{"unbound", "platform", protecttest.Person},
		{"long name", strings.Repeat("m", 128), protecttest.Person},
		{"bound", protecttest.BoundManager, protecttest.BoundUser},
	} {
		t.Run(owner.name, func(t *testing.T) {
			l, ctx := lab.On(t, shared.Server), t.Context()
			// The control plane's user stands for writes from before the policy.
			earlier := as(l, protecttest.As(l.Config(), protecttest.ControlPlane))
			clientAs := func(user string, options fieldwarden.Options) *fieldwarden.Client {
				if options.FieldManager == "" {
					options.FieldManager = owner.manager
				}
				options.Namespace, options.RecreateDir = l.Namespace, t.TempDir()
				return lab.Must(fieldwarden.New(protecttest.As(l.Config(), user), options))(t)
			}
			client := func(options fieldwarden.Options) *fieldwarden.Client { return clientAs(owner.user, options) }
			app := configMap(l, "app", `data: {a: "1"}`)

			wrote(client(fieldwarden.Options{}).Apply(ctx, app))(t, "create")
			earlier.Patch("kubectl-edit", app, `{data: {a: "2", debug: "on"}}`)
			wrote(clientAs(protecttest.Robot, fieldwarden.Options{Revert: fieldwarden.RevertManual}).Plan(ctx, app))(t, "another user's diff")
			wrote(client(fieldwarden.Options{Revert: fieldwarden.RevertAll}).Apply(ctx, app))(t, "revert")
			earlier.Patch("operator", app, `{data: {a: "3"}}`)
			wrote(client(fieldwarden.Options{ForceConflicts: true}).Apply(ctx, app))(t, "force conflicts")
			sharer := clientAs(protecttest.Person, fieldwarden.Options{FieldManager: "monitoring", Share: true})
			wrote(sharer.Apply(ctx, configMap(l, "app", `data: {scrape: "on"}`)))(t, "share")

			inspector := lab.Must(inspect.New(protecttest.As(l.Config(), protecttest.Person), inspect.Options{}))(t)
			selection := inspect.Selection{Namespace: l.Namespace, Targets: []string{"configmap/app"}}
			earlier.Patch("legacy", app, `{data: {old: "1"}}`)
			wrote(inspector.Transfer(ctx, selection,
				inspect.TransferOptions{From: []string{"legacy"}, To: owner.manager, Unowned: true}))(t, "transfer")

			for i, options := range []fieldwarden.Options{{Adopt: true, Revert: fieldwarden.RevertAll}, {TakeOver: []string{"helm"}}} {
				theirs := configMap(l, "theirs"+strings.Repeat("s", i), `data: {a: "1", b: "2"}`)
				theirs.SetAnnotations(map[string]string{"meta.helm.sh/release-name": "web"})
				l.Create("helm", theirs)
				options.Backup = filepath.Join(t.TempDir(), "backup.yaml")
				wrote(client(options).Apply(ctx, configMap(l, theirs.GetName(), `data: {a: "1"}`)))(t, "adopt or take over")
				wrote(client(fieldwarden.Options{}).Restore(ctx, fieldwarden.RestoreOptions{}, options.Backup))(t, "restore")
			}

			frozen := fieldwarden.Options{Recreate: true, Set: "set", Prune: true}
			wrote(client(frozen).Apply(ctx, configMap(l, "frozen", `immutable: true, data: {a: "1"}`)))(t, "create a set")
			wrote(client(frozen).Apply(ctx, configMap(l, "frozen", `immutable: true, data: {a: "2"}`)))(t, "recreate")
			frozen.Backup = filepath.Join(t.TempDir(), "pruned.yaml")
			wrote(client(frozen).Apply(ctx, configMap(l, "next", `data: {a: "1"}`)))(t, "prune")
			wrote(client(fieldwarden.Options{}).Restore(ctx, fieldwarden.RestoreOptions{}, frozen.Backup))(t, "restore what was pruned")
			wrote(client(fieldwarden.Options{Set: "set"}).DeleteSet(ctx, fieldwarden.DeleteOptions{}))(t, "delete the set")
			wrote(client(fieldwarden.Options{}).Delete(ctx, fieldwarden.DeleteOptions{}, app))(t, "delete")
		})
	}
}

func TestAnAdoptionRemovesAnAnnotationThatWouldHideOurMark(t *testing.T) {
	l := protected(t, deny)
	theirs := l.Parse(`{apiVersion: v1, kind: ConfigMap, data: {a: "1"},
		metadata: {name: app, labels: {kustomize.toolkit.fluxcd.io/name: apps}, annotations: {fieldwarden.io/adopt-from: platform}}}`)
	l.Apply("kustomize-controller", theirs)
	options := fieldwarden.Options{FieldManager: "platform", Namespace: l.Namespace, Adopt: true, ForceConflicts: true}
	client := lab.Must(fieldwarden.New(protecttest.As(l.Config(), protecttest.Person), options))(t)
	for _, value := range []string{"2", "3"} {
		wrote(client.Apply(t.Context(), configMap(l, "app", `data: {a: "`+value+`"}`)))(t, "apply "+value)
	}
	_, err := l.TryApply(theirs, metav1.ApplyOptions{FieldManager: "kustomize-controller", Force: true})
	if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), `it belongs to "platform"`) {
		t.Errorf("Flux gets %v", err)
	}
}

func TestAnybodyMayRevertAndHold(t *testing.T) {
	shared := protected(t, deny)
	deployment := func(l *lab.Lab, manager string) *lab.Object {
		return l.Parsef(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, annotations: {fieldwarden.io/owner: %s}},
			spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [
			{name: app, image: "web:1", env: [{name: A, valueFrom: {configMapKeyRef: {name: a, key: b}}}]}, {name: side, image: "side:1"}]}}}}`, manager)
	}
	for _, c := range []struct {
		name, manager string
		applies       bool
	}{{"unbound", "platform", true}, {"bound", protecttest.BoundManager, true}, {"bound and updating", protecttest.BoundManager, false}} {
		t.Run(c.name, func(t *testing.T) {
			l, ctx := lab.On(t, shared.Server), t.Context()
			owner, web := as(l, protecttest.As(l.Config(), protecttest.BoundUser)), deployment(l, c.manager)
			if c.applies {
				owner.Apply(c.manager, web)
			} else {
				owner.Create(c.manager, web)
			}
			deployed := l.Get(web).Object["spec"]
			as(l, protecttest.As(l.Config(), protecttest.ControlPlane)).PatchAs("kubectl-edit", web, types.StrategicMergePatchType,
				`{spec: {template: {spec: {containers: [{name: side, $patch: delete},
				{name: app, image: "web:2", env: [{name: A, valueFrom: {configMapKeyRef: {key: c}}}, {name: DEBUG, value: "1"}]}]}}}}`)

			inspector := lab.Must(inspect.New(protecttest.As(l.Config(), protecttest.Person), inspect.Options{}))(t)
			selection := inspect.Selection{Namespace: l.Namespace, Targets: []string{"deploy/web"}}
			wrote(inspector.Hold(ctx, selection, inspect.HoldOptions{For: time.Hour, Reason: "hotfix"}))(t, "hold")
			wrote(inspector.Hold(ctx, selection, inspect.HoldOptions{Release: true}))(t, "release")
			options := inspect.RevertOptions{DriftOptions: inspect.DriftOptions{Manifests: []fieldwarden.Manifest{{Unstructured: web}}}}
			wrote(inspector.Revert(ctx, selection, options))(t, "revert")
			live := l.Get(web)
			if diff := cmp.Diff(deployed, live.Object["spec"]); diff != "" || len(live.GetManagedFields()) != 1 {
				t.Errorf("%s\nthe entries are %v", diff, live.GetManagedFields())
			}
		})
	}
}

func TestAChangeOfACRDWedgesNothing(t *testing.T) {
	l := protected(t, deny)
	install := func(mapType string, versions ...string) {
		var items []string
		for i, version := range versions {
			items = append(items, `{name: `+version+`, served: true, storage: `+strconv.FormatBool(i == 0)+`,
				schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {size: {type: string}, note: {type: string},
				tags: {type: object, additionalProperties: {type: string}, x-kubernetes-map-type: `+mapType+`}}}}}}}`)
		}
		l.InstallCRD(l.Parsef(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gadgets.$NS.test},
			spec: {group: $NS.test, scope: Namespaced, names: {kind: Gadget, plural: gadgets}, versions: [%s]}}`, strings.Join(items, ", ")))
	}
	gadget := func(version, name, spec string) *lab.Object {
		return l.Parsef(`{apiVersion: $NS.test/%s, kind: Gadget, metadata: {name: %s, annotations: {fieldwarden.io/owner: payments}}, spec: %s}`,
			version, name, spec)
	}
	owner, operator := as(l, protecttest.As(l.Config(), protecttest.BoundUser)), as(l, protecttest.As(l.Config(), protecttest.Robot))
	install("granular", "v2", "v1")
	for name, version := range map[string]string{"atomic": "v2", "removed": "v1"} {
		owner.Apply(protecttest.BoundManager, gadget(version, name, `{size: s, tags: {a: b}}`))
	}
	owner.Apply(protecttest.BoundManager, gadget("v1", "repaired", `{size: s}`))
	install("atomic", "v2")
	inspector := lab.Must(inspect.New(protecttest.As(l.Config(), protecttest.Person), inspect.Options{}))(t)
	selection := inspect.Selection{Namespace: l.Namespace, Targets: []string{"gadgets." + l.Namespace + ".test/repaired"}}
	wrote(inspector.Repair(t.Context(), selection, inspect.RepairOptions{}))(t, "repair")
	for _, name := range []string{"atomic", "removed"} {
		object := gadget("v2", name, `{}`)
		before := l.Get(object)
		taken := before.DeepCopy()
		taken.Object["spec"].(map[string]any)["size"] = "xl"
		if _, err := operator.Resource(taken).Update(t.Context(), taken, metav1.UpdateOptions{FieldManager: "operator"}); !apierrors.IsForbidden(err) {
			t.Errorf("%s: changing the owner's field gives %v", name, err)
		}
		entry := before.GetManagedFields()[0].String()
		for _, after := range operator.Patch("operator", object, `{spec: {note: seen}}`).GetManagedFields() {
			if after.String() == entry {
				t.Errorf("%s: the server left the owner's entry as it was, so this shows nothing", name)
			}
		}
	}
}
