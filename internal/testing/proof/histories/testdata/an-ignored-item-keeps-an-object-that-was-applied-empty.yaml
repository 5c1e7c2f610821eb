kind: Random10
events:
- {do: run, object: {spec: {keyed0: [{name: a, record1: {}, table2: {}}], table3: {}}}}
- {do: run, object: {spec: {keyed0: [{name: a, record1: {}, table2: {}}], table3: {}}}, flags: ["ignore=.spec.keyed0"], follow: true}
