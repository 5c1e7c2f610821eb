apiVersion: v1
kind: Namespace
metadata:
  name: fieldwarden
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: fieldwarden-projector, namespace: fieldwarden}
---
# To ask the cluster who a caller is, and what they may do.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: fieldwarden-projector-auth-delegator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:auth-delegator"}
subjects:
- {kind: ServiceAccount, name: fieldwarden-projector, namespace: fieldwarden}
---
# To read the CA by which kube-apiserver proves that a request came through it.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: fieldwarden-projector-auth-reader, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects:
- {kind: ServiceAccount, name: fieldwarden-projector, namespace: fieldwarden}
---
# An aggregated server runs the cluster's webhooks and policies on its own kinds.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: fieldwarden-projector-admission}
rules:
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get, list, watch]
- apiGroups: [admissionregistration.k8s.io]
  resources:
  - mutatingadmissionpolicies
  - mutatingadmissionpolicybindings
  - mutatingwebhookconfigurations
  - validatingadmissionpolicies
  - validatingadmissionpolicybindings
  - validatingwebhookconfigurations
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: fieldwarden-projector-admission}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fieldwarden-projector-admission}
subjects:
- {kind: ServiceAccount, name: fieldwarden-projector, namespace: fieldwarden}
