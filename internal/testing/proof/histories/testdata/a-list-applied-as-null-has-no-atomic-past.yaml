kind: Random4
events:
- {do: update, by: legacy, object: {spec: {table0: {}}}}
- {do: update, by: shop, object: {spec: {keyed1: [{name: b, protocol: TCP}]}}}
- {do: drop, by: shop}
- {do: run, object: {spec: {keyed1: null, table0: {}}}, follow: true}
