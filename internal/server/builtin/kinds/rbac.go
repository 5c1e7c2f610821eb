package kinds

import (
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var role = Rules{CreateOnUpdate: true, ValidName: anyName}

var roleBinding = Rules{
	CreateOnUpdate: true,
	ValidName:      anyName,
	Default:        edit(func(b *rbacv1.RoleBinding) { defaultBinding(&b.RoleRef, b.Subjects) }),
	Validate:       validate(func(r *report, b *rbacv1.RoleBinding) { r.roleRef(b.RoleRef, "Role", "ClusterRole") }),
	ValidateUpdate: validatePair(func(r *report, b, old *rbacv1.RoleBinding) { r.sameRole(b.RoleRef, old.RoleRef) }),
}

var clusterRoleBinding = Rules{
	CreateOnUpdate: true,
	ValidName:      anyName,
	Default:        edit(func(b *rbacv1.ClusterRoleBinding) { defaultBinding(&b.RoleRef, b.Subjects) }),
	Validate:       validate(func(r *report, b *rbacv1.ClusterRoleBinding) { r.roleRef(b.RoleRef, "ClusterRole") }),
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
