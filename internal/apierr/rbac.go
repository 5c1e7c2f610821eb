package apierr

import (
	"strconv"
	"strings"
)

// Grants reports whether the reason of an access review names a role or a binding. It reads:
//
//	RBAC: allowed by RoleBinding "NAME/NAMESPACE" of Role "NAME" to User "NAME"
func Grants(reason, kind, namespace, name string) bool {
	switch kind {
	case "RoleBinding":
		return strings.Contains(reason, "by RoleBinding "+strconv.Quote(name+"/"+namespace))
	case "ClusterRoleBinding":
		return strings.Contains(reason, "by ClusterRoleBinding "+strconv.Quote(name))
	case "Role":
		return strings.Contains(reason, "/"+namespace+`" of Role `+strconv.Quote(name))
	}
	return strings.Contains(reason, " of "+kind+" "+strconv.Quote(name))
}
