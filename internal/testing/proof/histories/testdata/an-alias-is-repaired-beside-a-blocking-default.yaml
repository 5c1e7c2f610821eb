kind: Deployment
events:
- do: run
  object:
    spec:
      selector: &selector {matchLabels: {app: shop}}
      template: {metadata: &metadata {labels: {app: shop}}, spec: {serviceAccountName: red, containers: &containers [{name: app, image: "app:1"}]}}
- do: run
  object:
    spec:
      strategy: {type: Recreate}
      selector: *selector
      template: {metadata: *metadata, spec: {containers: *containers}}
