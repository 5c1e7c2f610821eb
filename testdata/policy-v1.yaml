# Every later version must read this file as it stands.
apiVersion: fieldwarden.io/v1
kind: Policy
rules:
- match:
    kind: Deployment.apps
    namespace: team-*
    name: web
    labels:
      tier: front
  ignore:
  - .spec.replicas
  absent:
  - .metadata.annotations["example.com/debug"]
  forceConflicts: true
  adopt: false
  adoptFrom: [marketplace]
  takeOver: [helm]
  revert: [manual]
  trust: [kubectl-rollout]
  recreate: true
- match: {}
  share: false
  neverPrune: true
  createOnly: true
  revert: true
