# The projector's rights on the backing resource. Users of the view need none.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: fieldwarden-projector-helmreleases}
rules:
- apiGroups: [helm.toolkit.fluxcd.io]
  resources: [helmreleases]
  verbs: [get, list, watch, create, update, delete]
# A new replica checks that the views would keep the uids that they have now.
- apiGroups: [apps.cozystack.io]
  resources: [redises]
  verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: fieldwarden-projector-helmreleases}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fieldwarden-projector-helmreleases}
subjects:
- {kind: ServiceAccount, name: fieldwarden-projector, namespace: fieldwarden}
---
# Whoever may edit a namespace may manage its Redises.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: redis-editor
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
- apiGroups: [apps.cozystack.io]
  resources: [redises]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
