apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1alpha1.apps.cozystack.io
  annotations:
    cert-manager.io/inject-ca-from: fieldwarden/fieldwarden-projector
spec:
  group: apps.cozystack.io
  version: v1alpha1
  groupPriorityMinimum: 1000
  versionPriority: 15
  service: {name: fieldwarden-projector, namespace: fieldwarden, port: 443}
