apiVersion: apps.cozystack.io/v1alpha1
kind: Redis
metadata:
  name: cache
spec:
  replicas: 2
  size: 1Gi
