kind: Service
events:
- {do: run, object: {spec: {ports: [{name: p53t, port: 53}]}}}
- {do: apply, by: other-team, object: {spec: {ports: [{port: 53}]}}}
- {do: run, object: {spec: {ports: []}}, flags: ["ignore=.spec.ports[port=53,protocol=TCP].name"], follow: true, verify: true}
