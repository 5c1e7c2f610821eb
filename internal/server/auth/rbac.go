package auth

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/fieldwarden/fieldwarden/internal/server/builtin"
)

// grant is what one binding gives to a user.
type grant struct {
	rules []rbacv1.PolicyRule
	// source names the binding, its role and its subject, in a real server's words.
	source string
}

// Authorize implements [authorizer.UnconditionalAuthorizer].
func (u *Users) Authorize(_ context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
	if u.options.AllowAll || slices.Contains(a.GetUser().GetGroups(), user.SystemPrivilegedGroup) {
		return authorizer.DecisionAllow, "", nil
	}
	grants, unresolved := u.grants(a.GetUser(), a.GetNamespace())
	needed := []rbacv1.PolicyRule{ruleFor(a)}
	for _, g := range grants {
		if covered, _ := validation.Covers(g.rules, needed); covered {
			return authorizer.DecisionAllow, "RBAC: allowed by " + g.source, nil
		}
	}
	reason := ""
	if unresolved != nil {
		reason = "RBAC: " + unresolved.Error()
	}
	return authorizer.DecisionNoOpinion, reason, nil
}

// ruleFor returns the narrowest rule that allows a request.
func ruleFor(a authorizer.Attributes) rbacv1.PolicyRule {
	rule := rbacv1.PolicyRule{Verbs: []string{a.GetVerb()}}
	if !a.IsResourceRequest() {
		rule.NonResourceURLs = []string{a.GetPath()}
		return rule
	}
	rule.APIGroups, rule.Resources = []string{a.GetAPIGroup()}, []string{path.Join(a.GetResource(), a.GetSubresource())}
	rule.ResourceNames = []string{a.GetName()}
	return rule
}

// grants returns what a user is given in a namespace, or in the whole cluster.
// A binding whose role is missing is named in the error, and the other bindings still count.
func (u *Users) grants(who user.Info, namespace string) (grants []grant, unresolved error) {
	clusterBindings, clusterErr := builtin.List[*rbacv1.ClusterRoleBinding](u.objects)
	bindings, err := builtin.List[*rbacv1.RoleBinding](u.objects)
	errs := []error{clusterErr, err}
	add := func(kind, name, namespace string, role rbacv1.RoleRef, subjects []rbacv1.Subject) {
		subject, bound := findSubject(who, subjects, namespace)
		if !bound {
			return
		}
		rules, err := u.rulesOf(role, namespace)
		errs = append(errs, err)
		grants = append(grants, grant{rules, fmt.Sprintf("%s %q of %s %q to %s", kind, name, role.Kind, role.Name, subject)})
	}
	for _, b := range clusterBindings {
		add("ClusterRoleBinding", b.Name, "", b.RoleRef, b.Subjects)
	}
	for _, b := range bindings {
		if b.Namespace == namespace {
			add("RoleBinding", b.Name+"/"+b.Namespace, namespace, b.RoleRef, b.Subjects)
		}
	}
	return grants, utilerrors.NewAggregate(errs)
}

// rules is [Users.grants] without their sources.
func (u *Users) rules(who user.Info, namespace string) (rules []rbacv1.PolicyRule, unresolved error) {
	grants, unresolved := u.grants(who, namespace)
	for _, g := range grants {
		rules = append(rules, g.rules...)
	}
	return rules, unresolved
}

// findSubject describes the first of a binding's subjects that stands for the user.
func findSubject(who user.Info, subjects []rbacv1.Subject, bindingNamespace string) (description string, found bool) {
	for _, s := range subjects {
		namespace := cmp.Or(s.Namespace, bindingNamespace)
		switch {
		case s.Kind == rbacv1.UserKind && s.Name == who.GetName(), s.Kind == rbacv1.GroupKind && slices.Contains(who.GetGroups(), s.Name):
			return fmt.Sprintf("%s %q", s.Kind, s.Name), true
		case s.Kind == rbacv1.ServiceAccountKind && namespace != "" && serviceaccount.MatchesUsername(namespace, s.Name, who.GetName()):
			return fmt.Sprintf("%s %q", s.Kind, s.Name+"/"+namespace), true
		}
	}
	return "", false
}

func (u *Users) rulesOf(ref rbacv1.RoleRef, namespace string) ([]rbacv1.PolicyRule, error) {
	if ref.Kind == "Role" {
		role, err := builtin.Get[*rbacv1.Role](u.objects, namespace, ref.Name)
		return role.Rules, inSingular(err, "role", ref.Name)
	}
	role, err := builtin.Get[*rbacv1.ClusterRole](u.objects, "", ref.Name)
	return role.Rules, inSingular(err, "clusterrole", ref.Name)
}

// inSingular words a missing role as a real server does.
func inSingular(err error, kind, name string) error {
	if apierrors.IsNotFound(err) {
		return apierrors.NewNotFound(rbacv1.Resource(kind), name)
	}
	return err
}
