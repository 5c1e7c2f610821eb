kind: Secret
events:
- {do: run, object: {stringData: {x: red, z.z: green}}}
- {do: run, object: {stringData: {x: red}}}
