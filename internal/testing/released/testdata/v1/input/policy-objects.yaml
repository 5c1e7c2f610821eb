apiVersion: v1
kind: ConfigMap
metadata: {name: web-settings}
data: {workers: "2"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: web, labels: {tier: front}}
data: {color: blue, workers: "2", debug: "on"}
