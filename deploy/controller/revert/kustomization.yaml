# The right to write in the whole cluster. Reverts still need a namespace's label or a policy rule.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- binding.yaml
