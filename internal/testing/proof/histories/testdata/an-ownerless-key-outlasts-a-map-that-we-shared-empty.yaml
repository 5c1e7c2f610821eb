kind: Widget
events:
- {do: apply, by: helm, object: {spec: {owner: red}}}
- {do: run, object: {spec: {params: {}}}, flags: [share]}
- {do: update, by: legacy, object: {spec: {params: {x: red}}}}
- {do: drop, by: legacy}
- {do: run, object: {spec: {params: {"y": blue}}}, flags: [share]}
