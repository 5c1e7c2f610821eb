kind: Random5
events:
- {do: run, object: {spec: {keyed1: [], record3: {list2: [{scalar0: green, scalar1: 3}, {scalar1: 2}], table1: {x: {scalar1: blue}}}, scalar0: blue, scalar4: green}}}
- {do: update, by: legacy, object: {spec: {record3: {table1: {x: {scalar1: green}}}, scalar4: green}}}
- {do: run, object: {spec: {keyed1: [], record3: {list2: [{scalar0: red, scalar1: 3}, {scalar0: green}, {scalar0: blue}]}, scalar0: red, scalar4: blue}}, follow: true, verify: true}
