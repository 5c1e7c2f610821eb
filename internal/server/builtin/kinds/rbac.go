package kinds

import (
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var role = Rules{
	CreateOnUpdate: true,
	ValidName:      anyName,
	Validate:       validate(func(r *report, role *rbacv1.Role) { r.policyRules(role.Rules, true) }),
}

var clusterRole = Rules{
	CreateOnUpdate: true,
	ValidName:      anyName,
	Validate:       validate(func(r *report, role *rbacv1.ClusterRole) { r.policyRules(role.Rules, false) }),
}

func (r *report) policyRules(rules []rbacv1.PolicyRule, namespaced bool) {
	for i, rule := range rules {
		at := field.NewPath("rules").Index(i)
		r.require(at.Child("verbs"), len(rule.Verbs) > 0)
		if len(rule.NonResourceURLs) == 0 {
			r.require(at.Child("apiGroups"), len(rule.APIGroups) > 0)
			r.require(at.Child("resources"), len(rule.Resources) > 0)
			continue
		}
		if namespaced {
			r.invalid(at.Child("nonResourceURLs"), rule.NonResourceURLs, "namespaced rules cannot apply to non-resource URLs")
		}
		if len(rule.APIGroups)+len(rule.Resources)+len(rule.ResourceNames) > 0 {
			r.invalid(at.Child("nonResourceURLs"), rule.NonResourceURLs, "rules cannot apply to both regular resources and non-resource URLs")
		}
	}
}

func (r *report) subjects(subjects []rbacv1.Subject, namespaced bool) {
	for i, subject := range subjects {
		at := field.NewPath("subjects").Index(i)
		r.require(at.Child("name"), subject.Name != "")
		oneOf(r, at.Child("kind"), subject.Kind, rbacv1.ServiceAccountKind, rbacv1.UserKind, rbacv1.GroupKind)
		if subject.Kind == rbacv1.ServiceAccountKind {
			r.require(at.Child("namespace"), namespaced || subject.Namespace != "")
		}
	}
}

var roleBinding = Rules{
	CreateOnUpdate: true,
	ValidName:      anyName,
	Default:        edit(func(b *rbacv1.RoleBinding) { defaultBinding(&b.RoleRef, b.Subjects) }),
	Validate: validate(func(r *report, b *rbacv1.RoleBinding) {
		r.roleRef(b.RoleRef, "Role", "ClusterRole")
		r.subjects(b.Subjects, true)
	}),
	ValidateUpdate: validatePair(func(r *report, b, old *rbacv1.RoleBinding) { r.sameRole(b.RoleRef, old.RoleRef) }),
}

var clusterRoleBinding = Rules{
	CreateOnUpdate: true,
	ValidName:      anyName,
	Default:        edit(func(b *rbacv1.ClusterRoleBinding) { defaultBinding(&b.RoleRef, b.Subjects) }),
	Validate: validate(func(r *report, b *rbacv1.ClusterRoleBinding) {
		r.roleRef(b.RoleRef, "ClusterRole")
		r.subjects(b.Subjects, false)
	}),
	ValidateUpdate: validatePair(func(r *report, b, old *rbacv1.ClusterRoleBinding) { r.sameRole(b.RoleRef, old.RoleRef) }),
}

func defaultBinding(ref *rbacv1.RoleRef, subjects []rbacv1.Subject) {
	fill(&ref.APIGroup, rbacv1.GroupName)
	for i, subject := range subjects {
		if subject.Kind == rbacv1.UserKind || subject.Kind == rbacv1.GroupKind {
			fill(&subjects[i].APIGroup, rbacv1.GroupName)
		}
	}
}

func (r *report) roleRef(ref rbacv1.RoleRef, kinds ...string) {
	oneOf(r, field.NewPath("roleRef", "kind"), ref.Kind, kinds...)
	r.require(field.NewPath("roleRef", "name"), ref.Name != "")
}

func (r *report) sameRole(ref, old rbacv1.RoleRef) {
	if ref != old {
		r.invalid(field.NewPath("roleRef"), ref, "cannot change roleRef")
	}
}
