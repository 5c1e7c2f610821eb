package protect_test

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/internal/testing/protecttest"
	"github.com/fieldwarden/fieldwarden/plan"
)

var (
	seed  = flag.Uint64("seed", 1, "the seed of the property test")
	cases = flag.Int("cases", 120, "how many cases the property test draws")
)

type values = map[string]string

// A deployer is a manager, with the marks that it puts on its objects. $ID names the object.
type deployer struct {
	manager             string
	labels, annotations values
}

func deployers(unit string) []deployer {
	return []deployer{
		{"platform-" + unit, nil, values{"fieldwarden.io/owner": "platform-" + unit}},
		{"pipeline-" + unit, nil, values{"fieldwarden.io/owner": "team-" + unit}},
		{"kustomize-controller", values{"kustomize.toolkit.fluxcd.io/name": unit}, nil},
		{"helm", nil, values{"meta.helm.sh/release-name": unit}},
		{"argocd-controller", nil, values{"argocd.argoproj.io/tracking-id": unit + ":$ID"}},
		{"kapp", values{"kapp.k14s.io/app": unit}, nil},
		{"kpt-" + unit, nil, values{"config.k8s.io/owning-inventory": unit}},
	}
}

type drawer struct{ *rand.Rand }

func pick[T any](d drawer, items ...T) T { return items[d.IntN(len(items))] }

func (d drawer) values(keys ...string) values {
	drawn := values{}
	for _, key := range keys {
		if d.IntN(3) == 0 {
			drawn[key] = pick(d, "1", "2")
		}
	}
	return drawn
}

// manifest draws labels and data for an object, and adds the deployer's marks.
func (d drawer) manifest(of *lab.Object, by deployer) *lab.Object {
	object, kind := of.DeepCopy(), of.GroupVersionKind()
	labels, annotations := d.values("x", "y"), values{}
	maps.Copy(labels, by.labels)
	for key, value := range by.annotations {
		annotations[key] = strings.ReplaceAll(value, "$ID", kind.Group+"/"+kind.Kind+":"+of.GetNamespace()+"/"+of.GetName())
	}
	for path, content := range map[string]values{"metadata.labels": labels, "metadata.annotations": annotations, "data": d.values("a", "b", "c")} {
		if len(content) > 0 {
			_ = unstructured.SetNestedStringMap(object.Object, content, strings.Split(path, ".")...) // The path holds only maps.
		}
	}
	return object
}

// deploy creates or applies a drawn manifest.
func (d drawer) deploy(l *lab.Lab, object *lab.Object, by deployer) {
	if d.IntN(3) == 0 {
		l.Create(by.manager, d.manifest(object, by))
	} else {
		l.Apply(by.manager, d.manifest(object, by))
	}
}

func entryOf(object *lab.Object, manager string) string {
	var fields string
	for _, entry := range object.GetManagedFields() {
		if entry.Manager == manager {
			fields += entry.FieldsV1.GetRawString()
		}
	}
	return fields
}

// exception names the exception of docs/protect-reference.md that covers an apply which passed, or is empty.
func exception(owner, applier, user string, before, after *lab.Object) string {
	wasThere, isThere := entryOf(before, applier), entryOf(after, applier)
	sameData := fmt.Sprint(before.Object["data"]) == fmt.Sprint(after.Object["data"])
	switch {
	case entryOf(before, owner) != entryOf(after, owner):
		return ""
	case user != protecttest.Person && applier == "operator" && !strings.Contains(isThere, "f:data"):
		return "a controller applies only labels and annotations"
	case user != protecttest.Person && wasThere != "" && !slices.ContainsFunc([]string{"f:a", "f:b", "f:c"}, func(key string) bool {
		return strings.Contains(isThere, `"`+key+`"`) && !strings.Contains(wasThere, `"`+key+`"`)
	}):
		return "a controller changes or gives up fields that it has applied before"
	case sameData && maps.Equal(before.GetLabels(), after.GetLabels()) && len(isThere) <= len(wasThere):
		return "the apply changes no value and gains no field"
	}
	return ""
}

func TestThePolicyRefusesTheAppliesThatTheGuardRefuses(t *testing.T) {
	l := protected(t, deny)
	d := drawer{rand.New(rand.NewPCG(*seed, 0))}
	// The control plane's user builds histories that the policy would not have allowed.
	earlier := as(l, protecttest.As(l.Config(), protecttest.ControlPlane))
	guard := lab.Must(fieldwarden.New(protecttest.As(l.Config(), protecttest.ControlPlane), fieldwarden.Options{FieldManager: "guard"}))(t)
	tally := map[string]int{}
	for i := range *cases {
		object := l.Parsef(`{%s, metadata: {name: case-%d, namespace: $NS}}`,
			pick(d, "apiVersion: v1, kind: ConfigMap", "apiVersion: protect.test/v1, kind: Widget"), i)
		owner := pick(d, deployers("a")...)
		d.deploy(earlier, object, owner)
		for range d.IntN(3) {
			if other := d.manifest(object, deployer{}); d.IntN(2) == 0 {
				earlier.Apply(pick(d, "operator", "kubectl"), other)
			} else {
				earlier.Patch(pick(d, "webhook", "kubectl-edit"), object, string(lab.Must(other.MarshalJSON())(t)))
			}
		}
		applier := pick(d, pick(d, deployers("b")...), deployer{manager: "operator"}, deployer{manager: "kubectl"},
			deployer{"copycat", owner.labels, owner.annotations})
		user, manifest, before := pick(d, protecttest.Person, protecttest.Robot), d.manifest(object, applier), l.Get(object)

		_, err := lab.Must(guard.With(fieldwarden.Options{FieldManager: applier.manager}))(t).Plan(t.Context(), manifest)
		if refused, ok := errors.AsType[*fieldwarden.RefusedError](err); !ok || refused.Reason != plan.Foreign {
			tally["the guard lets it through"]++
			continue
		}
		after, err := as(l, protecttest.As(l.Config(), user)).TryApply(manifest,
			metav1.ApplyOptions{FieldManager: applier.manager, Force: true})
		if apierrors.IsForbidden(err) && strings.Contains(err.Error(), "it belongs to") {
			tally["both refuse"]++
			continue
		}
		l.Must(err)
		reason := exception(owner.manager, applier.manager, user, before, after)
		if tally[reason]++; reason == "" {
			t.Errorf("seed %d, case %d: %s applied as %s\nmanifest: %v\nbefore: %v\nafter: %v", *seed, i, user, applier.manager,
				manifest, before, after)
		}
	}
	t.Log(tally)
	if tally["both refuse"] < *cases/2 {
		t.Errorf("too few cases were refused: %v", tally)
	}
}
