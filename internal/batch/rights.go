package batch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fieldwarden/fieldwarden/internal/apierr"
	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/commit"
	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// LocksOut is part of [planner.Surroundings]. Replacing a binding that names the caller
// is safe only if something else lets them create it, and bind its new role.
func (s *surroundings) LocksOut(live *ownership.Object, replacement tree.Map) (bool, error) {
	ref, r := ownership.RefOf(live.Content), s.run
	if !kinds.IsBinding(live.GroupKind()) {
		return false, nil
	}
	// A server before 1.28 does not say who we are, so the binding may name us.
	caller, err := r.api.Caller(r.ctx)
	if err == nil && !namesCaller(live.Content, caller) {
		return false, nil
	}
	bindings := strings.ToLower(ref.Kind) + "s"
	roles := strings.ToLower(tree.Field[string](replacement, "roleRef", "kind")) + "s"
	for _, request := range []authorizationv1.ResourceAttributes{
		{Verb: "get", Resource: bindings, Name: ref.Name},
		{Verb: "patch", Resource: bindings, Name: ref.Name},
		{Verb: "create", Resource: bindings},
		{Verb: "bind", Resource: roles, Name: tree.Field[string](replacement, "roleRef", "name")},
	} {
		request.Group, request.Namespace = live.GroupKind().Group, ref.Namespace
		allowed, reason, err := r.api.Access(r.ctx, request)
		if err != nil || !allowed || apierr.Grants(reason, ref.Kind, ref.Namespace, ref.Name) {
			return true, err
		}
	}
	return false, nil
}

func namesCaller(binding tree.Map, caller authenticationv1.UserInfo) bool {
	return slices.ContainsFunc(tree.Field[[]any](binding, "subjects"), func(item any) bool {
		subject, _ := item.(tree.Map)
		name := tree.Field[string](subject, "name")
		switch subject["kind"] {
		case "Group":
			return slices.Contains(caller.Groups, name)
		case "ServiceAccount":
			namespace := cmp.Or(tree.Field[string](subject, "namespace"), ownership.RefOf(binding).Namespace)
			return caller.Username == accountUser(namespace, name)
		}
		return caller.Username == name
	})
}

func accountUser(namespace, name string) string {
	return "system:serviceaccount:" + namespace + ":" + name
}

// ownRights returns those of some deletes that would stop the caller from making the
// others: its ServiceAccount and tokens, the roles and bindings that let it delete, and
// the namespaces that hold any of these. A question that fails finds nothing.
func (r *run) ownRights(due []*Task) []*Task {
	accountOf := func(t *Task) string {
		if kinds.IsServiceAccount(t.id().kind) {
			return t.Ref.Name
		}
		if t.id().kind != kinds.Secret || t.Step.Before == nil {
			return ""
		}
		return kinds.TokenAccount(t.Step.Before.Object)
	}
	isNamespace := func(t *Task) bool { return t.id().kind == kinds.Namespace }
	var user string
	var reasons []string
	if slices.ContainsFunc(due, func(t *Task) bool { return accountOf(t) != "" || isNamespace(t) }) && len(due) > 1 {
		caller, _ := r.api.Caller(r.ctx)
		user = caller.Username
	}
	if slices.ContainsFunc(due, func(t *Task) bool { return kinds.IsRBAC(t.id().kind) }) {
		reasons = r.reasonsToDelete(due)
	}
	own := filter(due, func(t *Task) bool {
		grants := func(reason string) bool { return apierr.Grants(reason, t.Ref.Kind, t.Ref.Namespace, t.Ref.Name) }
		return kinds.IsRBAC(t.id().kind) && slices.ContainsFunc(reasons, grants) ||
			accountOf(t) != "" && user == accountUser(t.Ref.Namespace, accountOf(t))
	})
	homes := filter(due, func(t *Task) bool {
		return isNamespace(t) && (strings.HasPrefix(user, accountUser(t.Ref.Name, "")) ||
			slices.ContainsFunc(own, func(right *Task) bool { return right.Ref.Namespace == t.Ref.Name }))
	})
	return slices.Concat(homes, own)
}

// reasonsToDelete returns why the server lets the caller delete some objects, and write the set's parent.
func (r *run) reasonsToDelete(due []*Task) (reasons []string) {
	asked := sets.New[cluster.Key]()
	samples := filter(due, func(t *Task) bool {
		collection := cluster.Key{Resource: t.Key.Resource, Namespace: t.Key.Namespace}
		first := !asked.Has(collection)
		asked.Insert(collection)
		return first
	})
	if r.Set != nil {
		samples = append(samples, &Task{Target: commit.Target{Key: parentKey(r.Set.Parent)}})
	}
	var mu sync.Mutex
	r.each(samples, func(t *Task) {
		verb := "delete"
		if t.undecided() {
			verb = "patch" // It is the parent.
		}
		_, reason, _ := r.api.Access(r.ctx, authorizationv1.ResourceAttributes{
			Verb: verb, Group: t.Key.Resource.Group, Resource: t.Key.Resource.Plural, Namespace: t.Key.Namespace, Name: t.Key.Name,
		})
		mu.Lock()
		defer mu.Unlock()
		reasons = append(reasons, reason)
	})
	return reasons
}

// removeOwnRights makes the last deletes of a run. Each may take away the right to make
// the others, so they are sent together, and one that comes too late is kept.
func (r *run) removeOwnRights(own []*Task) {
	r.writeAll(filter(own, func(t *Task) bool { return t.id().kind == kinds.Namespace }))
	r.each(own, func(t *Task) {
		if t.checked == nil || r.halted() {
			return
		}
		defer r.advance()
		t.Result, t.checked = commit.Write(r.ctx, r.api, *t.checked, r.journal), nil
		lockedOut := (apierrors.IsForbidden(t.Cause) || apierrors.IsUnauthorized(t.Cause)) && !apierr.IsDenial(t.Cause)
		if lockedOut && t.Step.Outcome == plan.NotWritten {
			message := fmt.Sprintf("this run has deleted your right to delete it; somebody else has to delete %s", t.Ref)
			t.Step = plan.Step{Action: plan.Keep, Outcome: plan.NotWritten, Reasons: []plan.Reason{{Rule: "own-rights", Message: message}}}
			t.Cause = nil
		}
	})
	r.note(own...)
}
