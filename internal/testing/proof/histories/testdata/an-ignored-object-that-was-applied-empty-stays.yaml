kind: Widget
events:
- {do: run, object: &manifest {spec: {owner: red, limits: {}}}}
- {do: run, object: *manifest, flags: [ignore=.spec.limits]}
- {do: run, object: {spec: {owner: red, retry: {}}}}
- {do: run, object: {spec: {owner: red, retry: {}}}, flags: [ignore=.spec.retry]}
