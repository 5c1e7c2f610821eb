kind: Random8
events:
- {do: run, object: {metadata: {labels: {example.com/team: green}}, spec: {set2: []}}}
- {do: apply, by: helm, object: {spec: {keyed0: [{name: b}]}}}
- {do: drop, by: helm}
- {do: run, object: {metadata: {labels: {}}, spec: {}}}
