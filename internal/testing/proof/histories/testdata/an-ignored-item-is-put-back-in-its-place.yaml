kind: Random4
events:
- {do: run, object: {spec: {keyed1: [{name: b, set0: [blue, red]}], table0: {}}}}
- {do: apply, by: other-team, object: {spec: {keyed1: [{name: b, set0: [red]}]}}}
- {do: run, object: {spec: {table0: {}}}, flags: ["ignore=.spec.keyed1[*].set0"], follow: true}
