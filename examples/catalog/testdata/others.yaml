apiVersion: cozystack.io/v1alpha1
kind: ApplicationDefinition
metadata:
  name: queue
  annotations: {release.cozystack.io/helm-install-timeout: 12m}
spec:
  application:
    kind: Queue
    plural: queues
    openAPISchema: |-
      {"type": "object", "x-form": {"order": ["broker"]}, "properties": {
        "broker": {"type": "object", "default": {}, "required": ["count", "journal"], "properties": {
          "count": {"type": "integer", "default": 3},
          "journal": {"type": "object", "default": {}, "required": ["days"], "properties": {"days": {"type": "integer", "default": 7}}}}},
        "tags": {"type": "object", "default": {"origin": "catalog"}},
        "topics": {"type": "array", "default": [{"name": "events"}], "items": {"type": "object", "required": ["name", "parts"],
          "properties": {"name": {"type": "string", "x-form": {}}, "parts": {"type": "integer", "default": 1}}}}}}
  release:
    prefix: ""
    chartRef: {kind: OCIRepository, name: queue, namespace: charts}
---
apiVersion: cozystack.io/v1alpha1
kind: ApplicationDefinition
metadata: {name: note}
spec:
  application: {kind: Note, plural: notes, openAPISchema: ""}
  release:
    prefix: note-
    chartRef: {kind: OCIRepository, name: note, namespace: charts}
