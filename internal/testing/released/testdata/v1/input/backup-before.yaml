apiVersion: v1
kind: ConfigMap
metadata: {name: reverted}
data: {timeout: 5s}
---
apiVersion: v1
kind: Secret
metadata: {name: changed}
stringData: {password: first}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: recreated}
immutable: true
data: {color: blue}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: pruned}
data: {color: green}
