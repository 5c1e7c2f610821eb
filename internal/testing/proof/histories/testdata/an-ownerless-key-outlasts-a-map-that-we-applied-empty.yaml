kind: Widget
events:
- {do: run, object: {spec: {owner: red, params: {}}}}
- {do: update, by: legacy, object: {spec: {params: {x: red}}}}
- {do: drop, by: legacy}
- {do: run, object: {spec: {owner: red, params: {"y": blue}}}}
