apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: fieldwarden-controller-revert}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fieldwarden-controller-revert}
subjects:
- {kind: ServiceAccount, name: fieldwarden-controller, namespace: fieldwarden-system}
