kind: Widget
events:
- {do: run, object: &manifest {spec: {owner: red, zones: {x: {color: green}}, limits: {low: 1}, parts: [{name: a, image: red}]}}}
- {do: update, by: kubectl-edit, object: {spec: {limits: {high: 2}, parts: [{name: b, image: red}]}}}
- {do: drop, by: kubectl-edit}
- {do: update, by: kube-controller-manager, object: {spec: {zones: {x: {color: red}}}}}
- {do: run, object: *manifest, flags: [ignore=.spec.zones.x.color]}
- do: run
  object: {spec: {owner: red}}
  flags: [ignore=.spec.zones.x.color, ignore=.spec.limits.high, "ignore=.spec.parts[name=b]"]
