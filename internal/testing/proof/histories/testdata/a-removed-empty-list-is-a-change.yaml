kind: Widget
events:
- {do: run, object: &manifest {spec: {owner: red, tags: []}}}
- {do: remove, by: kubectl-edit, path: .spec.tags}
- {do: run, object: *manifest}
