package auth

import (
	"context"
	"errors"
	"fmt"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/component-helpers/auth/rbac/validation"
)

// EscalationCheck returns the admission step that keeps users from granting rights that they do not hold.
func (u *Users) EscalationCheck() admission.ValidationInterface {
	return escalationCheck{admission.NewHandler(admission.Create, admission.Update), u}
}

type escalationCheck struct {
	*admission.Handler
	users *Users
}

var everyRight = []rbacv1.PolicyRule{
	{Verbs: []string{"*"}, APIGroups: []string{"*"}, Resources: []string{"*"}},
	{Verbs: []string{"*"}, NonResourceURLs: []string{"*"}},
}

func (c escalationCheck) Validate(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	if a.GetResource().Group != rbacv1.GroupName || onlyCollectsGarbage(a.GetObject(), a.GetOldObject()) {
		return nil
	}
	switch obj := a.GetObject().(type) {
	case *rbacv1.Role:
		return c.checkRole(ctx, a, obj.Rules, false)
	case *rbacv1.ClusterRole:
		old, _ := a.GetOldObject().(*rbacv1.ClusterRole)
		return c.checkRole(ctx, a, obj.Rules, obj.AggregationRule != nil || old != nil && old.AggregationRule != nil)
	case *rbacv1.RoleBinding:
		return c.checkBinding(ctx, a, obj.RoleRef)
	case *rbacv1.ClusterRoleBinding:
		return c.checkBinding(ctx, a, obj.RoleRef)
	default:
		return nil
	}
}

// onlyCollectsGarbage reports whether an update changes nothing but owners and finalizers.
func onlyCollectsGarbage(obj, old runtime.Object) bool {
	if old == nil {
		return false
	}
	pair := [2]runtime.Object{obj.DeepCopyObject(), old.DeepCopyObject()}
	for _, one := range pair {
		one.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
		metadata := one.(metav1.Object)
		metadata.SetOwnerReferences(nil)
		metadata.SetFinalizers(nil)
		metadata.SetManagedFields(nil)
	}
	return equality.Semantic.DeepEqual(pair[0], pair[1])
}

func (c escalationCheck) checkRole(ctx context.Context, a admission.Attributes, rules []rbacv1.PolicyRule, aggregates bool) error {
	info, _ := request.RequestInfoFrom(ctx) // a create's URL names no role, so a right to escalate one role does not cover it
	if c.may(ctx, a, "escalate", a.GetResource().Resource, info.Name) {
		return nil
	}
	if err := c.checkHeld(a, rules); err != nil {
		return err
	}
	if aggregates && c.checkHeld(a, everyRight) != nil {
		return forbidden(a, errors.New("must have cluster-admin privileges to use the aggregationRule"))
	}
	return nil
}

func (c escalationCheck) checkBinding(ctx context.Context, a admission.Attributes, role rbacv1.RoleRef) error {
	if c.may(ctx, a, "bind", strings.ToLower(role.Kind)+"s", role.Name) {
		return nil
	}
	rules, err := c.users.rulesOf(role, a.GetNamespace())
	if err != nil {
		return err
	}
	return c.checkHeld(a, rules)
}

func (c escalationCheck) may(ctx context.Context, a admission.Attributes, verb, resource, name string) bool {
	decision, _, err := c.users.Authorize(ctx, authorizer.AttributesRecord{
		User: a.GetUserInfo(), Verb: verb, Namespace: a.GetNamespace(),
		ResourceRequest: true, APIGroup: rbacv1.GroupName, Resource: resource, Name: name,
	})
	return err == nil && decision == authorizer.DecisionAllow
}

func (c escalationCheck) checkHeld(a admission.Attributes, rules []rbacv1.PolicyRule) error {
	who := a.GetUserInfo()
	held, unresolved := c.users.rules(who, a.GetNamespace())
	covered, missing := validation.Covers(held, rules)
	if covered {
		return nil
	}
	message := fmt.Sprintf("user %q (groups=%q) is attempting to grant RBAC permissions not currently held:\n%s",
		who.GetName(), who.GetGroups(), describeRules(missing))
	if unresolved != nil {
		message += fmt.Sprintf("; resolution errors: [%v]", unresolved)
	}
	return forbidden(a, errors.New(message))
}

func forbidden(a admission.Attributes, cause error) error {
	return apierrors.NewForbidden(a.GetResource().GroupResource(), a.GetName(), cause)
}

// describeRules takes rules of one verb each, and gives a line for each resource with all its verbs.
func describeRules(rules []rbacv1.PolicyRule) string {
	verbs, lines := map[string][]string{}, sets.New[string]()
	for _, rule := range rules {
		if len(rule.NonResourceURLs) > 0 {
			lines.Insert(fmt.Sprintf("{NonResourceURLs:%q, Verbs:%q}", rule.NonResourceURLs, rule.Verbs))
			continue
		}
		target := fmt.Sprintf("APIGroups:%q, Resources:%q", rule.APIGroups, rule.Resources)
		if len(rule.ResourceNames) > 0 {
			target += fmt.Sprintf(", ResourceNames:%q", rule.ResourceNames)
		}
		verbs[target] = append(verbs[target], rule.Verbs...)
	}
	for target, list := range verbs {
		lines.Insert(fmt.Sprintf("{%s, Verbs:%q}", target, list))
	}
	return strings.Join(sets.List(lines), "\n")
}
