apiVersion: v1
kind: ServiceAccount
metadata: {name: fieldwarden-controller, namespace: fieldwarden-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: fieldwarden-controller}
rules:
# This includes Secrets. To watch less, name the resources: others are then left out.
# There is no "get", which on "*" would also grant nodes/proxy and pods/exec.
- apiGroups: ["*"]
  resources: ["*"]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: fieldwarden-controller}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fieldwarden-controller}
subjects:
- {kind: ServiceAccount, name: fieldwarden-controller, namespace: fieldwarden-system}
---
# Nothing here binds this role. Bind it in each namespace that wants reverts, or everywhere with the folder "revert".
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: fieldwarden-controller-revert}
rules:
- apiGroups: ["*"]
  resources: ["*"]
  verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: fieldwarden-controller-lease, namespace: fieldwarden-system}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: fieldwarden-controller-lease, namespace: fieldwarden-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fieldwarden-controller-lease}
subjects:
- {kind: ServiceAccount, name: fieldwarden-controller, namespace: fieldwarden-system}
