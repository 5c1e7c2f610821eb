kind: Random11
events:
- {do: update, by: kubectl-edit, object: {spec: {record0: {scalar0: red, scalar1: 1}, record1: null}}}
- {do: apply, by: kubectl, object: {spec: {record1: {scalar1: green}}}}
- {do: drop, by: kubectl}
- {do: apply, by: kubectl, object: {spec: {record1: {record0: {scalar0: blue}}}}}
- {do: run, object: {spec: {record0: {scalar0: red, scalar1: 1}}}, flags: ["ignore=.spec.record1.record0.scalar0"], follow: true}
