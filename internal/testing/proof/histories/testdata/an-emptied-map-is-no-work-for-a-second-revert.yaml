kind: Random2
events:
- {do: run, object: {spec: {record1: {right: {x: {}}}}}, follow: true}
- {do: update, by: helm, object: {spec: {record1: {right: {x: {scalar0: blue}}}}}}
- {do: run, object: {spec: {record1: {}}}, flags: [revert], follow: true, verify: true}
