# Not part of the kustomization. Apply this only when the projector's log asks for it, and delete it after the rollout.
#
# If the uids of views may change, the projector looks for objects that the garbage collector would then delete.
# Any resource may hold one. It asks only for metadata, but RBAC cannot say that, so this role can read Secrets too.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: fieldwarden-projector-dependents}
rules:
- apiGroups: ["*"]
  resources: ["*"]
  verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: fieldwarden-projector-dependents}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fieldwarden-projector-dependents}
subjects:
- {kind: ServiceAccount, name: fieldwarden-projector, namespace: fieldwarden}
