# A prune finds these only through the kinds and namespaces that the parent lists.
apiVersion: v1
kind: ServiceAccount
metadata: {name: dropped, namespace: set-other}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: dropped}
