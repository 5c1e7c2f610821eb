kind: Random8
events:
- {do: run, object: {spec: {keyed1: [{name: a, set1: [green]}, {name: b, protocol: TCP}]}}}
- {do: update, by: helm, object: {spec: {keyed1: [{name: a, protocol: UDP}]}}}
- {do: run, object: {spec: {keyed1: [{name: b, protocol: TCP}, {name: a, set1: []}]}}, follow: true, verify: true}
