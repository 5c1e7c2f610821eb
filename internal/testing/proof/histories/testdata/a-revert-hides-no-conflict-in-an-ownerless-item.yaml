kind: Random0
events:
- {do: run, object: {spec: {keyed4: [], list0: [{scalar0: 1, scalar1: 3}, {scalar0: 1}, {scalar0: 3}]}}}
- {do: update, by: legacy, object: {spec: {keyed4: [{name: b}], list0: [{scalar0: 2, scalar1: 2}]}}}
- {do: drop, by: legacy}
- {do: update, by: legacy, object: {spec: {keyed4: [{keyed2: [{name: a, scalar2: red}], name: b}]}}}
- {do: update, by: kubectl-edit, object: {spec: {keyed4: [{keyed2: [{name: c, scalar2: red}], name: b}]}}}
- {do: run, object: {spec: {keyed4: [], list0: [{scalar0: 1, scalar1: 3}, {scalar0: 1}, {scalar0: 3}]}}, flags: [revert], follow: true}
