kind: Deployment
events:
- do: run
  object: &manifest
    spec:
      selector: {matchLabels: {app: shop}}
      template: {metadata: {labels: {app: shop}}, spec: {containers: [{name: app, image: "app:1"}]}}
- {do: update, by: kubectl-edit, object: {spec: {template: {spec: {containers: [{name: side, image: "app:1"}]}}}}}
- {do: drop, by: kubectl-edit}
- {do: update, by: helm, object: {spec: {template: {spec: {containers: [{name: side, args: [red]}]}}}}}
- {do: run, object: *manifest, flags: [revert, take-over=helm]}
