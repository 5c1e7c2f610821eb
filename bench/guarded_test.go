package main

import (
	"errors"
	"testing"

	"github.com/fluxcd/pkg/ssa"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/guarded"
	testlab "github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
	"github.com/fieldwarden/fieldwarden/plan"
)

func TestFluxWithAGuardedClientStopsAtAForeignObjectAndRevertsAnEdit(t *testing.T) {
	l, ctx := testlab.On(t, testserver.Start(t, testserver.Options{})), t.Context()
	plain := testlab.Must(client.New(l.Config(), client.Options{}))(t)
	options := fieldwarden.Options{FieldManager: "shop-operator", Revert: fieldwarden.RevertManual}
	c := testlab.Must(guarded.NewClient(plain, l.Config(), options))(t)
	owner := ssa.Owner{Field: "shop-operator", Group: "shop.example.com"}
	without, with := ssa.NewResourceManager(plain, nil, owner), ssa.NewResourceManager(c, nil, owner)
	configMap := func(name, value string) *testlab.Object {
		return l.Parsef(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: $NS}, data: {a: %s}}`, name, value)
	}
	apply := func(manager *ssa.ResourceManager, object *testlab.Object, want ssa.Action) {
		t.Helper()
		changes := testlab.Must(manager.ApplyAll(ctx, []*testlab.Object{object}, ssa.DefaultApplyOptions()))(t)
		if got := changes.Entries[0].Action; got != want {
			t.Errorf("%s was %s, want %s", object.GetName(), got, want)
		}
	}

	theirs := l.Create("a-user", configMap("theirs", "theirs"))
	_, applyErr := with.ApplyAll(ctx, []*testlab.Object{configMap("ours", "one"), configMap("theirs", "one")}, ssa.DefaultApplyOptions())
	_, deleteErr := with.Delete(ctx, theirs, ssa.DefaultDeleteOptions())
	for _, err := range []error{applyErr, deleteErr} {
		if refused, ok := errors.AsType[*fieldwarden.RefusedError](err); !ok || refused.Reason != plan.Foreign {
			t.Errorf("got %v, want a refusal", err)
		}
	}
	if l.Get(theirs).GetResourceVersion() != theirs.GetResourceVersion() || l.Get(configMap("ours", "one")) != nil {
		t.Error("Flux did not stop before its first write")
	}
	apply(without, configMap("theirs", "one"), ssa.ConfiguredAction)

	ours := configMap("ours", "two")
	apply(with, configMap("ours", "one"), ssa.CreatedAction)
	apply(with, ours, ssa.ConfiguredAction)
	apply(with, ours, ssa.UnchangedAction)
	l.Patch("kubectl-edit", ours, `{data: {edited: by-hand}}`)
	apply(with, ours, ssa.ConfiguredAction)
	if data, _ := l.Get(ours).Object["data"].(map[string]any); len(data) != 1 || data["a"] != "two" {
		t.Errorf("after the revert, the data is %v", data)
	}
	apply(with, ours, ssa.UnchangedAction)
	testlab.Must(with.Delete(ctx, ours, ssa.DefaultDeleteOptions()))(t)
}
