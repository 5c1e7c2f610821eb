# Keep this name and the service account's: "fieldwarden protect" lets that account's reverts through.
apiVersion: v1
kind: Namespace
metadata:
  name: fieldwarden-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
