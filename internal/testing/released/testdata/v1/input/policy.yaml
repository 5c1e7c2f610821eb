apiVersion: fieldwarden.io/v1
kind: Policy
rules:
- match: {kind: ConfigMap, name: "*-settings"}
  createOnly: true
- match: {namespace: pol*, labels: {tier: front}}
  ignore: [.data.workers]
  absent: [.data.debug]
  revert: [manual]
  trust: [kubectl-label]
