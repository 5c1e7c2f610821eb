# The identity of the web pods.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: web
