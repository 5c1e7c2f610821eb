# Deploys a projector for this example. The cluster needs cert-manager and a HelmRelease CRD.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../../deploy/projector
- apiservice.yaml
- rbac.yaml
# The generated name changes with the file, which restarts the pods.
configMapGenerator:
- name: projection
  namespace: fieldwarden
  files: [projection.yaml]
images:
- name: fieldwarden-projector
  newName: registry.example.com/fieldwarden-projector # built from deploy/projector/Dockerfile
