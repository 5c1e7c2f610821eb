apiVersion: v1
kind: ConfigMap
metadata: {name: frozen}
immutable: true
data: {color: red}
