# Only the stored digests can tell that this Deployment is unchanged: the server respells its
# quantity, and adds a default inside the atomic fieldRef.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - name: web
        image: web:1
        resources: {requests: {cpu: 0.5}}
        env:
        - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
---
apiVersion: v1
kind: Secret
metadata: {name: web}
stringData: {password: not-a-real-one}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: web}
