kind: Service
events:
- {do: run, object: {spec: {ports: [{name: p53t, port: 53, protocol: TCP}], type: NodePort}}}
- {do: run, object: {spec: {clusterIP: None, ports: []}}, flags: ["ignore=.spec.ports[*]"], follow: true}
