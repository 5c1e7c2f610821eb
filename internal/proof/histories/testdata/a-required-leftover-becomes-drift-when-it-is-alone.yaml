kind: Widget
events:
- {do: run, object: {spec: {owner: red}}}
- {do: update, by: kubectl-edit, object: {spec: {parts: [{name: a, image: red}]}}}
- {do: drop, by: kubectl-edit}
- {do: update, by: legacy, object: {spec: {parts: [{name: a, color: red}]}}}
- {do: run, object: {spec: {owner: blue}}}
- {do: remove, by: legacy, path: ".spec.parts[name=a].color"}
- {do: run, object: {spec: {owner: blue}}}
