# What every projector needs. An overlay adds the ConfigMap "projection", an APIService
# for each group and version, and rights on the backing resources: see examples/redis.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- rbac.yaml
- deployment.yaml
- certificate.yaml
