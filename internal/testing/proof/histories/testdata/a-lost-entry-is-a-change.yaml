kind: ConfigMap
events:
- {do: run, object: &manifest {data: {x: red, z.z: red}}}
- {do: update, by: kubectl-edit, object: {data: {x: blue}}}
- {do: update, by: kubectl-edit, object: {data: {x: red}}}
- {do: drop, by: kubectl-edit}
- {do: run, object: *manifest}
- {do: wipe}
- {do: run, object: *manifest}
