package lab

import (
	"crypto/rand"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
)

// User returns the configuration of a new user who has the given rules of a Role in
// the namespace, once they are in force:
//
//	config := l.User(`{apiGroups: [""], resources: [configmaps], verbs: [get, patch]}`)
//
// The user is impersonated. A program takes config.Impersonate.UserName for --as.
func (l *Lab) User(rules ...string) *rest.Config {
	l.Helper()
	name := "user-" + strings.ToLower(rand.Text()[:8])
	const rbac = `{apiVersion: rbac.authorization.k8s.io/v1, metadata: {name: %[1]s}, `
	// The first rule is for a resource that does not exist. It shows when the Role is in force.
	l.Create("lab", l.Parsef(rbac+`kind: Role, rules: [{apiGroups: [lab.test], resources: [probes], verbs: [get]}, %[2]s]}`,
		name, strings.Join(rules, ", ")))
	l.Create("lab", l.Parsef(rbac+`kind: RoleBinding, roleRef: {kind: Role, name: %[1]s}, subjects: [{kind: User, name: %[1]s}]}`, name))
	review := l.Parsef(`{apiVersion: authorization.k8s.io/v1, kind: SubjectAccessReview,
		spec: {user: %s, resourceAttributes: {namespace: $NS, group: lab.test, resource: probes, verb: get}}}`, name)
	l.Eventually("the user's rights are in force", func() bool {
		answer := l.Create("lab", review)
		if answer == nil {
			return true // Create has failed the test, so there is nothing to wait for.
		}
		allowed, _, _ := unstructured.NestedBool(answer.Object, "status", "allowed")
		return allowed
	})
	config := l.Config()
	config.Impersonate.UserName = name
	return config
}
