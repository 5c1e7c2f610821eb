apiVersion: example.com/v1
kind: Banner
metadata:
  name: welcome
  labels: {team: a, example.com/tier: gold}
  annotations: {note: hello}
  finalizers: [example.com/archive]
  ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: parent, uid: "1234"}]
spec:
  lines: {first: Hello, second: and}
---
apiVersion: example.com/v1
kind: Worker
metadata: {name: mail}
spec: {replicas: 2}
