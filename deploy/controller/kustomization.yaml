# The controller with read-only rights. Add the folder "revert" to let it write everywhere.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- namespace.yaml
- rbac.yaml
- deployment.yaml
