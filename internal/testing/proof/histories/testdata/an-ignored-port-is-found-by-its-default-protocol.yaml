kind: Service
events:
- {do: run, object: {spec: {ports: [{name: p53t, port: 53}]}}}
- {do: run, object: {spec: {ports: [{name: web, port: 443}]}}, flags: ["ignore=.spec.ports[port=443,protocol=TCP]"], follow: true}
