kind: Random4
events:
- {do: run, object: {spec: {record2: {record0: {}}, table0: {}}}}
- {do: run, object: {spec: {record2: {record0: {}}, table0: {}}}, flags: ["ignore=.spec.record2"], verify: true}
