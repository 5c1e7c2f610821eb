kind: Widget
events:
- {do: run, object: &manifest {spec: {owner: red}}}
- {do: update, by: kubectl-edit, object: {spec: {quota: {hard: {x: red}}}}}
- {do: drop, by: kubectl-edit}
- {do: update, by: legacy, object: {spec: {quota: {color: red}}}}
- {do: run, object: *manifest, flags: [revert]}
