kind: ConfigMap
events:
- {do: run, object: &manifest {data: {x: red}}}
- {do: update, by: legacy, object: {metadata: {labels: {tier: red}}}}
- {do: update, by: kubectl-edit, object: {metadata: {labels: {tier: blue}}}}
- {do: drop, by: kubectl-edit}
- {do: run, object: *manifest}
- {do: run, object: *manifest, flags: [revert]}
