kind: Random11
events:
- {do: run, object: {spec: {}}}
- {do: update, by: legacy, object: {metadata: {labels: {example.com/team: green}}}}
- {do: update, by: helm, object: {metadata: {labels: {example.com/team: red}}, spec: {}}}
- {do: drop, by: helm}
- {do: run, object: {spec: {}}, flags: [revert]}
