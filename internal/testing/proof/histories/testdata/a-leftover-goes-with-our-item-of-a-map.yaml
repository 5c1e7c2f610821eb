kind: Random2
events:
- {do: update, by: shop, object: {spec: {record1: {right: {x: {scalar1: 2}}}}}}
- {do: update, by: kubectl-client-side-apply, object: {spec: {record1: {right: {x: {scalar0: red}}}}}}
- {do: run, object: {spec: {record1: {right: {x: {scalar0: red}}}}}, flags: [share], follow: true}
- {do: drop, by: shop}
- {do: drop, by: kubectl}
- {do: run, object: {spec: {record1: {right: {}}}}, flags: [share], follow: true}
