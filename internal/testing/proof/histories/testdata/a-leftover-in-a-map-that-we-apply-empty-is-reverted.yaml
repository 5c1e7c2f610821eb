kind: Random9
events:
- {do: run, object: {spec: {keyed2: [], table1: {z.z: blue}}}}
- {do: wipe}
- {do: run, object: {spec: {keyed2: [], table1: {z.z: green}}}, flags: [force-conflicts], follow: true}
- {do: drop, by: shop}
- {do: drop, by: other-team}
- {do: run, object: {spec: {keyed2: [], table1: {}}}, flags: [revert]}
