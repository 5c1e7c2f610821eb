kind: Random1
events:
- {do: update, by: kubectl-edit, object: {spec: {list0: [{scalar0: green}, {scalar0: red}, {scalar0: blue, scalar1: 2}]}}}
- {do: reorder, by: helm, path: ".spec.list0"}
- {do: run, object: {spec: {}}, flags: ["ignore=.spec.set1"], follow: true}
- {do: drop, by: helm}
- {do: run, object: {spec: {}}, flags: ["ignore=.spec.set1"], follow: true}
