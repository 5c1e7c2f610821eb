kind: Service
events:
- {do: run, object: {spec: {ports: [{name: p80t, port: 80, protocol: TCP}], type: NodePort}}}
- {do: run, object: {spec: {ports: [], type: ClusterIP}}, flags: ["ignore=.spec.ports[*]"]}
