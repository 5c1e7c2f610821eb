kind: ConfigMap
events:
- {do: run, object: {data: {x: red}}}
- {do: run, object: &manifest {data: {x: green, z.z: red}}, flags: ['ignore=.data["z.z"]']}
- {do: run, object: *manifest}
