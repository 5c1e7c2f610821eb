apiVersion: v1
kind: ConfigMap
metadata: {name: kept}
data: {color: blue}
